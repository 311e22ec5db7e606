/* Tells the user of a name or a number that selects nothing, which is most likely mistyped. */
#pragma once

#include "synth/library/handle.h"

/* All are for after the session has run, and print at most one line on stderr. */

/* For the lists of threads, files and functions. False if it has nothing to say. */
bool note_unmet_selection(const struct pttool *pt);
/* For --cpu and --time, if given, once the caller knows that no sample was selected. */
void note_empty_window(const struct pttool *pt);
/* For a list of functions that selected nothing, if no file has any of them. It may be NULL. */
void note_unknown_functions(const struct pttool *pt, const char *option, const char *list);
