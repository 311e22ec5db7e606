#include "decoder/dwarf/inlined_copies.h"

#include "decoder/dwarf/function_ranges.h"

#include <dwarf.h>

/* After so many, the pages that were read are given back. */
#define FUNCTIONS_PER_RELEASE 32

struct copy_range {
    uint64_t start, end;
    const struct inlined_copy *copy;
    size_t order; /* callers come first */
};

struct copy_walk {
    struct debug_info *info;
    VECTOR(struct copy_range) ranges;
    size_t visited; /* entries and ranges */
};

/* GCC may state an entry whose code it has moved away. The call then begins with the next code. */
static uint64_t choose_entry(const struct copy_walk *walk, size_t first, Dwarf_Die *function)
{
    uint64_t next = UINT64_MAX;
    Dwarf_Addr stated;

    if (dwarf_entrypc(function, &stated) != 0)
        return 0;
    stated -= walk->info->bias;
    for (size_t index = first; index < walk->ranges.count; index++) {
        const struct copy_range *range = &walk->ranges.items[index];
        uint64_t start = range->start > stated ? range->start : stated;

        next = start < range->end && start < next ? start : next;
    }
    return next != UINT64_MAX ? next : 0;
}

/* Most functions are inlined in many places, and reading what they declare takes several DIEs. */
static struct declaration declaration_of_copy(struct debug_info *info, Dwarf_Die *copy)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;

    if (!dwarf_formref_die(dwarf_attr(copy, DW_AT_abstract_origin, &attribute), &origin))
        return read_declaration(copy);

    struct declaration *known = table_get(&info->declarations, (uintptr_t)origin.addr, 0);

    if (!known) {
        known = ARENA_NEW(&info->strings, struct declaration);
        *known = read_declaration(&origin);
        table_put(&info->declarations, (uintptr_t)origin.addr, 0, known);
    }
    return *known;
}

/* NULL if it has no code. */
static const struct inlined_copy *add_copy(struct copy_walk *walk, Dwarf_Die *function,
                                           struct declaration declaration,
                                           const struct inlined_copy *caller)
{
    struct debug_info *info = walk->info;
    struct inlined_copy *copy = NULL;
    size_t first = walk->ranges.count;
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0; ++walk->visited < DIE_VISIT_LIMIT &&
                           (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;) {
        if (start >= end || debug_info_is_discarded(info, start))
            continue;
        copy = copy ? copy : ARENA_NEW(&info->strings, struct inlined_copy);
        VECTOR_PUSH(walk->ranges,
                    (struct copy_range){start - info->bias, end - info->bias, copy, first});
    }
    if (copy)
        *copy = (struct inlined_copy){caller, declaration.name ? declaration.name : "[inlined]",
                                      choose_entry(walk, first, function), declaration.line,
                                      function->addr};
    return copy;
}

/* `function` names the innermost around `parent`, and `caller` is its copy if it is inlined. */
static void walk_children(struct copy_walk *walk, Dwarf_Die *parent, const char *function,
                          const struct inlined_copy *caller, unsigned depth)
{
    Dwarf_Die entry;

    if (depth == DIE_DEPTH_LIMIT || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        bool is_inlined = tag == DW_TAG_inlined_subroutine;
        struct declaration own =
            is_inlined ? declaration_of_copy(walk->info, &entry) : (struct declaration){0};
        const struct inlined_copy *copy;

        if (is_scope_tag(tag) || is_second_part(&entry, own, function))
            walk_children(walk, &entry, function, caller, depth + 1);
        else if (is_inlined && (copy = add_copy(walk, &entry, own, caller)))
            walk_children(walk, &entry, own.name, copy, depth + 1);
    } while (++walk->visited < DIE_VISIT_LIMIT && dwarf_siblingof(&entry, &entry) == 0);
}

static int by_start(const void *one, const void *other)
{
    const struct copy_range *first = one, *second = other;

    return first->start != second->start ? COMPARE(first->start, second->start)
                                         : COMPARE(first->order, second->order);
}

/* Turns ranges that nest into ones that follow each other. */
static struct inlined_ranges *flatten(struct copy_walk *walk)
{
    size_t count = walk->ranges.count, next = 0;
    struct inlined_ranges *flat =
        arena_allocate(&walk->info->strings, sizeof(*flat) + 2 * count * sizeof(*flat->items));
    VECTOR(const struct copy_range *) open = {0};

    VECTOR_SORT(walk->ranges, by_start);
    while (next < count || open.count) {
        uint64_t address;

        if (open.count &&
            (next == count || VECTOR_LAST(open)->end <= walk->ranges.items[next].start)) {
            address = VECTOR_LAST(open)->end;
            while (open.count && VECTOR_LAST(open)->end <= address)
                open.count--;
        } else {
            address = walk->ranges.items[next].start;
            VECTOR_PUSH(open, &walk->ranges.items[next++]);
        }
        flat->items[flat->count++] =
            (struct inlined_range){address, open.count ? VECTOR_LAST(open)->copy : NULL};
    }
    VECTOR_FREE(open);
    return flat;
}

static struct inlined_ranges *ranges_of(struct debug_info *info, Dwarf_Die *function)
{
    struct inlined_ranges *ranges = table_get(&info->inlined_ranges, (uintptr_t)function->addr, 0);
    struct copy_walk walk = {.info = info};

    if (!ranges) {
        walk_children(&walk, function, read_declaration(function).name, NULL, 0);
        ranges = flatten(&walk);
        table_put(&info->inlined_ranges, (uintptr_t)function->addr, 0, ranges);
        VECTOR_FREE(walk.ranges);
        if (info->inlined_ranges.count % FUNCTIONS_PER_RELEASE == 0)
            debug_info_release_pages(info);
    }
    return ranges;
}

static struct inlined_ranges *read_ranges(struct debug_info *info, uint64_t address)
{
    Dwarf_Die function;

    pthread_mutex_lock(&info->lock);

    struct inlined_ranges *ranges = find_outermost_function(info, address, &function)
                                        ? ranges_of(info, &function)
                                        : ARENA_NEW(&info->strings, struct inlined_ranges);

    pthread_mutex_unlock(&info->lock);
    return ranges;
}

const struct inlined_ranges *find_inlined_ranges(struct debug_info *info, uint64_t address)
{
    pthread_mutex_lock(&info->answer_lock);

    struct inlined_ranges *ranges = table_get(&info->answers, address, 0);

    pthread_mutex_unlock(&info->answer_lock);
    if (!ranges) {
        ranges = read_ranges(info, address);
        pthread_mutex_lock(&info->answer_lock);
        table_put(&info->answers, address, 0, ranges);
        pthread_mutex_unlock(&info->answer_lock);
    }
    return ranges->count ? ranges : NULL;
}

const struct inlined_copy *inlined_copy_at(const struct inlined_ranges *ranges, uint64_t address)
{
    size_t count = VECTOR_COUNT_UP_TO(*ranges, start, address);

    return count ? ranges->items[count - 1].copy : NULL;
}

void move_inlined_cursor(struct inlined_cursor *cursor, const struct inlined_ranges *ranges,
                         uint64_t address)
{
    cursor->passed = VECTOR_COUNT_ON_TO(*ranges, start, address, cursor->passed);
    cursor->copy = cursor->passed ? ranges->items[cursor->passed - 1].copy : NULL;
}

uint32_t find_declared_line(struct debug_info *info, uint64_t address)
{
    Dwarf_Die function;

    pthread_mutex_lock(&info->lock);

    uint32_t line =
        find_outermost_function(info, address, &function) ? declared_line(&function) : 0;

    pthread_mutex_unlock(&info->lock);
    return line;
}
