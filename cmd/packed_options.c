#include "cmd/packed_options.h"

#include "decoder/pack/format.h"

#include <errno.h>
#include <sys/stat.h>

static void store(struct text *text, const char *name, const char *value, const char *suffix)
{
    text_printf(text, "--%s=%s%s%c", name, value, suffix, '\0');
}

static void store_number(struct text *text, const char *name, unsigned value)
{
    text_printf(text, "--%s=%u%c", name, value, '\0');
}

void packed_options_store(struct text *text, const struct raw_trace_options *raw)
{
    /* With a base, a colon in a path means the same on every machine. */
    VECTOR_EACH (file, raw->elf_files)
        store(text, "elf", *file, raw_trace_gives_base(raw, *file) ? "" : ":0");
    VECTOR_EACH (file, raw->raw_files)
        store(text, "raw", *file, "");
    if (raw->filter)
        store(text, "pt-filter", raw->filter, "");
    if (*raw->cpuid) {
        char *model = copy_string(strchr(raw->cpuid, ',') + 1);

        for (char *comma; (comma = strchr(model, ','));)
            *comma = '/';
        store(text, "cpu-model", model, "");
        free(model);
    }
    store_number(text, "nom-freq", raw->nominal_frequency);
    store_number(text, "mtc-freq", raw->mtc_frequency);
    store_number(text, "cpuid-0x15.eax", raw->tsc_ratio_denominator);
    store_number(text, "cpuid-0x15.ebx", raw->tsc_ratio_numerator);
}

static bool read_words(struct packed_options *packed, const char *path, const char *name,
                       struct failure *failure)
{
    struct stat status;

    if (stat(path, &status) == 0 && status.st_size > PACK_OPTIONS_LIMIT)
        return fail(failure, "%s: its options are over the limit of 1 MiB", name);

    FILE *stream = fopen(path, "re");
    char *word = NULL;
    size_t capacity = 0;

    if (!stream)
        return fail(failure, "%s: cannot read its options: %s", name, strerror(errno));
    while (getdelim(&word, &capacity, '\0', stream) > 0)
        VECTOR_PUSH(packed->words, copy_string(word));
    free(word);
    fclose(stream);
    return true;
}

bool packed_options_load(struct packed_options *packed, const char *path, const char *name,
                         struct failure *failure)
{
    extern const struct command pack_command;
    const struct option_group groups[] = {{NULL, raw_trace_specs, &packed->options}, {0}};
    struct command_line line = {.command = &pack_command, .groups = groups};
    struct failure ignored;

    VECTOR_PUSH(packed->words, copy_string("pack"));
    if (!read_words(packed, path, name, failure))
        return false;

    /* Parsing rearranges them. */
    size_t count = packed->words.count;
    char **arguments = allocate(count + 1, sizeof(*arguments));

    memcpy(arguments, packed->words.items, count * sizeof(*arguments));

    bool accepted = options_try(&line, (int)count, arguments, &ignored) == OPTIONS_ACCEPTED;

    free(arguments);
    packed->options.raw.is_packed = true;
    return (accepted && !packed->options.raw.path) ||
           fail(failure, "%s: the options of its raw trace are damaged", name);
}

void packed_options_free(struct packed_options *packed)
{
    source_options_free(&packed->options);
    VECTOR_EACH (word, packed->words)
        free(*word);
    VECTOR_FREE(packed->words);
}
