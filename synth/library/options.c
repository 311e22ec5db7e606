#include "synth/library/options.h"

#include "decoder/base/suggest.h"
#include "decoder/files/host_file.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

enum {
    JOB_LIMIT = 1024
};

enum option_type {
    OPTION_SWITCH,
    OPTION_STRING,
    OPTION_NUMBER,
    OPTION_PARSED,
};

struct named_option {
    const char *name;
    size_t offset; /* in struct handle_options */
    enum option_type type;
    unsigned least, most;
    bool (*parse)(struct handle_options *options, const char *value, struct failure *failure);
};

bool option_number(const char *text, uint64_t least, uint64_t most, uint64_t *number,
                   struct failure *failure)
{
    char *end;

    errno = 0;
    *number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*text) || *end)
        return fail(failure, "'%s' is not a whole number", text);
    if (errno || *number < least || *number > most)
        return fail(failure, "%s is not between %" PRIu64 " and %" PRIu64, text, least, most);
    return true;
}

/* A bad value leaves the earlier letters as they were. */
static bool add_itrace(struct handle_options *options, const char *value, struct failure *failure)
{
    struct itrace_options itrace = options->session.itrace;

    if (!itrace_parse(&itrace, value, failure))
        return false;
    options->session.itrace = itrace;
    return true;
}

static bool add_elf(struct handle_options *options, const char *value, struct failure *failure)
{
    (void)failure;
    VECTOR_PUSH(options->raw.elf_files, value);
    return true;
}

static bool add_raw(struct handle_options *options, const char *value, struct failure *failure)
{
    (void)failure;
    VECTOR_PUSH(options->raw.raw_files, value);
    return true;
}

static bool set_filter(struct handle_options *options, const char *value, struct failure *failure)
{
    if (options->raw.filter)
        return fail(failure, "given twice; put commas between the ranges of one filter");
    options->raw.filter = value;
    return true;
}

static bool set_cpu_model(struct handle_options *options, const char *value,
                          struct failure *failure)
{
    char *copy = copy_string(value), *rest = copy;
    uint64_t parts[3] = {0};
    size_t count = 0;
    bool valid = true;

    while (valid && rest && count < COUNT_OF(parts))
        valid = option_number(strsep(&rest, "/"), 0, UINT16_MAX, &parts[count++], failure);
    valid = valid && !rest && count >= 2;
    free(copy);
    if (!valid)
        return fail(failure, "'%s' should be FAMILY/MODEL/STEPPING, such as 6/94/3", value);
    snprintf(options->raw.cpuid, sizeof(options->raw.cpuid), "GenuineIntel,%u,%u,%u",
             (unsigned)parts[0], (unsigned)parts[1], (unsigned)parts[2]);
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): types cannot be in parentheses. */
#define AT(type, field)                                                                            \
    .offset = _Generic(((struct handle_options *)0)->field, type                                   \
                       : offsetof(struct handle_options, field))
/* NOLINTEND(bugprone-macro-parentheses) */
#define SWITCH(field) AT(bool, field), .type = OPTION_SWITCH
#define STRING(field) AT(const char *, field), .type = OPTION_STRING
#define NUMBER(field, from, to) AT(unsigned, field), OPTION_NUMBER, .least = (from), .most = (to)
#define PARSED(function) .type = OPTION_PARSED, .parse = (function)

/* Documentation/library.md lists both tables. Each ends with {0}. */
static const struct named_option general_options[] = {
    {"force", SWITCH(force)},
    {"pt", SWITCH(is_raw)},
    {"tmpdir", STRING(host.temporary_folder)},
    {"jobs", NUMBER(jobs, 1, JOB_LIMIT)},

    {"itrace", PARSED(add_itrace)},
    {"no-itrace", SWITCH(session.itrace.disabled)},
    {"cycles", SWITCH(session.want_ipc)},
    {"errata", SWITCH(session.errata)},
    {"intel-pt.mispred-all", SWITCH(session.mispredict_all)},
    {"intel-pt.max-loops", NUMBER(session.max_loops, 0, INT_MAX)},

    {"time", STRING(selection.time)},
    {"cpu", STRING(selection.cpus)},
    {"comms", STRING(selection.comms)},
    {"pid", STRING(selection.pids)},
    {"tid", STRING(selection.tids)},
    {"dsos", STRING(selection.dsos)},
    {"symbols", STRING(selection.symbols)},
    {"addr-range", NUMBER(selection.address_range, 0, UINT_MAX)},

    {"symfs", STRING(code.symfs)},
    {"buildid-dir", STRING(code.build_id_directory)},
    {"debuginfod", SWITCH(host.asks_debuginfod)},
    {"vmlinux", STRING(code.vmlinux)},
    {"kallsyms", STRING(code.kallsyms)},
    {"no-demangle", SWITCH(code.no_demangle)},
    {"demangle-kernel", SWITCH(code.demangle_kernel)},
    {"guest-code", SWITCH(code.guest_code)},
    {"guestmount", STRING(code.guest_mount)},
    {"guestvmlinux", STRING(code.guest_vmlinux)},
    {"guestkallsyms", STRING(code.guest_kallsyms)},
    {"guestmodules", STRING(code.guest_modules)},
    {0},
};

static const struct named_option raw_options[] = {
    {"elf", PARSED(add_elf)},
    {"raw", PARSED(add_raw)},
    {"cpu-model", PARSED(set_cpu_model)},
    {"pt-filter", PARSED(set_filter)},
    {"nom-freq", NUMBER(raw.nominal_frequency, 0, UINT8_MAX)},
    {"mtc-freq", NUMBER(raw.mtc_frequency, 0, 15)},
    {"cpuid-0x15.eax", NUMBER(raw.tsc_ratio_denominator, 0, UINT_MAX)},
    {"cpuid-0x15.ebx", NUMBER(raw.tsc_ratio_numerator, 0, UINT_MAX)},
    {0},
};

static const struct named_option *find_in(const struct named_option *table, const char *name)
{
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    return table->name ? table : NULL;
}

static const struct named_option *find_option(const char *name)
{
    const struct named_option *option = find_in(general_options, name);

    return option ? option : find_in(raw_options, name);
}

bool option_is_raw(const char *name)
{
    return find_in(raw_options, name);
}

static bool refuse_name(const char *name, struct failure *failure)
{
    struct suggestion suggestion = suggestion_for(name, strlen(name));

    for (const struct named_option *option = general_options; option->name; option++)
        suggestion_consider(&suggestion, option->name);
    for (const struct named_option *option = raw_options; option->name; option++)
        suggestion_consider(&suggestion, option->name);
    return fail(failure, "unknown option '%s'%s", name, suggestion_remark(&suggestion, ""));
}

static bool store(struct handle_options *options, const struct named_option *option, bool undoes,
                  const char *value, struct failure *failure)
{
    void *field = (char *)options + option->offset;
    uint64_t number = 0;

    switch (option->type) {
    case OPTION_SWITCH:
        *(bool *)field = !undoes;
        break;
    case OPTION_STRING:
        *(const char **)field = value;
        break;
    case OPTION_NUMBER:
        if (value && !option_number(value, option->least, option->most, &number, failure))
            return false;
        *(unsigned *)field = (unsigned)number;
        break;
    case OPTION_PARSED:
        return option->parse(options, value, failure);
    }
    return true;
}

bool options_set(struct handle_options *options, const char *name, const char *value,
                 struct failure *failure)
{
    const struct named_option *option = find_option(name);
    bool undoes = !option && starts_with(name, "no-");
    struct failure cause;

    if (undoes)
        option = find_option(name + strlen("no-"));
    if (!option || (undoes && option->type == OPTION_PARSED))
        return refuse_name(name, failure);

    bool takes_value = !undoes && option->type != OPTION_SWITCH;

    if (value && !takes_value)
        return fail(failure, "--%s takes no value", name);
    if (!value && takes_value && option->parse != add_itrace)
        return fail(failure, "--%s needs a value", name);
    return store(options, option, undoes,
                 value ? arena_copy_string(&options->strings, value) : NULL, &cause) ||
           fail(failure, "--%s: %s", name, cause.message);
}

void options_free(struct handle_options *options)
{
    VECTOR_FREE(options->raw.elf_files);
    VECTOR_FREE(options->raw.raw_files);
    arena_free(&options->strings);
}
