/*
 * Functions are taken in the order of their addresses, so that the rows of each line table are made
 * about once. Workers take them in groups.
 */
#include "synth/annotation/line_costs.h"

#include "decoder/dwarf/line_reader.h"

enum {
    GROUPS = 16,
    RECENT_LINE_BITS = 12,
};

struct placed_function {
    const struct function_code *code;
    uint64_t address; /* its ELF address, or 0 */
};

struct function_group {
    struct task task;
    const struct placed_function *first, *end;
    struct function_lines *results;
};

struct line_gatherer {
    struct line_reader reader;
    struct line_row row;        /* the last that was looked up */
    const struct dso *row_file; /* of that row */
    VECTOR(struct line_cost) costs;
    uint32_t recent[1 << RECENT_LINE_BITS]; /* where a line may be among those */
};

static bool has_lines(const struct map *map)
{
    return map && dso_has_dwarf(map->dso);
}

/* For a map that has_lines(). Code without a line is on line 0 of `otherwise`. */
static struct line_cost line_at(struct line_gatherer *gatherer, const struct map *map,
                                uint64_t elf_address, const char *otherwise)
{
    struct line_row *row = &gatherer->row;

    if (map->dso != gatherer->row_file || elf_address < row->start || elf_address >= row->end)
        *row = read_line_row(&gatherer->reader, dso_debug_info(map->dso), elf_address);
    gatherer->row_file = map->dso;
    return (struct line_cost){row->path ? row->path : otherwise, .line = row->path ? row->line : 0};
}

static struct line_cost first_line(struct line_gatherer *gatherer,
                                   const struct placed_function *function)
{
    const struct map *map = function->code->map;

    if (!has_lines(map))
        return (struct line_cost){.path = UNKNOWN_PATH};

    struct line_cost first = line_at(gatherer, map, function->address, UNKNOWN_PATH);
    struct line_row rows[STATEMENTS_AT_ONE_ADDRESS];
    size_t count = first.line ? read_statements(&gatherer->reader, dso_debug_info(map->dso),
                                                function->address, rows, COUNT_OF(rows))
                              : 0;

    /* The first instruction may be an inlined function's, but the first statement is its own. */
    return count && rows[count - 1].path
               ? (struct line_cost){rows[count - 1].path, .line = rows[count - 1].line}
               : first;
}

/* Many runs pass through each line, and most of those are added up here, before the sort. */
static void add_line(struct line_gatherer *gatherer, struct line_cost line, struct cost cost)
{
    uint32_t *recent =
        &gatherer->recent[hash_pair((uintptr_t)line.path, line.line) % COUNT_OF(gatherer->recent)];
    struct line_cost *known =
        *recent < gatherer->costs.count ? &gatherer->costs.items[*recent] : NULL;

    if (known && known->path == line.path && known->line == line.line) {
        known->amount.cost = cost_plus(known->amount.cost, cost);
    } else if (cost.instructions || cost.cycles || cost.nanoseconds) {
        *recent = (uint32_t)gatherer->costs.count;
        VECTOR_PUSH(gatherer->costs, (struct line_cost){line.path, line.line, .amount.cost = cost});
    }
}

static void add_run(struct line_gatherer *gatherer, const struct counted_run *run, const char *home)
{
    const struct map *map = run->part->map;
    struct cost rest = run->amount.cost;

    if (has_lines(map)) {
        struct part_walk walk = part_walk_begin(run->part, rest);
        uint64_t to_elf = map_elf_address(map, 0);
        struct cost share;

        for (uint64_t address; part_walk_next(&walk, &address, &share);)
            add_line(gatherer, line_at(gatherer, map, address + to_elf, home), share);
        rest = walk.rest;
    }
    add_line(gatherer, (struct line_cost){.path = home}, rest);
}

static void add_call(struct line_gatherer *gatherer, const struct transfer *call, const char *home)
{
    const struct map *map = call->from->part->map;
    uint64_t address = has_lines(map) ? last_address_of(call->from) : 0;
    struct line_cost site = address ? line_at(gatherer, map, map_elf_address(map, address), home)
                                    : (struct line_cost){.path = home};

    VECTOR_PUSH(gatherer->costs,
                (struct line_cost){site.path, site.line, call->callee, call->amount});
}

static int by_line_and_callee(const void *left, const void *right)
{
    const struct line_cost *a = left, *b = right;
    int order = a->path == b->path ? 0 : strcmp(a->path, b->path);

    return order                ? order
           : a->line != b->line ? COMPARE(a->line, b->line)
           : !a->callee || !b->callee
               ? COMPARE(!b->callee, !a->callee)
               : COMPARE(a->callee->function->index, b->callee->function->index);
}

static void gather_function(struct line_gatherer *gatherer, const struct placed_function *function,
                            struct function_lines *result)
{
    struct line_cost first = first_line(gatherer, function);

    result->path = first.path;
    result->line = first.line;
    gatherer->costs.count = 0;
    VECTOR_EACH (run, function->code->runs)
        add_run(gatherer, *run, first.path);
    VECTOR_EACH (call, function->code->transfers)
        add_call(gatherer, *call, first.path);
    VECTOR_SORT(gatherer->costs, by_line_and_callee);
    VECTOR_EACH (line, gatherer->costs)
        if (result->costs.count && by_line_and_callee(line, &VECTOR_LAST(result->costs)) == 0)
            add_amount(&VECTOR_LAST(result->costs).amount, line->amount);
        else
            VECTOR_PUSH(result->costs, *line);
}

static void gather_group(struct task *task, unsigned worker)
{
    const struct function_group *group = (const struct function_group *)task;
    struct line_gatherer gatherer = {0};

    (void)worker;
    for (const struct placed_function *function = group->first; function < group->end; function++)
        gather_function(&gatherer, function, &group->results[function->code->function->index]);
    line_reader_free(&gatherer.reader);
    VECTOR_FREE(gatherer.costs);
}

static int by_place(const void *left, const void *right)
{
    const struct placed_function *a = left, *b = right;
    const char *one = a->code->function->file, *other = b->code->function->file;

    return one != other && strcmp(one, other) != 0 ? strcmp(one, other)
                                                   : COMPARE(a->address, b->address);
}

typedef VECTOR(struct placed_function) placed_functions;

static placed_functions list_needed(const struct code_profile *profile,
                                    struct function_lines *results)
{
    placed_functions functions = {0};

    VECTOR_EACH (code, profile->functions) {
        if (!*code || !(*code)->runs.count)
            continue;
        results[(*code)->function->index].is_needed = true;
        VECTOR_EACH (call, (*code)->transfers)
            results[(*call)->callee->function->index].is_needed = true;
    }
    VECTOR_EACH (code, profile->functions)
        if (*code && results[(*code)->function->index].is_needed)
            VECTOR_PUSH(
                functions,
                (struct placed_function){
                    *code, (*code)->map ? map_elf_address((*code)->map, (*code)->address) : 0});
    VECTOR_SORT(functions, by_place);
    return functions;
}

struct function_lines *gather_line_costs(const struct code_profile *profile,
                                         struct worker_pool *workers)
{
    struct function_lines *results = allocate(profile->functions.count, sizeof(*results));
    placed_functions functions = list_needed(profile, results);
    struct function_group groups[GROUPS];

    if (!functions.count)
        return results;
    for (size_t turn = 0; turn < GROUPS; turn++) {
        /* From both ends, so that two workers do not wait for the same file to be opened. */
        size_t index = turn % 2 ? GROUPS - 1 - turn / 2 : turn / 2;

        groups[turn] =
            (struct function_group){{.run = gather_group},
                                    functions.items + functions.count * index / GROUPS,
                                    functions.items + functions.count * (index + 1) / GROUPS,
                                    results};
        worker_pool_submit(workers, &groups[turn].task);
    }
    for (size_t turn = 0; turn < GROUPS; turn++)
        worker_pool_wait(workers, &groups[turn].task);
    VECTOR_FREE(functions);
    return results;
}

void line_costs_free(const struct code_profile *profile, struct function_lines *functions)
{
    for (size_t index = 0; index < profile->functions.count; index++)
        VECTOR_FREE(functions[index].costs);
    free(functions);
}
