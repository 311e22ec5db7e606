#include "output/dlfilter/callbacks.h"

#include "decoder/base/hints.h"
#include "decoder/dwarf/srcline.h"
#include "output/sample/accessors.h"

enum lookup {
    LOOKUP_IP = 1,
    LOOKUP_TARGET,
    LOOKUP_SOURCE_LINE,
};

static struct location locate(struct filter_ctx *ctx, enum lookup lookup, uint64_t address)
{
    return text_cache_resolve(&ctx->locations, ctx->view, ctx->sample.cpumode, address,
                              lookup == LOOKUP_TARGET);
}

static struct filter_location describe(const struct filter_ctx *ctx, struct location found,
                                       uint64_t address)
{
    struct filter_location location = {
        .size = sizeof(location),
        .offset = found.offset,
        .file = found.map && ctx->setup.show_kernel_path ? found.map->dso->path : found.file_name,
        .is_kernel = view_is_kernel_address(ctx->view, address),
    };

    if (found.map) {
        const struct build_id *id = &dso_code_status(found.map->dso)->recorded_id;

        location.is_64_bit = dso_is_64_bit(found.map->dso);
        location.build_id = id->bytes;
        location.build_id_size = id->size;
    }
    if (found.symbol) {
        location.symbol = symbol_name(found.symbol);
        location.symbol_offset = (uint32_t)found.symbol_offset;
        location.symbol_start = found.symbol->start;
        location.symbol_end = found.symbol->end;
        location.binding = found.symbol->binding;
    }
    return location;
}

static void render(void *self, const struct text_key *key, struct text *text, uint32_t info[3])
{
    struct location found = locate(self, (enum lookup)key->tag, key->address);

    (void)info;
    if (key->tag == LOOKUP_SOURCE_LINE) {
        struct srcline source = {.state = SRCLINE_ABSENT};

        if (found.map)
            source = map_srcline(found.map, key->address);
        text_append(text, &source, sizeof(source));
    } else {
        struct filter_location location = describe(self, found, key->address);

        text_append(text, &location, sizeof(location));
    }
}

static inline const void *look_up(struct filter_ctx *ctx, enum lookup lookup, uint64_t address)
{
    struct text_key key = {.address = address, .extra = ctx->sample.cpumode, .tag = lookup};

    return text_cache_get(&ctx->locations, &ctx->space, key, (struct text_renderer){render, ctx})
        ->text;
}

/* The result of resolve_ip() also has two members that describe the sample. */
static inline struct filter_location *
add_sample_fields(const struct filter_ctx *ctx, enum lookup lookup, struct recent_location *recent)
{
    if (lookup == LOOKUP_IP) {
        recent->location.comm = ctx->comm;
        recent->location.unselected = ctx->unselected;
    }
    return &recent->location;
}

NEVER_INLINE struct filter_location *remember_location(struct filter_ctx *ctx, enum lookup lookup,
                                                       uint64_t address,
                                                       struct recent_location *recent)
{
    recent->address = address;
    recent->tag = ctx->space.version | ctx->sample.cpumode;
    memcpy(&recent->location, look_up(ctx, lookup, address), sizeof(recent->location));
    return add_sample_fields(ctx, lookup, recent);
}

static inline struct filter_location *find_location(struct filter_ctx *ctx, enum lookup lookup,
                                                    uint64_t address)
{
    struct recent_location *recent =
        (lookup == LOOKUP_IP ? ctx->ips : ctx->targets) + recent_location_slot(address);

    if (recent->address == address && recent->tag == (ctx->space.version | ctx->sample.cpumode))
        return add_sample_fields(ctx, lookup, recent);
    return remember_location(ctx, lookup, address, recent);
}

static const struct filter_location *resolve_ip(void *self)
{
    struct filter_ctx *ctx = self;

    if (!ctx->view)
        return NULL;

    return find_location(ctx, LOOKUP_IP, ctx->sample.ip);
}

static const struct filter_location *resolve_addr(void *self)
{
    struct filter_ctx *ctx = self;

    if (!ctx->view || !ctx->sample.addr_has_symbol)
        return NULL;
    return find_location(ctx, LOOKUP_TARGET, ctx->sample.addr);
}

static char **arguments(void *self, int *count)
{
    const struct filter_ctx *ctx = self;

    if (!count)
        return NULL;
    *count = (int)ctx->setup.argument_count;
    return ctx->setup.arguments;
}

static int32_t resolve_address(void *self, uint64_t address, struct filter_location *location)
{
    struct filter_ctx *ctx = self;

    if (!ctx->view || !location)
        return -1;

    /* The filter says how large its version of the struct is. */
    uint32_t size = location->size;

    memcpy(location, look_up(ctx, LOOKUP_TARGET, address),
           size < sizeof(*location) ? size : sizeof(*location));
    location->size = size;
    return 0;
}

static const uint8_t *instruction(void *self, uint32_t *length)
{
    struct filter_ctx *ctx = self;
    const struct sample sample = {.ip = ctx->sample.ip, .instruction = ctx->decoded};

    if (!length)
        return NULL;
    ctx->instruction.length = 0;
    if (ctx->view && ctx->decoded && ctx->decoded->length)
        ctx->instruction = *ctx->decoded;
    else if (ctx->view && can_fetch_instructions(ctx->setup.recording))
        ctx->instruction = sample_instruction(&sample, locate(ctx, LOOKUP_IP, sample.ip));
    *length = ctx->instruction.length;
    return *length ? ctx->instruction.bytes : NULL;
}

static const char *source_line(void *self, uint32_t *line)
{
    struct filter_ctx *ctx = self;
    struct srcline source;

    if (!ctx->view || !line)
        return NULL;
    memcpy(&source, look_up(ctx, LOOKUP_SOURCE_LINE, ctx->sample.ip), sizeof(source));
    *line = source.state == SRCLINE_FOUND ? source.line : 0;
    return source.state == SRCLINE_ABSENT ? NULL : source.path;
}

static const struct perf_event_attr *attr(void *self)
{
    const struct filter_ctx *ctx = self;

    return ctx->view ? &ctx->event->attr : NULL;
}

static int32_t object_code(void *self, uint64_t address, void *buffer, uint32_t size)
{
    struct filter_ctx *ctx = self;
    const struct map *map = ctx->view ? locate(ctx, LOOKUP_TARGET, address).map : NULL;

    if (!map)
        return -1;

    uint64_t left = map->end - address;
    size_t count = map_read(map, address, buffer, size < left ? size : left);

    return count || !size ? (int32_t)count : -1;
}

/* A location holds nothing that would have to be released. */
static void release_location(void *self, struct filter_location *location)
{
    (void)self;
    (void)location;
}

const struct filter_callbacks dlfilter_callbacks = {
    resolve_ip,  resolve_addr, arguments,   resolve_address,  instruction,
    source_line, attr,         object_code, release_location,
};
