#include "synth/capture/capture.h"

#include "decoder/process/machine.h"
#include "synth/capture/attribution.h"
#include "synth/capture/edge_cache.h"
#include "synth/capture/thread_list.h"
#include "synth/stacks/call_model.h"
#include "synth/stacks/fast_path.h"

enum {
    PLAIN_KINDS = STEP_BRANCH | STEP_INSTRUCTION | STEP_EXACT_CYCLES,
};

struct followed_thread {
    struct listed_thread listed;
    struct attribution attribution;
    size_t interrupt_depth; /* of the outermost one; 0 for none */
    /* Calls of the scope's functions that are not over, though they are off the stack. */
    size_t suspended_calls;
    struct run_count outside_before; /* the first of them */
    /* Where and when it last left the scope. */
    size_t exit_depth;
    uint64_t exit_instructions;
    bool left_trace; /* by a call or a jump */
};

struct capture {
    struct traced_run *run;
    struct scope_index scope_index;
    struct call_model *model;
    VECTOR(struct followed_thread *) threads;
    struct thread_list thread_list;
    struct edge_cache edges;
    struct run_count *others;
    struct table comms; /* of the selected threads */
    uint64_t ticks;     /* of the first of the steps at hand */
    bool has_begun, is_filtered;
    bool interrupting; /* the model is following an asynchronous branch */
};

static inline bool is_in_scope(const struct followed_thread *thread)
{
    return thread->listed.scope_depth && !thread->interrupt_depth;
}

static inline bool keeps_flow(const struct capture *capture, const struct run_thread *thread)
{
    return thread->gap == GAP_NONE && !capture->run->counts_only;
}

static inline void put_token(struct capture *capture, struct run_thread *thread, uint32_t token)
{
    if (keeps_flow(capture, thread))
        spill_put(&capture->run->spill, &thread->stream, token);
}

static struct function_info *frame_info(struct capture *capture, const struct call_stack *stack,
                                        const struct frame *frame)
{
    return scope_index_function(&capture->scope_index, &stack->context->view, frame->function,
                                frame->region.start);
}

/* What ran on other stacks meanwhile may have been done for the call. */
static void end_suspension(struct capture *capture, const struct followed_thread *thread)
{
    const struct run_count *now = &thread->attribution.outside, *before = &thread->outside_before;

    count_add(capture->others,
              &(struct run_count){.steady = now->steady - before->steady,
                                  .variable = now->variable - before->variable,
                                  .allowance = now->allowance - before->allowance});
}

NEVER_INLINE void enter_scope(struct capture *capture, struct followed_thread *thread, size_t depth,
                              enum enter_reason why)
{
    thread_list_note_entry(&capture->thread_list, &thread->listed, depth, capture->ticks);
    if (why != ENTER_CALLED && thread->suspended_calls && !--thread->suspended_calls)
        end_suspension(capture, thread);
}

NEVER_INLINE void leave_scope(struct capture *capture, struct followed_thread *thread,
                              enum leave_reason why)
{
    thread->exit_depth = capture->run->scope.as_version_1 ? 0 : thread->listed.scope_depth;
    thread->exit_instructions = thread->attribution.now;
    thread_list_note_exit(&capture->thread_list, &thread->listed);
    if ((why == LEAVE_SUSPENDED || why == LEAVE_CUT) && !thread->suspended_calls++)
        thread->outside_before = thread->attribution.outside;
}

/* A tail call can take the place of the frame that the scope names, and goes on with its work. */
static inline bool replaces_named(const struct followed_thread *thread,
                                  const struct call_stack *stack, const struct frame *frame,
                                  enum enter_reason why)
{
    return thread->exit_instructions == stack->now.instructions &&
           thread->exit_depth == stack->frames.count && why == ENTER_CALLED &&
           (frame->kind == FRAME_CALL || frame->kind == FRAME_TAIL_CALL);
}

ALWAYS_INLINE void enter_frame(struct capture *capture, struct call_stack *stack,
                               const struct frame *frame, enum enter_reason why,
                               const struct function_info *function)
{
    struct followed_thread *thread = stack->data;
    size_t depth = stack->frames.count;
    bool is_handler = frame->kind == FRAME_INTERRUPT;

    if (UNLIKELY(!thread->listed.scope_depth) &&
        (function->is_named || replaces_named(thread, stack, frame, why)))
        enter_scope(capture, thread, depth, why);
    if (is_handler && capture->interrupting && !thread->interrupt_depth)
        thread->interrupt_depth = depth;

    enum scope_state scope_state = is_in_scope(thread)       ? SCOPE_INSIDE
                                   : thread->interrupt_depth ? SCOPE_INTERRUPTED
                                                             : SCOPE_OUTSIDE;

    if (attribution_enter(&thread->attribution, function, stack->now.instructions, scope_state,
                          why == ENTER_CALLED, is_handler))
        put_token(capture, thread->listed.thread, TOKEN_PUSH);
}

static void observe_enter(void *self, struct call_stack *stack, struct frame *frame,
                          enum enter_reason why)
{
    enter_frame(self, stack, frame, why, frame_info(self, stack, frame));
}

ALWAYS_INLINE void observe_leave(void *self, struct call_stack *stack, struct frame *frame,
                                 enum leave_reason why)
{
    struct followed_thread *thread = stack->data;

    (void)frame;
    if (attribution_leave(&thread->attribution, stack->now.instructions))
        put_token(self, thread->listed.thread, TOKEN_POP);
    if (UNLIKELY(thread->listed.scope_depth == stack->frames.count))
        leave_scope(self, thread, why);
    if (UNLIKELY(thread->interrupt_depth == stack->frames.count))
        thread->interrupt_depth = 0;
}

ALWAYS_INLINE void observe_push(void *self, struct call_stack *stack, struct frame *frame,
                                struct observer_cache *cache)
{
    if (UNLIKELY(!cache->data))
        cache->data = frame_info(self, stack, frame);
    enter_frame(self, stack, frame, enter_reason_of(frame), cache->data);
}

ALWAYS_INLINE void observe_pop(void *self, struct call_stack *stack, struct frame *frame)
{
    observe_leave(self, stack, frame, LEAVE_RETURNED);
}

ALWAYS_INLINE bool observe_leaf_call(void *self, struct call_stack *stack,
                                     const struct frame *caller, const struct observer_cache *cache,
                                     struct cost cost)
{
    (void)self, (void)stack, (void)caller, (void)cache, (void)cost;
    return false;
}

static void note_model_gap(void *self, struct call_stack *stack, const struct trace_gap *gap)
{
    (void)self, (void)gap;
    thread_list_note_gap(&((struct followed_thread *)stack->data)->listed);
}

/* The caller may be outside the function that the scope names, and must not matter. */
ALWAYS_INLINE void note_branch(struct capture *capture, const struct call_stack *stack,
                               const struct step *step, bool returns_plainly)
{
    struct followed_thread *followed = stack->data;
    struct run_thread *thread = followed->listed.thread;
    const struct cached_edge *edge = edge_cache_find(&capture->edges, &stack->context->view, step,
                                                     returns_plainly ? 0 : step->to);

    if (edge->token == NO_EDGE)
        return;
    if (!returns_plainly && capture->edges.calls.items[edge->token])
        attribution_call_out(&followed->attribution, capture->edges.calls.items[edge->token],
                             stack->now.instructions + step->instructions);
    if (keeps_flow(capture, thread))
        run_put_edge(capture->run, thread, edge->token, edge->identity);
}

static void follow_thread(struct capture *capture, struct call_stack *stack, uint64_t last_ticks)
{
    const struct view *view = &stack->context->view;
    struct followed_thread *thread = stack->data;

    if (!thread) {
        thread = stack->data = NEW(struct followed_thread);
        thread_list_add(&capture->thread_list, &thread->listed, view);
        thread->listed.outside = &thread->attribution.outside;
        VECTOR_PUSH(capture->threads, thread);
    }
    if (view->comm && view->comm != thread->listed.thread->name) {
        thread->listed.thread->name = view->comm;
        table_put_text(&capture->comms, 0, view->comm, thread);
    }
    thread->listed.view = *view;
    thread->listed.last_ticks = last_ticks;
}

ALWAYS_INLINE bool is_inner_jump(const struct code_region *region, const struct step *step)
{
    return is_plain_transfer(step, 0) && step->to && region_holds(region, step->to) &&
           region_holds(region, step->from);
}

/* A string function looks for the end of a page before it loops. */
static inline void note_page_end(struct counted_frame *counted, const struct frame *top,
                                 const struct step *step, const struct step *end)
{
    uint64_t branch = top->region.start + counted->function->page_branch;

    if (UNLIKELY(counted->function->page_branch))
        counted->met_page_end |= step->from == branch || (step + 1 < end && step[1].from == branch);
}

/* Most steps stay inside the top frame's region. Returns the first that does not. */
ALWAYS_INLINE const struct step *take_inner_jumps(struct capture *capture, struct call_stack *stack,
                                                  const struct frame *top, const struct step *step,
                                                  const struct step *end)
{
    const struct followed_thread *followed = stack->data;
    struct run_thread *thread = followed->listed.thread;
    const struct view *view = &stack->context->view;
    const struct code_region region = top->region;
    struct counted_frame *counted = &VECTOR_LAST(followed->attribution.frames);
    uint64_t instructions = 0;

    note_page_end(counted, top, step, end);
    if (counted->is_in_flow && keeps_flow(capture, thread)) {
        do {
            const struct cached_edge *edge = edge_cache_find(&capture->edges, view, step, step->to);

            if (edge->token != NO_EDGE)
                run_put_edge(capture->run, thread, edge->token, edge->identity);
            instructions += step->instructions;
        } while (++step < end && is_inner_jump(&region, step));
    } else {
        do
            instructions += step->instructions;
        while (++step < end && is_inner_jump(&region, step));
    }
    stack->now.instructions += instructions;
    return step;
}

/* Counts need only what may be a call out of compared code. A flow needs the ways in and back too.
 */
ALWAYS_INLINE bool is_needed(const struct capture *capture, const struct followed_thread *thread,
                             const struct step *step)
{
    bool is_inside = VECTOR_LAST(thread->attribution.frames).is_in_flow;

    if (step->flags & BRANCH_RETURN)
        return is_inside && !capture->run->counts_only;
    return is_inside || (!capture->run->counts_only && is_in_scope(thread));
}

/* Returns the first step that is not usual. */
static const struct step *take_fast_steps(struct capture *capture, struct call_stack *stack,
                                          const struct step *step, const struct step *end)
{
    const struct followed_thread *thread = stack->data;

    for (struct fast_path fast = fast_path_begin(capture, stack); step < end; step++) {
        if (is_inner_jump(&fast.top->region, step))
            step = take_inner_jumps(capture, stack, fast.top, step, end);
        if (step == end || !suits_fast_path(fast.top, step))
            break;
        if (is_needed(capture, thread, step))
            note_branch(capture, stack, step, step->flags & BRANCH_RETURN);
        fast_step(&fast, step, step);
    }
    return step;
}

/* Tracing starts and stops only at steps that are not usual. */
static void note_trace_ends(struct capture *capture, const struct step *step)
{
    bool is_enabled_psb = step->kinds & STEP_PSB && step->from;

    if (!is_enabled_psb && !(step->kinds & STEP_BRANCH))
        return;
    if (!capture->has_begun)
        capture->run->began_enabled = is_enabled_psb;
    capture->has_begun = true;
    capture->run->ended_enabled = is_enabled_psb || (step->to && !(step->flags & BRANCH_TRACE_END));
}

/* Without an address filter, user code leaves the trace only for the kernel. */
static void note_filter(struct capture *capture, struct followed_thread *thread,
                        const struct step *step)
{
    const unsigned other_ways = BRANCH_RETURN | BRANCH_SYSCALL | BRANCH_ASYNC | BRANCH_INTERRUPT |
                                BRANCH_TX_ABORT | BRANCH_VMENTRY | BRANCH_TRACE_BEGIN;

    capture->is_filtered |= thread->left_trace;
    thread->left_trace = step->flags & BRANCH_TRACE_END && !(step->flags & other_ways) &&
                         !(step->from >> 63) && is_in_scope(thread);
}

NEVER_INLINE void take_any_step(struct capture *capture, struct call_stack *stack,
                                const struct step *step)
{
    struct followed_thread *thread = stack->data;

    note_trace_ends(capture, step);
    if (step->kinds & STEP_BRANCH)
        note_filter(capture, thread, step);
    if (step->kinds & ~(uint32_t)PLAIN_KINDS)
        thread_list_note_event(&capture->thread_list, &thread->listed, stack->context, step);
    if (step->kinds & STEP_BRANCH && step->from &&
        !(step->flags & (BRANCH_ASYNC | BRANCH_TRACE_BEGIN)) && is_in_scope(thread))
        note_branch(capture, stack, step,
                    step->flags & BRANCH_RETURN && stack->frames.count &&
                        step->to == top_frame(stack)->return_address);
    capture->interrupting = step->flags & BRANCH_ASYNC;
    call_model_follow(capture->model, stack, step, 1);
    capture->interrupting = false;
    if (stack->frames.count)
        note_page_end(&VECTOR_LAST(thread->attribution.frames), top_frame(stack), step, step + 1);
}

static void pass_over(struct capture *capture, struct call_stack *stack, const struct step *steps,
                      size_t count)
{
    if (stack->data)
        call_model_skip(stack);
    for (const struct step *step = steps; count--; step++)
        if (step->kinds & ~(uint32_t)PLAIN_KINDS)
            thread_list_note_event(&capture->thread_list, NULL, stack->context, step);
}

/* The session has no selection, so each batch is one run. */
static bool consume(void *self, struct batch *batch)
{
    struct capture *capture = self;
    const struct sample_context *context = batch->runs.items->common.context;
    const struct step *steps = batch->runs.items->steps;
    size_t count = batch->step_count;
    struct call_stack *stack = call_model_stack(capture->model, context);
    const struct step *end = steps + count;

    if (!selection_keeps_context(capture->thread_list.selection, context)) {
        pass_over(capture, stack, steps, count);
        return true;
    }
    capture->ticks = steps->ticks;
    follow_thread(capture, stack, end[-1].ticks);
    for (const struct step *step = steps; step < end; step++) {
        if (stack->frames.count)
            step = take_fast_steps(capture, stack, step, end);
        if (step == end)
            break;
        take_any_step(capture, stack, step);
    }
    return !capture->run->spill.failed;
}

struct capture *capture_new(struct traced_run *run, struct function_index *functions,
                            struct machine *machine, const struct selection *selection,
                            struct failure *failure)
{
    struct capture *capture = NEW(struct capture);
    struct call_observer observer = {.self = capture,
                                     .enter = observe_enter,
                                     .leave = observe_leave,
                                     .gap = note_model_gap,
                                     .ignores_time = true};

    capture->run = run;
    thread_list_init(&capture->thread_list, &capture->scope_index, machine, selection);
    capture->edges = edge_cache_for(&capture->scope_index);
    capture->model = call_model_new(function_index_code_map(functions), NULL, observer);
    if (!scope_index_init(&capture->scope_index, run, functions, failure)) {
        capture_free(capture);
        return NULL;
    }
    capture->others = raw_counts_add(
        &capture->scope_index.raw_counts,
        (struct raw_count){
            .count = {.kind = COUNT_OTHERS, .library = "", .name = "[other threads and stacks]"}});
    return capture;
}

void capture_free(struct capture *capture)
{
    if (!capture)
        return;
    VECTOR_EACH (thread, capture->threads) {
        VECTOR_FREE((*thread)->attribution.frames);
        free(*thread);
    }
    table_free(&capture->comms);
    VECTOR_FREE(capture->threads);
    thread_list_free(&capture->thread_list);
    edge_cache_free(&capture->edges);
    call_model_free(capture->model);
    scope_index_free(&capture->scope_index);
    free(capture);
}

struct sink capture_sink(struct capture *capture)
{
    return (struct sink){.self = capture, .consume = consume, .input = SINK_STEPS};
}

bool capture_finish(struct capture *capture, enum gap_cause recording_gap, struct failure *failure)
{
    struct traced_run *run = capture->run;

    call_model_finish(capture->model);
    VECTOR_EACH (thread, capture->threads) {
        run->instructions += (*thread)->attribution.now;
        run->flow_instructions += (*thread)->attribution.flow_instructions;
        if ((*thread)->suspended_calls)
            end_suspension(capture, *thread);
    }
    thread_list_add_others(&capture->thread_list, capture->others);
    raw_counts_finish(&capture->scope_index.raw_counts);
    thread_list_finish(&capture->thread_list,
                       recording_gap == GAP_UNRECORDED ? GAP_NONE : recording_gap);
    if (run->gap == GAP_NONE)
        run->gap = recording_gap == GAP_NONE && capture->is_filtered ? GAP_FILTERED : recording_gap;
    if (run->spill.failed)
        *failure = run->spill.failure;
    return !run->spill.failed;
}

const struct scope_index *capture_scope_index(const struct capture *capture)
{
    return &capture->scope_index;
}

bool capture_lacks_child(struct capture *capture)
{
    return thread_list_lacks_child(&capture->thread_list);
}

bool capture_has_thread(const struct capture *capture, const char *comm)
{
    return comm ? table_get_text(&capture->comms, 0, comm) != NULL : capture->threads.count > 0;
}
