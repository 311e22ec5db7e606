/* Transaction samples (x): TSX begin, commit and abort, told apart by their flags. */
#include "synth/samples/samples.h"

static void synthesize(const struct synth_input *input)
{
    if (!skip_sample(input->synthesizer))
        add_sample(input, SAMPLE_TRANSACTION);
}

const struct sample_type transaction_samples = {
    .name = "transaction",
    .steps = STEP_TRANSACTION,
    .synthesize = synthesize,
    .config = PERF_COUNT_HW_INSTRUCTIONS,
    .alias = "transactions",
};
