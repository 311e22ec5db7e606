/* The recent answers of pttool_look_up(), and the numbers that it has given to symbols. */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/host.h"
#include "decoder/base/table.h"
#include "synth/pttool.h"
#include "synth/sink/sample.h"

struct cached_location {
    const struct pttool_context *context;
    uint64_t address;
    struct pttool_location location;
};

/* A zeroed one is empty. */
struct lookup_cache {
    struct cached_location *slots; /* each answer has one slot, by its hash */
    struct table symbol_ids;       /* from a symbol's address to a size_t */
    size_t symbol_count;
    struct arena memory;
};

/* A public context is one of the session's, under a name that hides its fields. */
static inline const struct pttool_context *public_context(const struct sample_context *context)
{
    return (const struct pttool_context *)context;
}

/* These do the work of pttool_look_up() and pttool_source_line(), under the handle's host. */
const struct pttool_location *lookup_address(struct lookup_cache *cache, struct host *host,
                                             const struct pttool_context *context,
                                             uint64_t address);
const char *lookup_source_line(struct host *host, const struct pttool_context *context,
                               uint64_t address, uint32_t *line);
void lookup_cache_free(struct lookup_cache *cache);
