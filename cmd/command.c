#include "cmd/command.h"

#include <stdio.h>

int report_failure(const struct failure *failure)
{
    fprintf(stderr, "pttool: %s\n", failure->message);
    return STATUS_TROUBLE;
}
