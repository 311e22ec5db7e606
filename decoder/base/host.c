#include "decoder/base/host.h"

static struct host default_host;
static _Thread_local struct host *current = &default_host;

struct host *host_enter(struct host *host)
{
    struct host *previous = current;

    current = host;
    return previous;
}

struct host *current_host(void)
{
    return current;
}
