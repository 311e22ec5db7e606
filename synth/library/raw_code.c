#include "synth/library/raw_code.h"

#include "decoder/process/machine.h"
#include "synth/setup/address_filter.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Whether the value of an --elf or --raw is this path, with or without a base. */
static bool is_given(const char *const *values, size_t count, const char *path)
{
    size_t length = strlen(path);

    for (size_t index = 0; index < count; index++)
        if (strncmp(values[index], path, length) == 0 && strchr(":", values[index][length]))
            return true;
    return false;
}

/* A range that can match no code would put every branch outside the filter. */
bool raw_code_check_filter(const struct raw_trace_options *options, struct failure *failure)
{
    struct address_filter filter = {0};
    bool good = address_filter_parse(&filter, options->filter) ||
                fail(failure,
                     "--pt-filter '%s' should be 'filter ADDRESS/SIZE' or "
                     "'filter OFFSET/SIZE@FILE'",
                     options->filter);

    VECTOR_EACH (range, filter.ranges) {
        if (good && !range->size)
            good = fail(failure, "--pt-filter '%s': a range needs a size", options->filter);
        if (good && range->path &&
            !is_given(options->elf_files.items, options->elf_files.count, range->path) &&
            !is_given(options->raw_files.items, options->raw_files.count, range->path))
            good = fail(failure, "--pt-filter names %s, which no --elf or --raw does", range->path);
    }
    address_filter_free(&filter);
    return good;
}

bool raw_code_has_base(const struct raw_trace_options *options, const char *value)
{
    return strchr(value, ':') && (options->is_packed || access(value, F_OK) != 0);
}

static bool map_file(const struct raw_trace_options *options, struct machine *machine,
                     const char *text, bool is_elf, struct failure *failure)
{
    char *path = copy_string(text), *colon = strrchr(path, ':'), *end;
    uint64_t base = 0;
    bool mapped;

    if (colon && raw_code_has_base(options, text)) {
        *colon = '\0';
        errno = 0;
        base = strtoull(colon + 1, &end, 0);
        if (errno || *end || !isdigit((unsigned char)colon[1])) {
            free(path);
            return fail(failure, "%s: the base should be an address, such as 0x400000", text);
        }
    } else if (!is_elf) {
        free(path);
        return fail(failure, "%s: --raw needs the address too, as FILE:BASE", text);
    }
    mapped = (is_elf ? machine_map_elf : machine_map_raw)(machine, path, base, failure);
    free(path);
    return mapped;
}

bool raw_code_map(const struct raw_trace_options *options, struct machine *machine,
                  struct failure *failure)
{
    for (size_t index = 0; index < options->elf_files.count; index++)
        if (!map_file(options, machine, options->elf_files.items[index], true, failure))
            return false;
    for (size_t index = 0; index < options->raw_files.count; index++)
        if (!map_file(options, machine, options->raw_files.items[index], false, failure))
            return false;
    return true;
}
