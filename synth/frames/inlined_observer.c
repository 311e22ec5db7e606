#include "synth/frames/inlined_observer.h"

#include "synth/stacks/frames.h"

static void observe_enter(void *self, struct call_stack *stack, struct frame *frame,
                          enum enter_reason why)
{
    struct inlined_observer *inlined = self;

    /* A return has shown the caller, so the inlined calls around that place were there all along.
     */
    if (why == ENTER_DISCOVERED)
        frame->site = inlined_call_at(&inlined->code, &stack->context->view, stack->next.start - 1);
    inlined->observer.enter(inlined->observer.self, stack, frame, why);
}

static void observe_leave(void *self, struct call_stack *stack, struct frame *frame,
                          enum leave_reason why)
{
    const struct call_observer *observer = &((struct inlined_observer *)self)->observer;

    observer->leave(observer->self, stack, frame, why);
}

static void observe_event(void *self, struct call_stack *stack, const struct step *step)
{
    const struct call_observer *observer = &((struct inlined_observer *)self)->observer;

    observer->event(observer->self, stack, step);
}

static void observe_gap(void *self, struct call_stack *stack, const struct trace_gap *gap)
{
    const struct call_observer *observer = &((struct inlined_observer *)self)->observer;

    observer->gap(observer->self, stack, gap);
}

static void observe_run(void *self, struct call_stack *stack, const struct code_run *ran,
                        struct cost cost)
{
    struct inlined_observer *inlined = self;
    const struct call_observer *observer = &inlined->observer;
    struct frame *top = top_frame(stack);
    struct inlined_run *run =
        top->region.keeps_jumps ? find_inlined_run(&inlined->code, &stack->context->view, ran, top)
                                : NULL;

    if (run) {
        top->site = run->last;
        observer->run_inlined(observer->self, stack, run, ran->start, cost);
    } else if (observer->run) {
        observer->run(observer->self, stack, ran, cost);
    }
}

static const struct step *follow_fast(void *self, struct call_stack *stack, const struct step *step,
                                      const struct step *end)
{
    struct inlined_observer *inlined = self;

    return inlined->observer.follow_inlined(inlined->observer.self, &inlined->code, stack, step,
                                            end);
}

struct call_observer inlined_observer_of(struct inlined_observer *inlined)
{
    return (struct call_observer){
        .self = inlined,
        .enter = observe_enter,
        .leave = observe_leave,
        .event = inlined->observer.event ? observe_event : NULL,
        .gap = inlined->observer.gap ? observe_gap : NULL,
        .run = observe_run,
        .follow_fast = follow_fast,
        .ignores_time = inlined->observer.ignores_time,
    };
}
