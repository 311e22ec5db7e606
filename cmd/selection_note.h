/* Tells the user of a -c, --dsos or -S that kept nothing, which is most likely mistyped. */
#pragma once

#include "cmd/source.h"

/* After the session has run. Prints at most one line on stderr. `selection` may be NULL. */
void note_unmet_selection(const struct source *source, const struct selection *selection);
