#include "output/dlfilter/questions.h"

#include "output/sample/accessors.h"

void dlfilter_begin_batch(struct dlfilter *filter)
{
    struct filter_host *host = &filter->host;

    if (text_cache_limit_scopes(&host->locations)) {
        memset(host->ips, 0, sizeof(host->ips));
        memset(host->targets, 0, sizeof(host->targets));
    }
    filter->context = NULL;
}

static uint64_t synthesized_id(const struct recording *recording, const struct event *event)
{
    const struct event_list *list = recording_events(recording);
    uint64_t id = SYNTHESIZED_ID_DISTANCE;
    bool found_trace = false;

    if (event->ids.count)
        return event->ids.items[0];
    for (size_t index = 0; index < event->index; index++) {
        const struct event *other = list->events.items[index];

        id += other->synthesized;
        if (!found_trace && other->ids.count && !strncmp(other->name, "intel_pt", 8)) {
            id += other->ids.items[0];
            found_trace = true;
        }
    }
    return id;
}

void dlfilter_show_rare_parts(struct dlfilter *filter, const struct sample *sample)
{
    const struct sample_context *context = sample->context;
    const struct sample_detail *detail = detail_of(sample);
    const struct event *event = sample->event;
    struct sample_fields values = sample_values(sample);

    if (!detail->record && (event != filter->host.event || !event->synthesized))
        values.id = values.stream_id = synthesized_id(filter->host.setup.recording, event);
    else if (!detail->record)
        values.id = values.stream_id = filter->host.shown.id;
    filter->host.scope = text_cache_scope(&filter->host.locations, &context->view, 0);
    filter->context = sample->detail ? NULL : context;
    filter->host.view = &context->view;
    filter->host.event = event;
    filter->host.comm = context->view.comm;
    filter->host.shown = (struct filter_sample){
        .size = sizeof(struct filter_sample),
        .instruction_latency = values.instruction_latency,
        .pipeline_cycles = values.retire_latency,
        .pid = context->pid,
        .tid = context->tid,
        .id = values.id,
        .stream_id = values.stream_id,
        .weight = values.weight,
        .transaction = values.transaction,
        .cpu = context->cpu,
        .data_source = values.data_source,
        .physical_address = values.physical_address,
        .data_page_size = values.data_page_size,
        .code_page_size = values.code_page_size,
        .cgroup = values.cgroup,
        .addr_has_symbol =
            (event->attr.sample_type & PERF_SAMPLE_ADDR) && addr_has_symbol(&event->attr),
        .misc = sample_misc(sample),
        .raw_size = (uint32_t)values.raw.size,
        .raw = values.raw.data,
        .last_branch_count = detail->last_branch_count,
        .last_branches = detail->last_branches,
        .callchain_count = detail->callchain_count,
        .callchain = detail->callchain,
        .event_name = event->name,
        .machine_pid = context->machine_pid,
        .vcpu = context->vcpu,
    };
}
