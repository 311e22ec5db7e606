#include "synth/pttool.h"

const char *pttool_version(void)
{
    return PTTOOL_VERSION;
}
