/* `pttool dump`, which `script -D` runs too. */
#pragma once

#include "cmd/cli/client.h"

/* Opens the client's input, and prints every record and packet. Returns the exit status. */
int dump_everything(struct client *client);
