/* Transaction samples (x): TSX begin, commit and abort, told apart by their flags. */
#include "synth/samples/samples.h"

void synthesize_transaction(const struct occasion *occasion)
{
    if (occasion->step->kinds & STEP_TRANSACTION && occasion->synthesizer->itrace->transactions &&
        !skip_sample(occasion->synthesizer))
        add_sample(occasion, SAMPLE_TRANSACTION);
}
