#include "synth/diff/capture.h"

#include "decoder/image/machine.h"
#include "synth/diff/move_cache.h"
#include "synth/diff/roster.h"
#include "synth/profile/call_stack.h"

enum {
    PLAIN_KINDS = STEP_BRANCH | STEP_INSTRUCTION | STEP_EXACT_CYCLES,
    STACK_FLAGS = BRANCH_CALL | BRANCH_RETURN | BRANCH_ASYNC | BRANCH_TRACE_BEGIN |
                  BRANCH_TRACE_END | BRANCH_TX_ABORT,
};

/* What leaving a frame must undo. */
struct frame_note {
    struct run_count *count; /* NULL if its instructions are not counted */
    bool chosen, interrupts;
};

struct followed_thread {
    struct listed_thread listed;
    VECTOR(struct frame_note) notes; /* one for each frame */
    unsigned chosen_frames, interrupt_frames;
    uint64_t counted_instructions;
};

struct capture {
    struct traced_run *run;
    struct atlas atlas;
    struct call_model *model;
    VECTOR(struct followed_thread *) threads;
    struct roster roster;
    bool interrupting;       /* the model is following an asynchronous branch */
    struct move_cache moves; /* counts how often each move left its frame */
};

static inline bool is_in_scope(const struct capture *capture, const struct followed_thread *thread)
{
    return (thread->chosen_frames || !capture->run->scope.function) && !thread->interrupt_frames;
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
                                      const struct call_stack *stack)
{
    if (thread->notes.count && VECTOR_LAST(thread->notes).count)
        VECTOR_LAST(thread->notes).count->instructions +=
            stack->now.instructions - thread->counted_instructions;
    thread->counted_instructions = stack->now.instructions;
}

static void enter_frame(void *self, struct call_stack *stack, struct frame *frame,
                        enum enter_reason why)
{
    struct capture *capture = self;
    struct followed_thread *thread = stack->data;
    const struct charted_function *function = atlas_function(&capture->atlas, &stack->context->view,
                                                             frame->function, frame->region.start);
    struct frame_note note = {.chosen = function->is_chosen,
                              .interrupts =
                                  capture->interrupting && frame->kind == FRAME_INTERRUPT};

    count_instructions(thread, stack);
    thread->chosen_frames += note.chosen;
    thread->interrupt_frames += note.interrupts;
    if (function->count && is_in_scope(capture, thread)) {
        note.count = function->count;
        note.count->calls += why == ENTER_CALLED;
        put_token(capture, thread->listed.thread, TOKEN_PUSH);
    }
    VECTOR_PUSH(thread->notes, note);
}

static void leave_frame(void *self, struct call_stack *stack, struct frame *frame,
                        enum leave_reason why)
{
    struct followed_thread *thread = stack->data;
    struct frame_note note = VECTOR_LAST(thread->notes);

    (void)frame, (void)why;
    count_instructions(thread, stack);
    thread->notes.count--;
    thread->chosen_frames -= note.chosen;
    thread->interrupt_frames -= note.interrupts;
    if (note.count)
        put_token(self, thread->listed.thread, TOKEN_POP);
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

static void note_branch(struct capture *capture, const struct call_stack *stack,
                        const struct step *step)
{
    struct run_thread *thread = ((struct followed_thread *)stack->data)->listed.thread;
    /* The caller may be outside the function that the scope names, and must not matter. */
    bool returns_plainly = step->flags & BRANCH_RETURN && stack->frames.count &&
                           step->to == VECTOR_LAST(stack->frames).return_address;
    const struct cached_move *move = move_cache_find(&capture->moves, &stack->context->view, step,
                                                     returns_plainly ? 0 : step->to);

    if (move->token == NO_MOVE)
        return;
    capture->moves.counts.items[move->token]++;
    if (keeps_flow(capture, thread))
        run_put_move(capture->run, thread, move->token, move->identity);
}

static struct followed_thread *follow_thread(struct capture *capture, struct call_stack *stack)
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
    return thread;
}

static inline bool is_inner_jump(const struct step *step, const struct code_region *region)
{
    uint64_t from = step->from - region->start, to = step->to - region->start;
    uint32_t oddities = ((step->kinds ^ STEP_BRANCH) & ~(uint32_t)(PLAIN_KINDS ^ STEP_BRANCH)) |
                        (step->flags & STACK_FLAGS);

    return !oddities && (from > to ? from : to) < region->size;
}

/*
 * Takes the jumps that stay in the current frame, and returns the first other step. All that
 * the model would do with them is count their instructions.
 */
static const struct step *take_inner_jumps(struct capture *capture, struct call_stack *stack,
                                           const struct step *step, const struct step *end)
{
    const struct followed_thread *followed = stack->data;
    struct run_thread *thread = followed->listed.thread;
    const struct code_region region = VECTOR_LAST(stack->frames).region;
    const struct view *view = &stack->context->view;
    bool is_kept = VECTOR_LAST(followed->notes).count && keeps_flow(capture, thread);
    uint64_t instructions = 0;

    for (; step < end && is_inner_jump(step, &region); step++) {
        const struct cached_move *move =
            is_kept ? move_cache_find(&capture->moves, view, step, step->to) : NULL;

        if (move && move->token != NO_MOVE)
            run_put_move(capture->run, thread, move->token, move->identity);
        instructions += step->instructions;
    }
    stack->now.instructions += instructions;
    return step;
}

static bool consume(void *self, const struct sample_context *context, const struct step *steps,
                    size_t count)
{
    struct capture *capture = self;
    struct call_stack *stack = call_model_stack(capture->model, context);
    const struct followed_thread *thread = follow_thread(capture, stack);
    const struct step *end = steps + count;

    for (const struct step *step = steps; step < end; step++) {
        if (stack->frames.count)
            step = take_inner_jumps(capture, stack, step, end);
        if (step == end)
            break;
        if (step->kinds & ~(uint32_t)PLAIN_KINDS)
            note_event(capture, stack, step);
        if (step->kinds & STEP_BRANCH && step->from &&
            !(step->flags & (BRANCH_ASYNC | BRANCH_TRACE_BEGIN)) && is_in_scope(capture, thread))
            note_branch(capture, stack, step);
        capture->interrupting = step->flags & BRANCH_ASYNC;
        call_model_follow(capture->model, stack, step, 1);
    }
    return !capture->run->spool.failed;
}

struct capture *capture_new(struct traced_run *run, struct code_map code, struct failure *failure)
{
    struct capture *capture = NEW(struct capture);
    struct call_observer observer = {
        .self = capture, .enter = enter_frame, .leave = leave_frame, .gap = note_model_gap};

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
    VECTOR_EACH (thread, capture->threads) {
        VECTOR_FREE((*thread)->notes);
        free(*thread);
    }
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
