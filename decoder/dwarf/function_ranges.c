#include "decoder/dwarf/function_ranges.h"

#include <dwarf.h>

struct function_range {
    uint64_t start, end;
    uint64_t reach; /* the highest end of this range and those before it */
    Dwarf_Off function;
};

/* Sorted by start. */
struct range_list {
    size_t count;
    struct function_range items[];
};

enum listed_functions {
    CHILD_FUNCTIONS,
    NEAREST_FUNCTIONS, /* those with nothing but scopes between them and the parent */
    ALL_FUNCTIONS,
};

struct range_walk {
    const struct debug_info *info;
    enum listed_functions listed;
    VECTOR(struct function_range) ranges;
    size_t visited; /* entries and ranges */
};

static void add_ranges(struct range_walk *walk, Dwarf_Die *function)
{
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0; ++walk->visited < DIE_VISIT_LIMIT &&
                           (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;)
        if (start < end && !debug_info_is_discarded(walk->info, start))
            VECTOR_PUSH(walk->ranges,
                        (struct function_range){start, end, end, dwarf_dieoffset(function)});
}

/* Parameters and inlined calls are most of a unit, and no other function lies among them. */
static bool may_hold_functions(Dwarf_Die *entry, int tag)
{
    return tag == DW_TAG_subprogram ? !dwarf_hasattr(entry, DW_AT_declaration)
                                    : tag != DW_TAG_inlined_subroutine && tag != DW_TAG_call_site &&
                                          tag != DW_TAG_GNU_call_site;
}

static void walk_children(struct range_walk *walk, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die entry;

    if (depth == DIE_DEPTH_LIMIT || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);

        /* Most are declarations, which their abbreviation tells without reading them. */
        if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
            (dwarf_hasattr(&entry, DW_AT_low_pc) || dwarf_hasattr(&entry, DW_AT_ranges)))
            add_ranges(walk, &entry);
        if (walk->listed == NEAREST_FUNCTIONS
                ? is_scope_tag(tag)
                : walk->listed == ALL_FUNCTIONS && may_hold_functions(&entry, tag))
            walk_children(walk, &entry, depth + 1);
    } while (++walk->visited < DIE_VISIT_LIMIT && dwarf_siblingof(&entry, &entry) == 0);
}

static int by_start(const void *one, const void *other)
{
    const struct function_range *first = one, *second = other;

    return COMPARE(first->start, second->start);
}

static const struct range_list *list_below(struct debug_info *info, Dwarf_Die *parent,
                                           enum listed_functions listed)
{
    struct range_list *list = table_get(&info->function_lists, (uintptr_t)parent->addr, listed);
    struct range_walk walk = {.info = info, .listed = listed};
    uint64_t reach = 0;

    if (list)
        return list;
    walk_children(&walk, parent, 0);
    VECTOR_SORT(walk.ranges, by_start);
    list = allocate(1, sizeof(*list) + walk.ranges.count * sizeof(*list->items));
    VECTOR_EACH (range, walk.ranges) {
        range->reach = reach = range->end > reach ? range->end : reach;
        list->items[list->count++] = *range;
    }
    VECTOR_FREE(walk.ranges);
    table_put(&info->function_lists, (uintptr_t)parent->addr, listed, list);
    if (dwarf_tag(parent) == DW_TAG_compile_unit)
        debug_info_release_pages(info);
    return list;
}

/* Of several functions that have the address, this takes the first in the file. */
static bool find_below(struct debug_info *info, Dwarf_Die *parent, enum listed_functions listed,
                       uint64_t address, Dwarf_Die *function)
{
    const struct range_list *list = list_below(info, parent, listed);
    const struct function_range *found = NULL;

    for (size_t count = VECTOR_COUNT_UP_TO(*list, start, address);
         count && address < list->items[count - 1].reach; count--) {
        const struct function_range *range = &list->items[count - 1];

        if (address < range->end && (!found || range->function < found->function))
            found = range;
    }
    return found && dwarf_offdie(info->dwarf, found->function, function);
}

bool find_outermost_function(struct debug_info *info, uint64_t address, Dwarf_Die *function)
{
    Dwarf_Die *unit = debug_info_unit(info, address);

    address += info->bias;
    /*
     * GCC puts most code directly below the unit, and fills namespaces with declarations. The code
     * of a lambda or a local class lies outside the function that declares it.
     */
    for (enum listed_functions listed = CHILD_FUNCTIONS; unit && listed <= ALL_FUNCTIONS; listed++)
        if (find_below(info, unit, listed, address, function))
            return true;
    return false;
}

size_t find_functions_at(struct debug_info *info, uint64_t address,
                         Dwarf_Die functions[DIE_DEPTH_LIMIT])
{
    size_t count = 1;

    if (!find_outermost_function(info, address, functions))
        return 0;
    address += info->bias;
    while (count < DIE_DEPTH_LIMIT &&
           find_below(info, &functions[count - 1], NEAREST_FUNCTIONS, address, &functions[count]))
        count++;
    return count;
}
