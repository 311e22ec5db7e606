#include "decoder/input/metadata.h"

#include "decoder/perf_data/tracepoints.h"

#define CONFIG3_OFFSET 128
#define ID_INDEX_ENTRY_SIZE 32
#define ID_INDEX_GUEST_SIZE 16

/* Attributes grow with the kernel: those that we do not know are dropped. */
static void read_attr(struct described_event *event, struct bytes attr)
{
    memset(&event->attr, 0, sizeof(event->attr));
    if (attr.size)
        memcpy(&event->attr, attr.data,
               attr.size < sizeof(event->attr) ? attr.size : sizeof(event->attr));
    event->config3 = attr.size >= CONFIG3_OFFSET + 8 ? load_u64(attr.data + CONFIG3_OFFSET) : 0;
}

/* Takes attributes that state their own size. */
static bool take_attr(struct codec *codec, struct described_event *event)
{
    size_t size = codec->input.size >= PERF_ATTR_SIZE_VER0 ? load_u32(codec->input.data + 4) : 0;

    read_attr(event, codec_take(codec, size ? size : PERF_ATTR_SIZE_VER0));
    return !codec->overrun && (!size || size >= PERF_ATTR_SIZE_VER0);
}

static const char *add_event(struct metadata *metadata, const struct described_event *added)
{
    struct event *event;

    metadata->id_count += word_count(added->ids);
    if (metadata->recorded.count == EVENT_LIMIT)
        return "there are more events than the limit of 16384";
    if (metadata->id_count > EVENT_ID_LIMIT)
        return "there are more event ids than the limit of 1048576";
    event = event_list_add(&metadata->events, &added->attr, NULL);
    event->config3 = added->config3;
    for (size_t index = 0; index < word_count(added->ids); index++)
        event_list_add_id(&metadata->events, event, word_at(added->ids, index));
    VECTOR_PUSH(metadata->recorded, event);
    return NULL;
}

void each_described_event(struct bytes section,
                          void (*visit)(void *self, size_t index, const struct described_event *),
                          void *self)
{
    struct codec codec = codec_reader(section);
    uint64_t count = codec_take_number(&codec, 4), attr_size = codec_take_number(&codec, 4);

    for (size_t index = 0; index < count; index++) {
        struct described_event event;
        uint64_t id_count;

        read_attr(&event, codec_take(&codec, attr_size));
        id_count = codec_take_number(&codec, 4);
        codec_sized_string(&codec, &event.name);
        codec_items(&codec, &event.ids, id_count, 8);
        if (codec.overrun)
            return;
        visit(self, index, &event);
    }
}

static void name_event(void *self, size_t index, const struct described_event *described)
{
    struct metadata *metadata = self;

    if (index < metadata->recorded.count && !metadata->recorded.items[index]->named)
        event_list_rename(&metadata->events, metadata->recorded.items[index], described->name);
}

static bool add_feature(struct metadata *metadata, uint64_t feature, struct bytes section)
{
    if (feature == 0 || feature >= FEATURE_COUNT)
        return true;
    if (feature == FEATURE_EVENT_DESCRIPTIONS)
        each_described_event(section, name_event, metadata);
    return features_parse(&metadata->features, (enum feature)feature, section);
}

static bool get_section(struct byte_source *source, struct file_section section,
                        struct bytes *bytes)
{
    *bytes = byte_source_wait(source, section.offset, section.size);
    return bytes->size == section.size;
}

static const char *read_events(struct metadata *metadata, struct byte_source *source,
                               const struct file_header *header)
{
    struct codec entries = {0};
    const char *problem = NULL;

    if (header->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct file_section))
        return "the size of an event's attributes is too small";
    if (!get_section(source, header->attrs, &entries.input))
        return "the events lie past the end of the file";
    while (!problem && entries.input.size >= header->attr_size) {
        struct codec entry = codec_reader(codec_take(&entries, header->attr_size));
        struct described_event event;
        struct file_section ids;
        bool whole = take_attr(&entry, &event);

        CODEC_FIELD(&entry, ids);
        if (!whole || entry.overrun)
            return "an event's attributes have a wrong size";
        if (!get_section(source, ids, &event.ids))
            return "an event's ids lie past the end of the file";
        problem = add_event(metadata, &event);
    }
    return problem ? problem : metadata->recorded.count ? NULL : "it describes no event";
}

static void read_features(struct metadata *metadata, struct byte_source *source,
                          const struct file_header *header)
{
    uint64_t entry = header->data.offset + header->data.size;
    bool whole = true;

    for (unsigned feature = 0; feature < 64; feature++) {
        struct file_section place;
        struct bytes section;

        if (!(header->features[0] >> feature & 1))
            continue;
        if (!byte_source_peek(source, entry, &place, sizeof(place)) ||
            !get_section(source, place, &section))
            metadata->cut_short = true;
        else if (section.size > METADATA_SIZE_LIMIT)
            warn_user("%s: feature %u of the header passes the limit of 32 MiB, and is left out",
                      source->name, feature);
        else
            whole &= add_feature(metadata, feature, section);
        entry += sizeof(place);
    }
    if (!whole || metadata->cut_short)
        warn_user("%s: the header's features are cut short or damaged; names and build-ids may be "
                  "missing",
                  source->name);
    tracepoints_describe(&metadata->events, metadata->features.sections[FEATURE_TRACING_DATA]);
}

bool metadata_read_file(struct metadata *metadata, struct byte_source *source,
                        const struct file_header *header, struct failure *failure)
{
    const char *problem = read_events(metadata, source, header);

    if (problem)
        return fail(failure, "%s: broken header: %s", source->name, problem);
    read_features(metadata, source, header);
    if (metadata->features.sections[FEATURE_STAT].data) /* counts, with no samples */
        return true;
    for (size_t index = 1; index < metadata->recorded.count; index++)
        if (!ids_line_up(&metadata->recorded.items[0]->attr,
                         &metadata->recorded.items[index]->attr))
            return fail(failure, "%s: broken header: the events' records cannot be told apart",
                        source->name);
    return true;
}

static struct event *event_with_id(const struct metadata *metadata, uint64_t id)
{
    const struct event_id *entry;

    if (!metadata->recorded.count)
        return NULL;
    if (metadata->recorded.count == 1 || !id) /* what perf makes up itself has id 0 */
        return metadata->recorded.items[0];
    entry = event_list_find_id(&metadata->events, id);
    return entry ? metadata->events.events.items[entry->event->index] : NULL;
}

const struct event *metadata_event_of(const struct metadata *metadata, struct bytes raw)
{
    const struct event *first = event_with_id(metadata, 0);

    return first ? event_with_id(metadata, record_event_id(raw, &first->attr)) : NULL;
}

static void update_event(struct metadata *metadata, struct codec *body)
{
    uint64_t kind = codec_take_number(body, 8);
    struct event *event = event_with_id(metadata, codec_take_number(body, 8));
    const char *name;

    if (kind != EVENT_UPDATE_NAME || !event)
        return;
    codec_string(body, &name);
    event_list_rename(&metadata->events, event, name);
}

static void index_ids(struct metadata *metadata, struct codec *body)
{
    struct bytes entries = {0}, guests = {0};
    size_t count;

    codec_counted(body, &entries, ID_INDEX_ENTRY_SIZE);
    count = entries.size / ID_INDEX_ENTRY_SIZE;
    if (body->input.size >= count * ID_INDEX_GUEST_SIZE)
        guests = body->input;
    for (size_t index = 0; index < count; index++) {
        struct event_id *id = event_list_find_id(&metadata->events, word_at(entries, 4 * index));

        if (!id)
            continue;
        id->index = (int32_t)word_at(entries, 4 * index + 1);
        id->cpu = (int32_t)word_at(entries, 4 * index + 2);
        id->tid = (int32_t)word_at(entries, 4 * index + 3);
        id->machine_pid = guests.size ? (int32_t)word_at(guests, 2 * index) : 0;
        id->vcpu = id->machine_pid ? (int32_t)word_at(guests, 2 * index + 1) : -1;
    }
}

static struct bytes keep(struct metadata *metadata, struct bytes bytes)
{
    return (struct bytes){arena_copy(&metadata->copies, bytes.data, bytes.size), bytes.size};
}

bool record_is_metadata(uint32_t type)
{
    return type == RECORD_ATTR || type == RECORD_EVENT_UPDATE || type == RECORD_FEATURE ||
           type == RECORD_ID_INDEX || type == RECORD_BUILD_ID || type == RECORD_TRACING_DATA;
}

const char *metadata_apply(struct metadata *metadata, const struct record *record)
{
    struct codec body = codec_reader(record->raw);
    struct features *features = &metadata->features;
    struct described_event event;
    uint64_t feature;

    codec_take(&body, RECORD_HEADER_SIZE);
    if (record->type != RECORD_ID_INDEX)
        metadata->record_bytes += record->raw.size;
    if (record->type == RECORD_TRACING_DATA)
        metadata->record_bytes += record->tracing_data.size;
    if (metadata->record_bytes > METADATA_SIZE_LIMIT)
        return "events, features and build-ids pass the limit of 32 MiB";
    switch (record->type) {
    case RECORD_ATTR:
        if (!take_attr(&body, &event))
            return "its attributes have a wrong size";
        event.ids = body.input;
        return add_event(metadata, &event);
    case RECORD_EVENT_UPDATE:
        update_event(metadata, &body);
        break;
    case RECORD_ID_INDEX:
        index_ids(metadata, &body);
        break;
    case RECORD_FEATURE:
        feature = codec_take_number(&body, 8);
        body.overrun |= !add_feature(metadata, feature, keep(metadata, body.input));
        break;
    case RECORD_BUILD_ID:
        VECTOR_PUSH(features->build_ids, record->build_id);
        VECTOR_LAST(features->build_ids).path =
            arena_copy_string(&metadata->copies, record->build_id.path);
        break;
    default:
        if (features->sections[FEATURE_TRACING_DATA].size)
            break;
        features->sections[FEATURE_TRACING_DATA] = keep(metadata, record->tracing_data);
        tracepoints_describe(&metadata->events, record->tracing_data);
        break;
    }
    return body.overrun ? "it is too short for its fields" : NULL;
}

void metadata_free(struct metadata *metadata)
{
    event_list_free(&metadata->events);
    VECTOR_FREE(metadata->recorded);
    features_free(&metadata->features);
    arena_free(&metadata->copies);
}
