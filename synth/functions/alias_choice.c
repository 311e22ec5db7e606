#include "synth/functions/alias_choice.h"

#include "decoder/base/alloc.h"

#include <elf.h>
#include <fnmatch.h>

/* Linkers and assembly code mark where a run of functions begins or ends. */
static bool is_marker(const struct symbol *symbol)
{
    static const char *const patterns[] = {
        "_text",     "_[se]*text", "__*_start",    "__*_begin",     "__*_end",
        "__start_*", "__stop_*",   "runtime.text", "runtime.etext", "go:textfips*",
    };

    for (size_t index = 0; index < COUNT_OF(patterns); index++)
        if (fnmatch(patterns[index], symbol->raw_name, 0) == 0)
            return true;
    return false;
}

/* A full symbol table spells such a version with one '@', and the current one with two. */
static bool is_outdated(const struct symbol *symbol)
{
    const char *version = strchr(symbol->raw_name, '@');

    return symbol->is_outdated || (version && version[1] != '@');
}

static size_t binding_rank(const struct symbol *symbol)
{
    return symbol->binding == STB_LOCAL ? 2 : symbol->binding == STB_WEAK;
}

bool is_better_alias(const struct symbol *one, const struct symbol *other)
{
    const size_t penalties[][2] = {
        {one->type == STT_NOTYPE, other->type == STT_NOTYPE},
        {is_marker(one), is_marker(other)},
        {strspn(one->raw_name, "_"), strspn(other->raw_name, "_")},
        {is_outdated(one), is_outdated(other)},
        {binding_rank(one), binding_rank(other)},
        {strcspn(one->raw_name, "@"), strcspn(other->raw_name, "@")},
    };

    for (size_t index = 0; index < COUNT_OF(penalties); index++)
        if (penalties[index][0] != penalties[index][1])
            return penalties[index][0] < penalties[index][1];
    return strcmp(one->raw_name, other->raw_name) < 0;
}
