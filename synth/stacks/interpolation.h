/*
 * Inside the call-stack model: time between readings of the clock. A trace has a TSC, MTC or CYC
 * packet only now and then. What passes from one such reading to the next is shared equally among
 * the instructions that ran in between, so a step is followed only once the next reading is known.
 */
#pragma once

#include "synth/stacks/frames.h"

void follow_with_time(struct call_model *model, struct call_stack *stack, const struct step *step,
                      const struct step *end);
/* For when no reading will come. The steps since the last one take no time. */
void flush_untimed_steps(struct call_model *model, struct call_stack *stack);
void untimed_steps_free(struct untimed_steps *untimed);
