/* A program's functions where perf has others: it leaves tables unread, and stops at labels. */
#pragma once

#include "decoder/dso/dsos.h"

/* Fills `all_symbols`, unless that would change nothing. Needs the lock, and perf's symbols. */
void read_more_symbols(struct dso *file);
