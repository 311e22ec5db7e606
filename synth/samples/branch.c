/* Branch samples (b, c and r), and the thread stack that every branch adds to. */
#include "decoder/base/hints.h"
#include "synth/samples/samples.h"

const struct sample_type branch_samples = {.name = "branch",
                                           .config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS};

static void add_branch(const struct synth_input *input)
{
    if (skip_sample(input->synthesizer))
        return;

    struct counts ipc =
        take_ipc(input->synthesizer, input->step, input->stream->total, &input->stream->at_branch);
    struct sample *sample = add_bare_sample(input, SAMPLE_BRANCH);

    if (sample)
        attach_ipc(input->synthesizer, sample, ipc);
}

void synthesize_branch(const struct synth_input *input)
{
    struct synthesizer *synthesizer = input->synthesizer;
    struct stream *stream = input->stream;
    const struct step *step = input->step;

    if (!(step->kinds & STEP_BRANCH))
        return;
    if (stream->stack)
        thread_stack_note_branch(stream->stack, &synthesizer->stacks, step, stream->trace_number);
    if (synthesizer->branch_flags != UINT16_MAX && !(step->flags & synthesizer->branch_flags))
        return;
    if (!step->from || !step->to ||
        !(step->kinds & STEP_FROM_GUEST) == !(step->kinds & STEP_TO_GUEST)) {
        add_branch(input);
        return;
    }

    /* A sample belongs to one machine, so entering or leaving a guest makes two. */
    struct step half = *step;
    struct synth_input halved = {synthesizer, stream, &half};

    half.to = 0;
    add_branch(&halved);
    half.from = 0;
    half.to = step->to;
    add_branch(&halved);
}

static inline bool is_plain_branch(const struct step *step)
{
    return (step->kinds & ~(uint32_t)STEP_EXACT_CYCLES) == STEP_BRANCH && step->instruction &&
           step->flags;
}

/* Compiled once for each use, without the tests that it does not need. */
ALWAYS_INLINE size_t add_branch_samples(struct synthesizer *synthesizer, struct stream *stream,
                                        const struct step *steps, size_t count,
                                        struct thread_stack *stack, bool with_ipc)
{
    const struct sample_template common = host_template(synthesizer, stream, SAMPLE_BRANCH);
    struct batch *batch = batch_builder_room(synthesizer->builder);
    struct selector *selector = &synthesizer->builder->selector;
    struct sample *sample = batch->samples + batch->count;
    size_t room = batch_room(batch);
    const struct step *end = steps + (count < room ? count : room);
    const struct step *step = steps;
    uint16_t wanted = synthesizer->branch_flags;
    struct counts total = stream->total;
    bool keep_calls = stack && synthesizer->stacks.keep_calls;

    for (; step < end && is_plain_branch(step); step++) {
        __builtin_prefetch(step + STEPS_FETCHED_AHEAD);
        total.instructions += step->instructions;
        total.cycles += step->cycles;
        if (keep_calls)
            thread_stack_update_calls(stack, step);
        if (!(step->flags & wanted))
            continue;
        fill_sample(sample, &common, step, thread_stack_depth(stack));
        if (with_ipc && total.cycles != stream->at_branch.cycles)
            sample->ipc = take_ipc(synthesizer, step, total, &stream->at_branch);
        sample += selector_keeps(selector, sample);
    }
    stream->total = total;
    batch->count = (size_t)(sample - batch->samples);
    return (size_t)(step - steps);
}

/* For branches that are no samples, and only wanted as last branches. */
static size_t count_branches(struct stream *stream, const struct step *steps, size_t count)
{
    const struct step *step = steps;
    struct counts total = stream->total;

    for (; step < steps + count && is_plain_branch(step); step++) {
        __builtin_prefetch(step + 2 * STEPS_FETCHED_AHEAD);
        total.instructions += step->instructions;
        total.cycles += step->cycles;
    }
    stream->total = total;
    return (size_t)(step - steps);
}

size_t synthesize_plain_branches(struct synthesizer *synthesizer, struct stream *stream,
                                 const struct step *steps, size_t count)
{
    struct thread_stack *stack = stream->stack;

    if (!stack)
        return synthesizer->want_ipc
                   ? add_branch_samples(synthesizer, stream, steps, count, NULL, true)
                   : add_branch_samples(synthesizer, stream, steps, count, NULL, false);
    if (stack->trace_number != stream->trace_number)
        return 0;
    if (!synthesizer->branch_flags && !synthesizer->stacks.keep_calls)
        count = count_branches(stream, steps, count);
    else if (synthesizer->want_ipc)
        count = add_branch_samples(synthesizer, stream, steps, count, stack, true);
    else
        count = add_branch_samples(synthesizer, stream, steps, count, stack, false);
    if (stack->ring_size)
        thread_stack_add_last_branches(stack, &synthesizer->stacks, steps, count);
    return count;
}
