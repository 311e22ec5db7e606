/*
 * A dlfilter that works as magic-trace's does: it drops the branches that stay inside one symbol.
 */
#include "output/dlfilter/interface.h"

#include <string.h>

struct filter_callbacks perf_dlfilter_fns;

filter_event_function filter_event_early;

int filter_event_early(void *data, const struct filter_sample *sample, void *host)
{
    (void)data;
    if (!sample->ip || !sample->addr || !sample->addr_has_symbol)
        return 0;

    const struct filter_location *from = perf_dlfilter_fns.resolve_ip(host);
    const struct filter_location *to = perf_dlfilter_fns.resolve_addr(host);

    /* Without symbols, only a branch to another file is known to leave its function. */
    if (!from || !to || !from->file || !to->file)
        return 0;
    if (!from->symbol && !to->symbol)
        return strcmp(from->file, to->file) == 0;
    return from->symbol && to->symbol && strcmp(from->symbol, to->symbol) == 0;
}
