/* A nameless file under $TMPDIR, which goes away when it is closed. */
#pragma once

#include "decoder/base/failure.h"

#include <stdio.h>

/* Open for reading and writing. */
FILE *temporary_file(struct failure *failure);
