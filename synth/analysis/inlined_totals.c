#include "synth/analysis/inlined_totals.h"

void know_site(struct profile *profile, const struct frame *host, struct inlined_call *site)
{
    for (struct inlined_call *call = site; call && !call->data; call = call->caller)
        call->data = profile_of_function(profile, call->function, host->region.start);
}

static bool is_recursive(const struct inlined_call *call)
{
    const struct inlined_call *caller = call->caller;

    while (caller && caller->function != call->function)
        caller = caller->caller;
    return caller;
}

/* While the segment lasts, the cost goes where a discovered frame can find it. */
static void add_to_total(struct profile *profile, const struct run_total *total,
                         struct function_profile *function, struct cost cost)
{
    if (!total->segment || total->segment != total->stack->segment) {
        function->total = cost_plus(function->total, cost);
        return;
    }

    struct counters *counters = counters_of(&profile->counters, total->stack, function);

    counters->outermost = cost_plus(counters->outermost, cost);
    counters_add_callee(counters, cost);
}

static struct cost cost_of_piece(const struct inlined_run *run, struct cost all, uint64_t done,
                                 const struct code_piece *piece)
{
    return cost_minus(cost_in_run(run, all, done + piece->instructions, 0),
                      cost_in_run(run, all, done, 0));
}

static void share_out(struct profile *profile, struct inlined_run *run)
{
    struct run_total *total = total_of(run);
    uint64_t passes = total->cost.instructions / instructions_of_run(run), done = 0;
    size_t recursive_count = total->recursive ? total->framed_count : 0;
    struct cost before = {0};

    for (const struct code_piece *piece = run->pieces;
         passes && piece < run->pieces + run->piece_count; done += piece++->instructions) {
        struct cost after = cost_in_run(run, total->cost, done + piece->instructions, 0);
        struct cost cost = cost_minus(after, before);
        struct function_profile *host = profile->functions.items[total->host->index];

        for (const struct inlined_call *call = piece->call; call; call = call->caller) {
            struct function_profile *function = call->data;
            struct cost outermost = cost;

            for (size_t index = 0; index < recursive_count; index++)
                if (total->functions[index] == function)
                    outermost = cost_of_piece(run, cost_minus(total->cost, total->recursive[index]),
                                              done, piece);
            function->calls += piece_begins_call(piece, call) ? passes : 0;
            if (!is_recursive(call))
                add_to_total(profile, total, function, outermost);
            if (call == piece->call) {
                function->self = cost_plus(function->self, cost);
                host->self = cost_minus(host->self, cost);
            }
        }
        before = after;
    }
    total->cost = (struct cost){0};
    for (size_t index = 0; index < recursive_count; index++)
        total->recursive[index] = (struct cost){0};
}

static void list_functions(struct profile *profile, const struct frame *top,
                           struct inlined_run *run)
{
    VECTOR(struct function_profile *) functions = {0};
    struct run_total *total = total_of(run);

    for (const struct code_piece *piece = run->pieces; piece < run->pieces + run->piece_count;
         piece++) {
        know_site(profile, top, piece->call);
        for (const struct inlined_call *call = piece->call; call; call = call->caller) {
            struct function_profile *function = call->data;

            if (function->listed_in != run)
                VECTOR_PUSH(functions, function);
            function->listed_in = run;
        }
    }
    total->functions =
        arena_copy(&profile->arena, functions.items, functions.count * sizeof(*functions.items));
    total->function_count = (uint32_t)functions.count;
    VECTOR_FREE(functions);
    VECTOR_PUSH(profile->runs, run);
}

/* Most inlined functions call nothing, so they never have a frame and need no test at each pass. */
static void watch_framed_functions(struct run_total *total)
{
    for (size_t index = total->framed_count; index < total->function_count; index++) {
        struct function_profile *function = total->functions[index];

        if (function->is_framed) {
            total->functions[index] = total->functions[total->framed_count];
            total->functions[total->framed_count++] = function;
        }
    }
    for (size_t index = 0; index < WATCHED_LIMIT; index++)
        total->watched[index] = index < total->framed_count
                                    ? frame_slot(total->functions[index]->function)
                                    : NEVER_OPEN;
    if (total->framed_count > WATCHED_LIMIT)
        total->watched[0] = ALWAYS_OPEN;
}

void prepare_run_total(struct profile *profile, const struct call_stack *stack,
                       struct inlined_run *run)
{
    const struct frame *top = top_frame(stack);
    struct run_total *total = total_of(run);

    if (!total->host)
        list_functions(profile, top, run);
    if (total->host != top->function || total->segment != open_segment_of(stack)) {
        share_out(profile, run);
        total->host = top->function;
        total->stack = stack;
        total->segment = open_segment_of(stack);
    }
    if (total->segment && !total->is_open) {
        VECTOR_PUSH(profile->open_runs, run);
        total->is_open = true;
    }
    watch_framed_functions(total);
    total->framed_functions = profile->counters.framed_functions;
}

void count_recursive_pass(struct profile *profile, const struct call_stack *stack,
                          struct run_total *total, struct cost cost)
{
    for (size_t index = 0; index < total->framed_count; index++) {
        if (!counters_of(&profile->counters, stack, total->functions[index])->frames)
            continue;
        if (!total->recursive)
            total->recursive =
                arena_allocate(&profile->arena, total->function_count * sizeof(*total->recursive));
        total->recursive[index] = cost_plus(total->recursive[index], cost);
    }
}

void share_out_open_totals(struct profile *profile)
{
    VECTOR_EACH (run, profile->open_runs) {
        share_out(profile, *run);
        total_of(*run)->is_open = false;
        total_of(*run)->segment = 0;
    }
    profile->open_runs.count = 0;
}

void share_out_all_totals(struct profile *profile)
{
    VECTOR_EACH (run, profile->runs)
        share_out(profile, *run);
}
