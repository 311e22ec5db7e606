/*
 * Inside the call-stack model: shares the time and cycles of each interval (untimed_steps.h)
 * equally among its instructions, and then follows its steps.
 */
#pragma once

#include "synth/stacks/frames.h"

void follow_with_time(struct call_stack *stack, const struct step *step, const struct step *end);
/* For when no time update will come. The steps since the last one take no time. */
void flush_untimed_steps(struct call_stack *stack);
void untimed_steps_free(struct untimed_steps *untimed);
