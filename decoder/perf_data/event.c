#include "decoder/perf_data/event.h"

static void keep_name(struct event_list *list, struct event *event, char *name)
{
    VECTOR_PUSH(list->names, name);
    event->name = name;
}

struct event *event_list_add(struct event_list *list, const struct perf_event_attr *attr,
                             const char *name)
{
    struct event *event = NEW(struct event);

    event->attr = *attr;
    event->index = (uint32_t)list->events.count;
    event->named = name != NULL;
    keep_name(list, event, name ? copy_string(name) : event_default_name(attr));
    VECTOR_PUSH(list->events, event);
    return event;
}

void event_list_add_id(struct event_list *list, struct event *event, uint64_t id)
{
    struct event_id *entry = event_list_find_id(list, id);

    if (!entry) {
        entry = NEW(struct event_id);
        table_put(&list->ids, id, 0, entry);
    }
    *entry = (struct event_id){.id = id, .event = event, .cpu = -1, .tid = -1, .vcpu = -1};
    VECTOR_PUSH(event->ids, id);
}

void event_list_rename(struct event_list *list, struct event *event, const char *name)
{
    if (strcmp(event->name, name) != 0)
        keep_name(list, event, copy_string(name));
    event->named = true;
}

struct event_id *event_list_find_id(const struct event_list *list, uint64_t id)
{
    return table_get(&list->ids, id, 0);
}

void event_list_free(struct event_list *list)
{
    VECTOR_EACH (event, list->events) {
        VECTOR_FREE((*event)->ids);
        free(*event);
    }
    VECTOR_EACH (name, list->names)
        free(*name);
    VECTOR_FREE(list->events);
    VECTOR_FREE(list->names);
    table_free_with_values(&list->ids);
}
