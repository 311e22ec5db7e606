#include "synth/library/lookup.h"

#include "decoder/dwarf/srcline.h"
#include "decoder/process/location.h"

enum {
    SLOT_BITS = 13
};

static const struct view *view_of(const struct pttool_context *context)
{
    return &((const struct sample_context *)context)->view;
}

static uint8_t cpumode_of(const struct view *view, uint64_t address)
{
    return view_is_kernel_address(view, address) ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

static size_t id_of_symbol(struct lookup_cache *cache, const struct symbol *symbol)
{
    size_t *id = table_get(&cache->symbol_ids, (uintptr_t)symbol, 0);

    if (!id) {
        id = ARENA_NEW(&cache->memory, size_t);
        *id = ++cache->symbol_count;
        table_put(&cache->symbol_ids, (uintptr_t)symbol, 0, id);
    }
    return *id;
}

static struct cached_location *slot_for(const struct lookup_cache *cache,
                                        const struct pttool_context *context, uint64_t address)
{
    return &cache->slots[(address + (uintptr_t)context) * UINT64_C(0x9e3779b97f4a7c15) >>
                         (64 - SLOT_BITS)];
}

/* Apart from its caller, which then needs no stack frame for an answer that is cached. */
__attribute__((noinline)) static const struct pttool_location *
fill_slot(struct lookup_cache *cache, struct host *host, const struct pttool_context *context,
          uint64_t address)
{
    if (!cache->slots)
        cache->slots = allocate(1 << SLOT_BITS, sizeof(*cache->slots));

    struct host *caller = host_enter(host);
    const struct view *view = view_of(context);
    struct location found = view_resolve(view, cpumode_of(view, address), address);
    struct cached_location *slot = slot_for(cache, context, address);

    *slot = (struct cached_location){
        context, address, {.file = found.file_name, .file_offset = found.map ? found.offset : 0}};
    if (found.symbol) {
        slot->location.symbol = symbol_name(found.symbol);
        slot->location.symbol_offset = found.symbol_offset;
        slot->location.symbol_id = id_of_symbol(cache, found.symbol);
    }
    host_enter(caller);
    return &slot->location;
}

const struct pttool_location *lookup_address(struct lookup_cache *cache, struct host *host,
                                             const struct pttool_context *context, uint64_t address)
{
    const struct cached_location *slot = cache->slots ? slot_for(cache, context, address) : NULL;

    if (slot && slot->address == address && slot->context == context)
        return &slot->location;
    return fill_slot(cache, host, context, address);
}

const char *lookup_source_line(struct host *host, const struct pttool_context *context,
                               uint64_t address, uint32_t *line)
{
    struct host *caller = host_enter(host);
    const struct view *view = view_of(context);
    const struct map *map = view_find(view, cpumode_of(view, address), address);
    struct srcline found =
        map ? map_srcline(map, address) : (struct srcline){.state = SRCLINE_ABSENT};

    host_enter(caller);
    *line = found.state == SRCLINE_FOUND ? found.line : 0;
    return found.state == SRCLINE_FOUND ? found.path : NULL;
}

void lookup_cache_free(struct lookup_cache *cache)
{
    free(cache->slots);
    table_free(&cache->symbol_ids);
    arena_free(&cache->memory);
}
