#include "decoder/perf_data/tracepoints.h"

#include "decoder/perf_data/codec.h"

static const char magic[] = "\027\010Dtracing";

/* What follows `label` in the text, or "". */
static const char *after(const char *text, const char *label)
{
    const char *found = strstr(text, label);

    return found ? found + strlen(label) : "";
}

/*
 * `waiting` holds a tracepoint event under (id, 0), and the next with that id under (id, the
 * first's address).
 */
static void describe(struct event_list *events, struct table *waiting, const char *system,
                     struct bytes format)
{
    char *text = format_string("%.*s", (int)format.size, (const char *)format.data);
    const char *name = after(text, "name: ");
    uint64_t id = strtoull(after(text, "\nID: "), NULL, 10);
    uint32_t next_pid = (uint32_t)strtoul(after(after(text, " next_pid;"), "offset:"), NULL, 10);
    char *full_name = format_string("%.255s:%.255s", system, name);

    full_name[strcspn(full_name, "\n")] = 0;
    for (struct event *event = table_get(waiting, id, 0); event;
         event = table_get(waiting, id, (uintptr_t)event)) {
        event->trace_format = text;
        event->next_pid_offset = next_pid;
        if (!event->named)
            event_list_rename(events, event, full_name);
    }
    if (table_get(waiting, id, 0))
        VECTOR_PUSH(events->names, text);
    else
        free(text);
    table_remove(waiting, id, 0);
    free(full_name);
}

static void describe_system(struct event_list *events, struct table *waiting, const char *system,
                            struct codec *codec)
{
    for (uint64_t count = codec_take_number(codec, 4); count; count--) {
        struct bytes format = {0};

        codec_counted(codec, &format, 1);
        if (codec->overrun)
            return;
        describe(events, waiting, system, format);
    }
}

void tracepoints_describe(struct event_list *events, struct bytes tracing_data)
{
    struct codec codec = codec_reader(tracing_data);
    struct bytes skipped = codec_take(&codec, strlen(magic));
    struct table waiting = {0};
    const char *string;

    if (!skipped.size || memcmp(skipped.data, magic, skipped.size) != 0)
        return;
    VECTOR_EACH (event, events->events) {
        struct event *twin = table_get(&waiting, (*event)->attr.config, 0);

        if ((*event)->attr.type != PERF_TYPE_TRACEPOINT)
            continue;
        if (twin)
            table_put(&waiting, (*event)->attr.config, (uintptr_t)*event, twin);
        table_put(&waiting, (*event)->attr.config, 0, *event);
    }
    codec_string(&codec, &string); /* the version */
    codec_skip(&codec, 1);         /* the byte order */
    events->kernel_long_size = (uint8_t)codec_take_number(&codec, 1);
    codec_skip(&codec, 4);                       /* the size of a page */
    for (int header = 0; header < 2; header++) { /* of a page, then of an event */
        codec_string(&codec, &string);
        codec_counted(&codec, &skipped, 1);
    }
    describe_system(events, &waiting, "ftrace", &codec);
    for (uint64_t count = codec_take_number(&codec, 4); count && !codec.overrun; count--) {
        codec_string(&codec, &string);
        describe_system(events, &waiting, string, &codec);
    }
    table_free(&waiting);
    codec_skip(&codec, codec_take_number(&codec, 4)); /* kallsyms */

    struct bytes printk = codec_take(&codec, codec_take_number(&codec, 4));

    if (printk.size) {
        VECTOR_PUSH(events->names,
                    format_string("%.*s", (int)printk.size, (const char *)printk.data));
        events->printk_formats = VECTOR_LAST(events->names);
    }
}
