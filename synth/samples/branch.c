/* Branch samples (b, c and r), and the history that every branch adds to. */
#include "synth/samples/samples.h"

static void add_branch(const struct occasion *occasion)
{
    if (skip_sample(occasion->synthesizer))
        return;

    struct counts ipc = take_ipc(occasion, &occasion->stream->at_branch);

    if (add_bare_sample(occasion, SAMPLE_BRANCH))
        attach_ipc(occasion->synthesizer, ipc);
}

void synthesize_branch(const struct occasion *occasion)
{
    struct synthesizer *synthesizer = occasion->synthesizer;
    struct stream *stream = occasion->stream;
    const struct step *step = occasion->step;

    if (!(step->kinds & STEP_BRANCH))
        return;
    if (stream->history)
        history_note_branch(stream->history, &synthesizer->histories, step, stream->trace_number);
    if (synthesizer->branch_flags != UINT16_MAX && !(step->flags & synthesizer->branch_flags))
        return;
    if (!step->from || !step->to ||
        !(step->kinds & STEP_FROM_GUEST) == !(step->kinds & STEP_TO_GUEST)) {
        add_branch(occasion);
        return;
    }

    /* A sample belongs to one machine, so entering or leaving a guest makes two. */
    struct step half = *step;
    struct occasion halved = {synthesizer, stream, &half};

    half.to = 0;
    add_branch(&halved);
    half.from = 0;
    half.to = step->to;
    add_branch(&halved);
}

static bool is_plain_branch(const struct step *step)
{
    return (step->kinds & ~(uint32_t)STEP_EXACT_CYCLES) == STEP_BRANCH && step->instruction &&
           step->flags;
}

size_t synthesize_plain_branches(struct synthesizer *synthesizer, struct stream *stream,
                                 const struct step *steps, size_t count)
{
    /* Copies, which the stores below cannot change. */
    const struct synthesizer settings = *synthesizer;
    const struct stream fixed = {.context = stream->context, .history = stream->history};
    struct sample_output *output = synthesizer->output;
    struct sample *sample = output->batch->samples + output->batch->count;
    size_t room = output->batch->capacity - output->batch->count;
    const struct step *end = steps + (count < room ? count : room);
    const struct step *step = steps;
    uint64_t instructions = 0;

    if (synthesizer->setup->flow.cycles != CYCLES_OFF)
        return 0;
    for (; step < end && is_plain_branch(step); step++) {
        instructions += step->instructions;
        if (fixed.history)
            history_note_branch(fixed.history, &synthesizer->histories, step, stream->trace_number);
        if (!(step->flags & settings.branch_flags))
            continue;
        *sample = host_sample(&settings, &fixed, step);
        sample->event = settings.events[SAMPLE_BRANCH];
        sample->kind = SAMPLE_BRANCH;
        sample++;
    }
    stream->total.instructions += instructions;
    output->batch->count = (size_t)(sample - output->batch->samples);
    return (size_t)(step - steps);
}
