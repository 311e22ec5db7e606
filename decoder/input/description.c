#include "decoder/input/description.h"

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

static const char *add_event(struct description *description, const struct described_event *added)
{
    struct event *event;

    description->id_count += word_count(added->ids);
    if (description->recorded.count == EVENT_LIMIT)
        return "there are more events than the limit of 16384";
    if (description->id_count > EVENT_ID_LIMIT)
        return "there are more event ids than the limit of 1048576";
    event = event_list_add(&description->events, &added->attr, NULL);
    event->config3 = added->config3;
    for (size_t index = 0; index < word_count(added->ids); index++)
        event_list_add_id(&description->events, event, word_at(added->ids, index));
    VECTOR_PUSH(description->recorded, event);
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
    struct description *description = self;

    if (index < description->recorded.count && !description->recorded.items[index]->named)
        event_list_rename(&description->events, description->recorded.items[index],
                          described->name);
}

static bool add_feature(struct description *description, uint64_t feature, struct bytes section)
{
    if (feature == 0 || feature >= FEATURE_COUNT)
        return true;
    if (feature == FEATURE_EVENT_DESCRIPTIONS)
        each_described_event(section, name_event, description);
    return features_parse(&description->features, (enum feature)feature, section);
}

static bool get_section(struct byte_source *source, struct file_section section,
                        struct bytes *bytes)
{
    *bytes = byte_source_wait(source, section.offset, section.size);
    return bytes->size == section.size;
}

static const char *read_events(struct description *description, struct byte_source *source,
                               const struct file_header *header)
{
    struct codec entries = {0};
    const char *fault = NULL;

    if (header->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct file_section))
        return "the size of an event's attributes is too small";
    if (!get_section(source, header->attrs, &entries.input))
        return "the events lie past the end of the file";
    while (!fault && entries.input.size >= header->attr_size) {
        struct codec entry = codec_reader(codec_take(&entries, header->attr_size));
        struct described_event event;
        struct file_section ids;
        bool whole = take_attr(&entry, &event);

        CODEC_FIELD(&entry, ids);
        if (!whole || entry.overrun)
            return "an event's attributes have a wrong size";
        if (!get_section(source, ids, &event.ids))
            return "an event's ids lie past the end of the file";
        fault = add_event(description, &event);
    }
    return fault ? fault : description->recorded.count ? NULL : "it describes no event";
}

static void read_features(struct description *description, struct byte_source *source,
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
            description->cut_short = true;
        else if (section.size > DESCRIPTION_SIZE_LIMIT)
            warn_user("%s: feature %u of the header passes the limit of 32 MiB, and is left out",
                      source->name, feature);
        else
            whole &= add_feature(description, feature, section);
        entry += sizeof(place);
    }
    if (!whole || description->cut_short)
        warn_user("%s: the header's features are cut short or damaged; names and build-ids may be "
                  "missing",
                  source->name);
    tracepoints_describe(&description->events,
                         description->features.sections[FEATURE_TRACING_DATA]);
}

bool description_read_file(struct description *description, struct byte_source *source,
                           const struct file_header *header, struct failure *failure)
{
    const char *fault = read_events(description, source, header);

    if (fault)
        return fail(failure, "%s: broken header: %s", source->name, fault);
    read_features(description, source, header);
    if (description->features.sections[FEATURE_STAT].data) /* counts, with no samples */
        return true;
    for (size_t index = 1; index < description->recorded.count; index++)
        if (!ids_line_up(&description->recorded.items[0]->attr,
                         &description->recorded.items[index]->attr))
            return fail(failure, "%s: broken header: the events' records cannot be told apart",
                        source->name);
    return true;
}

static struct event *event_with_id(const struct description *description, uint64_t id)
{
    const struct event_id *entry;

    if (!description->recorded.count)
        return NULL;
    if (description->recorded.count == 1 || !id) /* what perf makes up itself has id 0 */
        return description->recorded.items[0];
    entry = event_list_find_id(&description->events, id);
    return entry ? description->events.events.items[entry->event->index] : NULL;
}

const struct event *description_event_of(const struct description *description, struct bytes raw)
{
    const struct event *first = event_with_id(description, 0);

    return first ? event_with_id(description, record_event_id(raw, &first->attr)) : NULL;
}

static void update_event(struct description *description, struct codec *body)
{
    uint64_t kind = codec_take_number(body, 8);
    struct event *event = event_with_id(description, codec_take_number(body, 8));
    const char *name;

    if (kind != EVENT_UPDATE_NAME || !event)
        return;
    codec_string(body, &name);
    event_list_rename(&description->events, event, name);
}

static void index_ids(struct description *description, struct codec *body)
{
    struct bytes entries = {0}, guests = {0};
    size_t count;

    codec_counted(body, &entries, ID_INDEX_ENTRY_SIZE);
    count = entries.size / ID_INDEX_ENTRY_SIZE;
    if (body->input.size >= count * ID_INDEX_GUEST_SIZE)
        guests = body->input;
    for (size_t index = 0; index < count; index++) {
        struct event_id *id = event_list_find_id(&description->events, word_at(entries, 4 * index));

        if (!id)
            continue;
        id->index = (int32_t)word_at(entries, 4 * index + 1);
        id->cpu = (int32_t)word_at(entries, 4 * index + 2);
        id->tid = (int32_t)word_at(entries, 4 * index + 3);
        id->machine_pid = guests.size ? (int32_t)word_at(guests, 2 * index) : 0;
        id->vcpu = id->machine_pid ? (int32_t)word_at(guests, 2 * index + 1) : -1;
    }
}

static struct bytes keep(struct description *description, struct bytes bytes)
{
    return (struct bytes){arena_copy(&description->copies, bytes.data, bytes.size), bytes.size};
}

bool record_is_description(uint32_t type)
{
    return type == RECORD_ATTR || type == RECORD_EVENT_UPDATE || type == RECORD_FEATURE ||
           type == RECORD_ID_INDEX || type == RECORD_BUILD_ID || type == RECORD_TRACING_DATA;
}

const char *description_apply(struct description *description, const struct record *record)
{
    struct codec body = codec_reader(record->raw);
    struct features *features = &description->features;
    struct described_event event;
    uint64_t feature;

    codec_take(&body, RECORD_HEADER_SIZE);
    if (record->type != RECORD_ID_INDEX)
        description->record_bytes += record->raw.size;
    if (record->type == RECORD_TRACING_DATA)
        description->record_bytes += record->tracing_data.size;
    if (description->record_bytes > DESCRIPTION_SIZE_LIMIT)
        return "events, features and build-ids pass the limit of 32 MiB";
    switch (record->type) {
    case RECORD_ATTR:
        if (!take_attr(&body, &event))
            return "its attributes have a wrong size";
        event.ids = body.input;
        return add_event(description, &event);
    case RECORD_EVENT_UPDATE:
        update_event(description, &body);
        break;
    case RECORD_ID_INDEX:
        index_ids(description, &body);
        break;
    case RECORD_FEATURE:
        feature = codec_take_number(&body, 8);
        body.overrun |= !add_feature(description, feature, keep(description, body.input));
        break;
    case RECORD_BUILD_ID:
        VECTOR_PUSH(features->build_ids, record->build_id);
        VECTOR_LAST(features->build_ids).path =
            arena_copy_string(&description->copies, record->build_id.path);
        break;
    default:
        if (features->sections[FEATURE_TRACING_DATA].size)
            break;
        features->sections[FEATURE_TRACING_DATA] = keep(description, record->tracing_data);
        tracepoints_describe(&description->events, record->tracing_data);
        break;
    }
    return body.overrun ? "it is too short for its fields" : NULL;
}

void description_free(struct description *description)
{
    event_list_free(&description->events);
    VECTOR_FREE(description->recorded);
    features_free(&description->features);
    arena_free(&description->copies);
}
