#include "tests/support/scarcity.h"

#include "tests/support/workspace.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

static void keep_warning(void *self, const char *message)
{
    struct scarcity *scarcity = self;
    size_t used = strlen(scarcity->said);

    snprintf(scarcity->said + used, sizeof(scarcity->said) - used, "%s\n", message);
}

void scarcity_begin(struct scarcity *scarcity, int resource, rlim_t cap)
{
    *scarcity = (struct scarcity){.resource = resource,
                                  .host = {.on_warning = keep_warning, .self = scarcity}};
    signal(SIGXFSZ, SIG_IGN); /* so that a write fails, as on a full disk */
    if (getrlimit(resource, &scarcity->before) != 0 ||
        setrlimit(resource, &(struct rlimit){cap, scarcity->before.rlim_max}) != 0)
        give_up("cannot cap resource %d", resource);
    scarcity->previous_host = host_enter(&scarcity->host);
}

void scarcity_end(struct scarcity *scarcity)
{
    host_enter(scarcity->previous_host);
    setrlimit(scarcity->resource, &scarcity->before);
}
