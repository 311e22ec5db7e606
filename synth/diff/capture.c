#include "synth/diff/capture.h"

#include "decoder/image/machine.h"
#include "synth/diff/move_cache.h"
#include "synth/diff/roster.h"
#include "synth/profile/usual_steps.h"

enum {
    PLAIN_KINDS = STEP_BRANCH | STEP_INSTRUCTION | STEP_EXACT_CYCLES,
};

/* Each frame's `data` is the count that its instructions go to, or NULL if they are left out. */
struct followed_thread {
    struct listed_thread listed;
    /* Of the outermost frame that the scope names, and of the outermost interrupt; 0 for none. */
    size_t chosen_depth, interrupt_depth;
    uint64_t counted_instructions;
};

struct capture {
    struct traced_run *run;
    struct atlas atlas;
    struct call_model *model;
    VECTOR(struct followed_thread *) threads;
    struct roster roster;
    bool has_begun;
    bool interrupting;       /* the model is following an asynchronous branch */
    struct move_cache moves; /* counts how often each move left its frame */
};

static inline bool is_in_scope(const struct capture *capture, const struct followed_thread *thread)
{
    return (thread->chosen_depth || !capture->run->scope.function) && !thread->interrupt_depth;
}

static inline bool keeps_flow(const struct capture *capture, const struct run_thread *thread)
{
    return thread->gap == GAP_NONE && !capture->run->counts_only;
}

static inline void put_token(struct capture *capture, struct run_thread *thread, uint32_t token)
{
    if (keeps_flow(capture, thread))
        track_put(&capture->run->spool, &thread->track, token);
}

static inline void count_instructions(struct followed_thread *thread,
                                      const struct call_stack *stack, struct run_count *count)
{
    if (count)
        count->instructions += stack->now.instructions - thread->counted_instructions;
    thread->counted_instructions = stack->now.instructions;
}

/* A memo's data is the function's count, or NULL outside the scope, and this is its key. */
enum acquaintance {
    NOT_CHARTED,
    NOT_CHOSEN,
    CHOSEN,
};

static struct memo chart_frame(struct capture *capture, const struct call_stack *stack,
                               const struct frame *frame)
{
    const struct charted_function *function = atlas_function(&capture->atlas, &stack->context->view,
                                                             frame->function, frame->region.start);

    return (struct memo){function->count, function->is_chosen ? CHOSEN : NOT_CHOSEN};
}

ALWAYS_INLINE void enter_frame(struct capture *capture, struct call_stack *stack,
                               struct frame *frame, enum enter_reason why, struct memo charted)
{
    struct followed_thread *thread = stack->data;
    struct run_count *count = charted.data;
    size_t depth = stack->frames.count;

    count_instructions(thread, stack, depth > 1 ? frame[-1].data : NULL);
    if (UNLIKELY(charted.key == CHOSEN && !thread->chosen_depth))
        thread->chosen_depth = depth;
    if (frame->kind == FRAME_INTERRUPT && capture->interrupting && !thread->interrupt_depth)
        thread->interrupt_depth = depth;
    frame->data = NULL;
    if (count && is_in_scope(capture, thread)) {
        frame->data = count;
        count->calls += why == ENTER_CALLED;
        put_token(capture, thread->listed.thread, TOKEN_PUSH);
    }
}

static void observe_enter(void *self, struct call_stack *stack, struct frame *frame,
                          enum enter_reason why)
{
    enter_frame(self, stack, frame, why, chart_frame(self, stack, frame));
}

ALWAYS_INLINE void observe_leave(void *self, struct call_stack *stack, struct frame *frame,
                                 enum leave_reason why)
{
    struct followed_thread *thread = stack->data;

    (void)why;
    count_instructions(thread, stack, frame->data);
    if (frame->data)
        put_token(self, thread->listed.thread, TOKEN_POP);
    if (UNLIKELY(thread->chosen_depth == stack->frames.count))
        thread->chosen_depth = 0;
    if (UNLIKELY(thread->interrupt_depth == stack->frames.count))
        thread->interrupt_depth = 0;
}

ALWAYS_INLINE void observe_push(void *self, struct call_stack *stack, struct frame *frame,
                                struct memo *memo)
{
    if (UNLIKELY(memo->key == NOT_CHARTED))
        *memo = chart_frame(self, stack, frame);
    enter_frame(self, stack, frame, why_pushed(frame), *memo);
}

ALWAYS_INLINE void observe_pop(void *self, struct call_stack *stack, struct frame *frame)
{
    observe_leave(self, stack, frame, LEAVE_RETURNED);
}

ALWAYS_INLINE bool observe_visit(void *self, struct call_stack *stack, const struct frame *caller,
                                 const struct memo *memo, struct cost cost)
{
    (void)self, (void)stack, (void)caller, (void)memo, (void)cost;
    return false;
}

static void note_model_gap(void *self, struct call_stack *stack, const struct trace_gap *gap)
{
    (void)gap;
    roster_note_gap(&((struct capture *)self)->roster,
                    &((struct followed_thread *)stack->data)->listed);
}

static void note_event(struct capture *capture, const struct call_stack *stack,
                       const struct step *step)
{
    struct followed_thread *thread = stack->data;

    if (step->kinds & STEP_ERROR)
        roster_note_error(&capture->roster, &thread->listed, stack->context->cpu,
                          step->detail->fault);
    if (step->kinds & STEP_PSB)
        thread->listed.confirmed_steps = thread->listed.thread->steps;
}

/* The caller may be outside the function that the scope names, and must not matter. */
ALWAYS_INLINE void note_branch(struct capture *capture, const struct call_stack *stack,
                               const struct step *step, bool returns_plainly)
{
    struct run_thread *thread = ((struct followed_thread *)stack->data)->listed.thread;
    const struct cached_move *move = move_cache_find(&capture->moves, &stack->context->view, step,
                                                     returns_plainly ? 0 : step->to);

    if (move->token == NO_MOVE)
        return;
    if (!returns_plainly)
        capture->moves.counts.items[move->token]++;
    if (keeps_flow(capture, thread))
        run_put_move(capture->run, thread, move->token, move->identity);
}

static void follow_thread(struct capture *capture, struct call_stack *stack)
{
    const struct view *view = &stack->context->view;
    struct followed_thread *thread = stack->data;

    if (!thread) {
        thread = stack->data = NEW(struct followed_thread);
        roster_add(&capture->roster, &thread->listed,
                   view->thread ? view->thread->index : UINT32_MAX);
        VECTOR_PUSH(capture->threads, thread);
    }
    if (view->comm)
        thread->listed.thread->name = view->comm;
}

ALWAYS_INLINE bool is_inner_jump(const struct code_region *region, const struct step *step)
{
    return is_plain_transfer(step, 0) && step->to && region_holds(region, step->to) &&
           region_holds(region, step->from);
}

/* Most steps stay inside the top frame's region. Returns the first that does not. */
ALWAYS_INLINE const struct step *take_inner_jumps(struct capture *capture, struct call_stack *stack,
                                                  const struct frame *top, const struct step *step,
                                                  const struct step *end)
{
    struct run_thread *thread = ((struct followed_thread *)stack->data)->listed.thread;
    const struct view *view = &stack->context->view;
    const struct code_region region = top->region;
    bool is_kept = top->data && keeps_flow(capture, thread);

    do {
        const struct cached_move *move =
            is_kept ? move_cache_find(&capture->moves, view, step, step->to) : NULL;

        if (is_kept && move->token != NO_MOVE)
            run_put_move(capture->run, thread, move->token, move->identity);
        stack->now.instructions += step->instructions;
    } while (++step < end && is_inner_jump(&region, step));
    return step;
}

/* Returns the first step that is not usual. */
static const struct step *take_usual_steps(struct capture *capture, struct call_stack *stack,
                                           const struct step *step, const struct step *end)
{
    const struct followed_thread *thread = stack->data;

    for (struct stride stride = stride_of(capture->model, stack); step < end; step++) {
        if (is_inner_jump(&stride.top->region, step))
            step = take_inner_jumps(capture, stack, stride.top, step, end);
        if (step == end || !is_usual_step(stride.top, step))
            break;
        if (is_in_scope(capture, thread))
            note_branch(capture, stack, step, step->flags & BRANCH_RETURN);
        follow_usual_step(&stride, step, step);
    }
    return step;
}

/* Tracing starts and stops only at steps that are not usual. */
static void note_edges(struct capture *capture, const struct step *step)
{
    bool is_enabled_psb = step->kinds & STEP_PSB && step->from;

    if (!is_enabled_psb && !(step->kinds & STEP_BRANCH))
        return;
    if (!capture->has_begun)
        capture->run->began_enabled = is_enabled_psb;
    capture->has_begun = true;
    capture->run->ended_enabled = is_enabled_psb || (step->to && !(step->flags & BRANCH_TRACE_END));
}

NEVER_INLINE void take_any_step(struct capture *capture, struct call_stack *stack,
                                const struct step *step)
{
    note_edges(capture, step);
    if (step->kinds & ~(uint32_t)PLAIN_KINDS)
        note_event(capture, stack, step);
    if (step->kinds & STEP_BRANCH && step->from &&
        !(step->flags & (BRANCH_ASYNC | BRANCH_TRACE_BEGIN)) && is_in_scope(capture, stack->data))
        note_branch(capture, stack, step,
                    step->flags & BRANCH_RETURN && stack->frames.count &&
                        step->to == top_frame(stack)->return_address);
    capture->interrupting = step->flags & BRANCH_ASYNC;
    call_model_follow(capture->model, stack, step, 1);
    capture->interrupting = false;
}

static bool consume(void *self, const struct sample_context *context, const struct step *steps,
                    size_t count)
{
    struct capture *capture = self;
    struct call_stack *stack = call_model_stack(capture->model, context);
    const struct step *end = steps + count;

    follow_thread(capture, stack);
    for (const struct step *step = steps; step < end; step++) {
        if (stack->frames.count)
            step = take_usual_steps(capture, stack, step, end);
        if (step == end)
            break;
        take_any_step(capture, stack, step);
    }
    return !capture->run->spool.failed;
}

struct capture *capture_new(struct traced_run *run, struct code_map code, struct failure *failure)
{
    struct capture *capture = NEW(struct capture);
    struct call_observer observer = {.self = capture,
                                     .enter = observe_enter,
                                     .leave = observe_leave,
                                     .gap = note_model_gap,
                                     .ignores_time = true};

    capture->run = capture->roster.run = run;
    capture->moves = move_cache_for(&capture->atlas);
    capture->model = call_model_new(code, NULL, observer);
    if (atlas_init(&capture->atlas, run, code, failure))
        return capture;
    capture_free(capture);
    return NULL;
}

void capture_free(struct capture *capture)
{
    if (!capture)
        return;
    VECTOR_EACH (thread, capture->threads)
        free(*thread);
    VECTOR_FREE(capture->threads);
    roster_free(&capture->roster);
    move_cache_free(&capture->moves);
    call_model_free(capture->model);
    atlas_free(&capture->atlas);
    free(capture);
}

struct step_sink capture_sink(struct capture *capture)
{
    return (struct step_sink){.self = capture, .consume = consume};
}

bool capture_finish(struct capture *capture, enum gap_cause flaw, struct failure *failure)
{
    struct traced_run *run = capture->run;

    call_model_finish(capture->model);
    roster_finish(&capture->roster, flaw);
    for (uint32_t token = TOKEN_FIRST_MOVE; token < capture->moves.counts.count; token++) {
        const struct run_place *target = run_move_of(run, token)->to;

        if (target->outside && *target->name)
            run_count_of(run, "", target->name)->calls += capture->moves.counts.items[token];
    }
    if (run->spool.failed)
        *failure = run->spool.failure;
    return !run->spool.failed;
}

const struct atlas *capture_atlas(const struct capture *capture)
{
    return &capture->atlas;
}
