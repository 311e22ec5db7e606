#include "decoder/dwarf/function_copies.h"

#include "decoder/dwarf/unit_lines.h"

#include <dwarf.h>

#define NO_HOST SIZE_MAX

struct copy_search {
    struct debug_info *info;
    struct function_copies found;
    size_t visited; /* entries and ranges of the unit */
};

/* False if the function has no code here, or is a second part of `caller`, which may be NULL. */
static bool add_copy(struct copy_search *search, Dwarf_Die *function, size_t host,
                     const char *caller)
{
    const struct debug_info *info = search->info;
    struct function_copies *found = &search->found;
    struct function_copy copy = {.host = host, .first_range = found->ranges.count};
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0; ++search->visited < DIE_VISIT_LIMIT &&
                           (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;)
        if (!debug_info_is_discarded(info, start))
            VECTOR_PUSH(found->ranges, (struct copy_range){start - info->bias, end - info->bias});
    copy.range_count = found->ranges.count - copy.first_range;
    if (!copy.range_count)
        return false;

    struct declaration declaration = read_declaration(function);

    if (is_second_part(function, declaration, caller)) {
        found->ranges.count = copy.first_range;
        return false;
    }
    copy.entry = dwarf_entrypc(function, &start) == 0 ? start - info->bias
                                                      : found->ranges.items[copy.first_range].start;
    copy.is_entry_stated = dwarf_hasattr(function, DW_AT_entry_pc);
    copy.name = declaration.name;
    if (copy.name && declaration.line) {
        copy.path = declared_path(search->info, function);
        copy.line = declaration.line;
    }
    VECTOR_PUSH(found->copies, copy);
    return true;
}

/* Walks the DIEs below `parent`. `caller` names the innermost function around them, if any. */
static void collect_copies(struct copy_search *search, Dwarf_Die *parent, const char *caller,
                           unsigned depth, size_t host)
{
    Dwarf_Die entry;

    if (depth == DIE_DEPTH_LIMIT || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        size_t next = search->found.copies.count, inner_host = host;

        if (tag == DW_TAG_subprogram)
            inner_host = add_copy(search, &entry, next, NULL) ? next : NO_HOST;
        else if (tag == DW_TAG_inlined_subroutine && host != NO_HOST)
            add_copy(search, &entry, host, caller);
        collect_copies(search, &entry,
                       next < search->found.copies.count ? search->found.copies.items[next].name
                                                         : caller,
                       depth + 1, inner_host);
    } while (++search->visited < DIE_VISIT_LIMIT && dwarf_siblingof(&entry, &entry) == 0);
}

void each_unit_of_copies(struct debug_info *info,
                         void (*visit)(void *self, const struct function_copies *unit), void *self)
{
    struct copy_search search = {.info = info};
    Dwarf_Die unit;

    pthread_mutex_lock(&info->lock);
    for (Dwarf_CU *cursor = NULL; debug_info_next_unit(info, &cursor, &unit);) {
        search.visited = search.found.copies.count = search.found.ranges.count = 0;
        collect_copies(&search, &unit, NULL, 0, NO_HOST);
        /* The visitor may look up lines itself. */
        pthread_mutex_unlock(&info->lock);
        visit(self, &search.found);
        pthread_mutex_lock(&info->lock);
    }
    pthread_mutex_unlock(&info->lock);
    VECTOR_FREE(search.found.copies);
    VECTOR_FREE(search.found.ranges);
}
