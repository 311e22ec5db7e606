/* Which of the symbols at one address a programmer is most likely to have written. */
#pragma once

#include "decoder/process/location.h"

/* Whether `one` makes a better name than `other`. The order of a symbol table has no say. */
bool is_better_alias(const struct symbol *one, const struct symbol *other);
