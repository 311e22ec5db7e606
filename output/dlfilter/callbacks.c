#include "output/dlfilter/host.h"

#include "decoder/base/hints.h"
#include "decoder/dwarf/srcline.h"
#include "output/sample/accessors.h"

enum lookup {
    LOOKUP_IP = 1,
    LOOKUP_TARGET,
    LOOKUP_SOURCE_LINE,
};

static struct location locate(struct filter_host *host, enum lookup lookup, uint64_t address)
{
    return text_cache_note(&host->locations,
                           (lookup == LOOKUP_TARGET ? view_resolve_target : view_resolve)(
                               host->view, host->shown.cpumode, address));
}

static struct filter_location describe(const struct filter_host *host, struct location place,
                                       uint64_t address)
{
    struct filter_location location = {
        .size = sizeof(location),
        .offset = place.offset,
        .file = place.map && host->setup.show_kernel_path ? place.map->dso->path : place.file_name,
        .is_kernel = view_is_kernel_address(host->view, address),
    };

    if (place.map) {
        const struct build_id *id = &dso_code_status(place.map->dso)->recorded_id;

        location.is_64_bit = dso_is_64_bit(place.map->dso);
        location.build_id = id->bytes;
        location.build_id_size = id->size;
    }
    if (place.symbol) {
        location.symbol = symbol_name(place.symbol);
        location.symbol_offset = (uint32_t)place.symbol_offset;
        location.symbol_start = place.symbol->start;
        location.symbol_end = place.symbol->end;
        location.binding = place.symbol->binding;
    }
    return location;
}

static void render(void *self, const struct text_key *key, struct text *text, uint32_t marks[3])
{
    struct location place = locate(self, (enum lookup)key->tag, key->address);

    (void)marks;
    if (key->tag == LOOKUP_SOURCE_LINE) {
        struct srcline source = {.state = SRCLINE_ABSENT};

        if (place.map)
            source = map_srcline(place.map, key->address);
        text_append(text, &source, sizeof(source));
    } else {
        struct filter_location location = describe(self, place, key->address);

        text_append(text, &location, sizeof(location));
    }
}

static inline const void *look_up(struct filter_host *host, enum lookup lookup, uint64_t address)
{
    struct text_key key = {.address = address, .extra = host->shown.cpumode, .tag = lookup};

    return text_cache_get(&host->locations, &host->scope, key, (struct text_renderer){render, host})
        ->text;
}

/* What a location of the ip tells of the sample itself. */
static inline struct filter_location *lend(const struct filter_host *host, enum lookup lookup,
                                           struct known_location *known)
{
    if (lookup == LOOKUP_IP) {
        known->location.comm = host->comm;
        known->location.unselected = host->unselected;
    }
    return &known->location;
}

NEVER_INLINE struct filter_location *learn_location(struct filter_host *host, enum lookup lookup,
                                                    uint64_t address, struct known_location *known)
{
    known->address = address;
    known->tag = host->scope.version | host->shown.cpumode;
    memcpy(&known->location, look_up(host, lookup, address), sizeof(known->location));
    return lend(host, lookup, known);
}

static inline struct filter_location *known_location(struct filter_host *host, enum lookup lookup,
                                                     uint64_t address)
{
    struct known_location *known =
        (lookup == LOOKUP_IP ? host->ips : host->targets) + known_location_slot(address);

    if (known->address == address && known->tag == (host->scope.version | host->shown.cpumode))
        return lend(host, lookup, known);
    return learn_location(host, lookup, address, known);
}

static const struct filter_location *resolve_ip(void *self)
{
    struct filter_host *host = self;

    if (!host->view)
        return NULL;

    return known_location(host, LOOKUP_IP, host->shown.ip);
}

static const struct filter_location *resolve_addr(void *self)
{
    struct filter_host *host = self;

    if (!host->view || !host->shown.addr_has_symbol)
        return NULL;
    return known_location(host, LOOKUP_TARGET, host->shown.addr);
}

static char **arguments(void *self, int *count)
{
    const struct filter_host *host = self;

    if (!count)
        return NULL;
    *count = (int)host->setup.argument_count;
    return host->setup.arguments;
}

static int32_t resolve_address(void *self, uint64_t address, struct filter_location *location)
{
    struct filter_host *host = self;

    if (!host->view || !location)
        return -1;

    /* The filter says how large its version of the struct is. */
    uint32_t size = location->size;

    memcpy(location, look_up(host, LOOKUP_TARGET, address),
           size < sizeof(*location) ? size : sizeof(*location));
    location->size = size;
    return 0;
}

static const uint8_t *instruction(void *self, uint32_t *length)
{
    struct filter_host *host = self;
    const struct sample sample = {.ip = host->shown.ip, .instruction = host->walked};

    if (!length)
        return NULL;
    host->instruction.length = 0;
    if (host->view && host->walked && host->walked->length)
        host->instruction = *host->walked;
    else if (host->view && can_fetch_instructions(host->setup.recording))
        host->instruction = sample_instruction(&sample, locate(host, LOOKUP_IP, sample.ip));
    *length = host->instruction.length;
    return *length ? host->instruction.bytes : NULL;
}

static const char *source_line(void *self, uint32_t *line)
{
    struct filter_host *host = self;
    struct srcline source;

    if (!host->view || !line)
        return NULL;
    memcpy(&source, look_up(host, LOOKUP_SOURCE_LINE, host->shown.ip), sizeof(source));
    *line = source.state == SRCLINE_FOUND ? source.line : 0;
    return source.state == SRCLINE_ABSENT ? NULL : source.path;
}

static const struct perf_event_attr *attr(void *self)
{
    const struct filter_host *host = self;

    return host->view ? &host->event->attr : NULL;
}

static int32_t object_code(void *self, uint64_t address, void *buffer, uint32_t size)
{
    struct filter_host *host = self;
    const struct map *map = host->view ? locate(host, LOOKUP_TARGET, address).map : NULL;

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

const struct filter_callbacks host_callbacks = {
    resolve_ip,  resolve_addr, arguments,   resolve_address,  instruction,
    source_line, attr,         object_code, release_location,
};
