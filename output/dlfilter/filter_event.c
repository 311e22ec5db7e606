#include "output/dlfilter/filter_event.h"

#include "output/sample/accessors.h"

void dlfilter_begin_batch(struct dlfilter *filter)
{
    struct filter_ctx *ctx = &filter->ctx;

    if (text_cache_limit_spaces(&ctx->locations)) {
        memset(ctx->ips, 0, sizeof(ctx->ips));
        memset(ctx->targets, 0, sizeof(ctx->targets));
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

void dlfilter_set_common_fields(struct dlfilter *filter, const struct sample *sample)
{
    const struct sample_context *context = sample->context;
    const struct sample_detail *detail = detail_of(sample);
    const struct event *event = sample->event;
    struct sample_fields values = sample_values(sample);

    if (!detail->record && (event != filter->ctx.event || !event->synthesized))
        values.id = values.stream_id = synthesized_id(filter->ctx.setup.recording, event);
    else if (!detail->record)
        values.id = values.stream_id = filter->ctx.sample.id;
    filter->ctx.space = text_cache_space_key(&filter->ctx.locations, &context->view, 0);
    filter->context = sample->detail ? NULL : context;
    filter->ctx.view = &context->view;
    filter->ctx.event = event;
    filter->ctx.comm = context->view.comm;
    filter->ctx.sample = (struct filter_sample){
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
