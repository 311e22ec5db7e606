/* Drops the branches that stay inside one function, as timeline tools do. */
#include "tests/dlfilter/filter.h"

#include <string.h>

union filter_table perf_dlfilter_fns;

int filter_event_early(void *data, const struct filter_sample *sample, void *host)
{
    const struct filter_location *from = perf_dlfilter_fns.host.resolve_ip(host);
    const struct filter_location *to = perf_dlfilter_fns.host.resolve_addr(host);

    (void)data, (void)sample;
    return from && to && from->symbol && to->symbol && !strcmp(from->symbol, to->symbol);
}
