#include "synth/frames/inlined_code.h"

#include "decoder/dwarf/inlined_copies.h"
#include "synth/frames/code_walk.h"
#include "synth/functions/function_index.h"

/* No run is longer, though a damaged trace may say so. */
#define RUN_LIMIT (1 << 20)

void inlined_code_free(struct inlined_code *code)
{
    table_free(&code->calls);
    table_free(&code->runs);
    arena_free(&code->arena);
}

const struct inlined_ranges *inlined_ranges_at(const struct map *map, uint64_t address)
{
    return dso_has_dwarf(map->dso)
               ? find_inlined_ranges(dso_debug_info(map->dso), map_elf_address(map, address))
               : NULL;
}

bool has_inlined_code(const struct map *map, uint64_t address)
{
    return map && inlined_ranges_at(map, address);
}

static struct inlined_call *call_of(struct inlined_code *code, const struct map *map,
                                    const struct inlined_copy *copy)
{
    struct inlined_call *call = copy ? table_get(&code->calls, (uintptr_t)copy, 0) : NULL;

    if (call || !copy)
        return call;
    call = ARENA_NEW(&code->arena, struct inlined_call);
    call->caller = call_of(code, map, copy->caller);
    call->function = function_index_inlined(code->functions, map, copy->name, copy->line);
    if (code->marker.self)
        call->marks = code->marker.marks_of(code->marker.self, call->function) |
                      (call->caller ? call->caller->marks : 0);
    call->depth = depth_of_call(call->caller) + 1;
    call->entry = (uint32_t)copy->entry;
    table_put(&code->calls, (uintptr_t)copy, 0, call);
    return call;
}

struct inlined_call *inlined_call_at(struct inlined_code *code, const struct view *view,
                                     uint64_t address)
{
    const struct map *map = map_of_code(view, address);
    const struct inlined_ranges *ranges = map ? inlined_ranges_at(map, address) : NULL;

    return ranges ? call_of(code, map, inlined_copy_at(ranges, map_elf_address(map, address)))
                  : NULL;
}

static bool has_entry_at(const struct inlined_call *call, uint32_t address)
{
    while (call && call->entry != address)
        call = call->caller;
    return call;
}

/*
 * LLVM states no entry for a copy in several parts, and the lowest may be one that seldom runs. So
 * its calls begin where control first came into it.
 */
static void learn_entries(struct inlined_call *call, const struct inlined_call *from,
                          uint32_t address)
{
    for (const struct inlined_call *common = common_caller(call, from); call && call != common;
         call = call->caller)
        call->entry = call->entry ? call->entry : address;
}

/* It matters only where a jump leads to an entry. */
static uint16_t continued_depth(const struct inlined_call *call, uint32_t address,
                                const struct inlined_call *after)
{
    const struct inlined_call *common = common_caller(call, after);

    return has_entry_at(common, address) ? (uint16_t)common->depth : 0;
}

typedef VECTOR(struct code_piece) piece_list;

static void cut_run(struct inlined_code *code, const struct map *map, const struct code_run *ran,
                    const struct frame *top, piece_list *pieces)
{
    const struct inlined_ranges *ranges =
        inlined_ranges_at(map, function_address(&top->region, ran->start));
    uint64_t to_elf = map_elf_address(map, ran->start) - ran->start, address;
    struct inlined_cursor cursor = {0};
    struct inlined_call *call = NULL;
    struct code_walk walk = code_walk_begin(map, ran);

    for (bool has_jumped = !ran->skipped || walk.has_jumped;
         ranges && code_walk_next(&walk, &address); has_jumped = walk.has_jumped) {
        const struct inlined_call *before = pieces->count ? VECTOR_LAST(*pieces).call : top->site;
        const struct inlined_copy *previous = cursor.copy;
        uint32_t low = (uint32_t)(address + to_elf);

        move_inlined_cursor(&cursor, ranges, address + to_elf);
        if (cursor.copy != previous) {
            call = call_of(code, map, cursor.copy);
            learn_entries(call, before, low);
        }
        if (has_jumped)
            VECTOR_PUSH(*pieces,
                        (struct code_piece){call, low, 0, continued_depth(call, low, before)});
        else if (!pieces->count || cursor.copy != previous || has_entry_at(call, low) ||
                 VECTOR_LAST(*pieces).instructions == UINT16_MAX)
            VECTOR_PUSH(*pieces, (struct code_piece){call, low, 0, 0});
        VECTOR_LAST(*pieces).instructions++;
    }
    if (walk.left)
        pieces->count = 0;
}

static struct inlined_run *make_run(struct inlined_code *code, const piece_list *pieces)
{
    size_t size = sizeof(struct inlined_run) + pieces->count * sizeof(*pieces->items);
    char *data = arena_allocate(&code->arena, code->run_data_size + size);
    struct inlined_run *run = (void *)(data + code->run_data_size);

    *run = (struct inlined_run){.last = VECTOR_LAST(*pieces).call,
                                .number = code->run_count++,
                                .piece_count = (uint32_t)pieces->count};
    memcpy(run->pieces, pieces->items, pieces->count * sizeof(*pieces->items));
    VECTOR_EACH (piece, *pieces)
        run->marks |= piece->call ? piece->call->marks : 0;
    return run;
}

struct inlined_run *variant_after(struct inlined_run *run, const struct inlined_call *after)
{
    for (struct inlined_run *variant = run; variant; variant = variant->variant)
        if (variant->after == after)
            return variant;

    uint16_t continued = run ? continued_depth(run->pieces->call, run->pieces->address, after) : 0;

    while (run && run->pieces[0].continued != continued)
        run = run->variant;
    if (run)
        run->after = after;
    return run;
}

static struct inlined_run *add_run(struct inlined_code *code, const struct map *map,
                                   const struct code_run *ran, const struct frame *top)
{
    piece_list pieces = {0};
    struct inlined_run *run = NULL;

    cut_run(code, map, ran, top, &pieces);
    if (pieces.count) {
        run = make_run(code, &pieces);
        run->after = top->site;
        run->start = (uint32_t)map_elf_address(map, ran->start);
        run->shape = (uint32_t)run_shape(ran->instructions, ran->path);
        run->starts_at_entry = has_entry_at(run->pieces[0].call, run->pieces[0].address);
    }
    VECTOR_FREE(pieces);
    return run;
}

struct inlined_run *find_inlined_run(struct inlined_code *code, const struct view *view,
                                     const struct code_run *ran, const struct frame *top)
{
    const struct map *map = ran->start ? map_of_code(view, ran->start) : NULL;

    if (!map || ran->instructions >= RUN_LIMIT || ran->skipped >= RUN_LIMIT)
        return NULL;

    /* Processes that map one file share its runs. */
    uint64_t key = (uintptr_t)map->dso ^ ran->skipped << 44;
    uint64_t subkey =
        run_shape(map_offset(map, ran->start) * RUN_LIMIT + ran->instructions, ran->path);
    struct inlined_run *first = table_get(&code->runs, key, subkey);
    struct inlined_run *run = variant_after(first, top->site);

    if (!run && (run = add_run(code, map, ran, top))) {
        run->variant = first;
        table_put(&code->runs, key, subkey, first = run);
    }
    if (run && ran->skipped < CACHED_SKIP_LIMIT) {
        first->cached_place = run_place(ran->start, ran->skipped);
        first->cached_maps_id = view_maps_id(view, ran->start);
        *run_slot(code, first->cached_place, first->shape) = first;
    }
    return run;
}
