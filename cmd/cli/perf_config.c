#include "cmd/cli/perf_config.h"

#include "decoder/base/alloc.h"
#include "decoder/files/line_reader.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Removes quotes, escapes, a comment and the space before it. False if a quote is left open. */
static bool unquote(char *value)
{
    char *out = value, *end = value;
    bool quoted = false;

    for (const char *in = value; *in && (quoted || !strchr("#;", *in)); in++) {
        if (*in == '"') {
            quoted = !quoted;
            continue;
        }
        in += *in == '\\' && in[1];
        *out++ = *in;
        if (quoted || !strchr(" \t", *in))
            end = out;
    }
    *end = '\0';
    return !quoted;
}

static bool parse_number(const char *value, unsigned *number)
{
    static const char *const suffixes[] = {"", "k", "m", "g"};
    char *end;
    unsigned long long parsed = strtoull(value, &end, 0);

    for (unsigned index = 0; end != value && index < COUNT_OF(suffixes); index++) {
        if (strcasecmp(end, suffixes[index]) == 0 && parsed <= (unsigned)INT_MAX >> 10 * index) {
            *number = (unsigned)parsed << 10 * index;
            return true;
        }
    }
    return false;
}

static bool parse_truth(const char *value, bool *truth)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", ""};
    unsigned number;

    for (size_t index = 0; index < COUNT_OF(words); index++) {
        if (strcasecmp(value, words[index]) == 0) {
            *truth = index % 2;
            return true;
        }
    }
    if (!parse_number(value, &number))
        return false;
    *truth = number != 0;
    return true;
}

static bool environment_says(const char *name)
{
    const char *value = getenv(name);
    bool truth = false;

    return value && parse_truth(value, &truth) && truth;
}

/* `value` is NULL for a key that stands alone. Other keys are perf's business. */
static bool set_key(struct perf_config *config, const char *key, char *value)
{
    if (strcasecmp(key, "intel-pt.mispred-all") == 0)
        return (!value || unquote(value)) &&
               parse_truth(value ? value : "true", &config->mispredict_all);
    if (strcasecmp(key, "intel-pt.max-loops") == 0)
        return value && unquote(value) && parse_number(value, &config->max_loops);
    if (strcasecmp(key, "buildid.dir") == 0) {
        if (!value || !unquote(value))
            return false;
        free(config->buildid_dir);
        config->buildid_dir = *value ? copy_string(value) : NULL;
    }
    return true;
}

static void read_lines(struct perf_config *config, struct line_reader *reader)
{
    char section[64] = "", key[128];

    for (char *line; (line = line_reader_next(reader));) {
        if (*line == '[') {
            size_t size = strcspn(++line, "]");

            snprintf(section, sizeof(section), "%.*s", (int)size, line);
            line += size + (line[size] == ']');
            line += strspn(line, " \t");
        }

        size_t size = strcspn(line, " \t=#;");
        char *rest = line + size + strspn(line + size, " \t");
        char *value = *rest == '=' ? rest + 1 + strspn(rest + 1, " \t") : NULL;

        snprintf(key, sizeof(key), "%s.%.*s", section, (int)size, line);
        if (!set_key(config, key, value))
            warn_user("%s:%lu: ignoring the bad value of %s", reader->path, reader->number, key);
    }
}

static void read_file(struct perf_config *config, const char *path)
{
    struct line_reader reader;
    struct failure failure;

    if (!line_reader_open(&reader, path, &failure))
        return;
    read_lines(config, &reader);
    if (!line_reader_close(&reader, &failure))
        warn_user("%s", failure.message);
}

static void read_own_file(struct perf_config *config, const char *home)
{
    char *path = format_string("%s/.perfconfig", home);
    struct stat status;

    if (stat(path, &status) == 0 && status.st_uid && status.st_uid != geteuid())
        warn_user("%s: ignored, since it belongs to neither you nor root", path);
    else
        read_file(config, path);
    free(path);
}

struct perf_config perf_config_load(void)
{
    struct perf_config config = {0};
    const char *only = getenv("PERF_CONFIG"), *home = getenv("HOME");

    if (only) {
        read_file(&config, only);
        return config;
    }
    if (!environment_says("PERF_CONFIG_NOSYSTEM"))
        read_file(&config, "/etc/perfconfig");
    if (home && *home && !environment_says("PERF_CONFIG_NOGLOBAL"))
        read_own_file(&config, home);
    return config;
}

void perf_config_free(struct perf_config *config)
{
    free(config->buildid_dir);
    config->buildid_dir = NULL;
}
