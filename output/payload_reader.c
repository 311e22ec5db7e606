#include "output/payload_reader.h"

#include "decoder/base/alloc.h"

bool read_payload(uint64_t config, struct bytes payload, union any_payload *any)
{
    static const uint8_t sizes[] = {
        [SYNTH_PTWRITE] = sizeof(any->ptwrite),
        [SYNTH_MWAIT] = sizeof(any->power),
        [SYNTH_POWER_ENTRY] = sizeof(any->power),
        [SYNTH_EXECUTION_STOP] = sizeof(any->stop),
        [SYNTH_POWER_EXIT] = sizeof(any->power),
        [SYNTH_CBR] = sizeof(any->cbr),
        [SYNTH_PSB] = sizeof(any->psb),
        [SYNTH_EVENT] = sizeof(any->event),
        [SYNTH_INTERRUPT_FLAG] = sizeof(any->flag),
    };

    if (config >= COUNT_OF(sizes) || payload.size < sizes[config])
        return false;
    memset(any, 0, sizeof(*any));
    memcpy(any, payload.data, sizes[config]);
    return true;
}

bool read_event_data(struct bytes payload, size_t index, struct event_data_payload *data)
{
    struct event_payload event;
    size_t at = sizeof(event) + index * sizeof(*data);

    memcpy(&event, payload.data, sizeof(event));
    if (index >= event.data_count || at + sizeof(*data) > payload.size)
        return false;
    memcpy(data, payload.data + at, sizeof(*data));
    data->type &= 0x3f;
    return true;
}

struct power_state power_state_of(uint64_t packet)
{
    return (struct power_state){
        .hints = packet & 0xff,
        .extensions = packet >> 32 & 0x3,
        .by_hardware = packet >> 7 & 0x1,
        .substate = packet >> 8 & 0xf,
        .state = packet >> 12 & 0xf,
        .deepest_state = packet & 0xf,
        .last_state = packet >> 4 & 0xf,
        .wake_reason = packet >> 8 & 0xf,
    };
}

const char *trace_event_name(unsigned type)
{
    static const char *const names[] = {
        [1] = "INTR",        [2] = "IRET",      [3] = "SMI",     [4] = "RSM",
        [5] = "SIPI",        [6] = "INIT",      [7] = "VMENTRY", [8] = "VMEXIT",
        [9] = "VMEXIT_INTR", [10] = "SHUTDOWN", [12] = "UINTR",  [13] = "UIRET",
    };

    return type < COUNT_OF(names) ? names[type] : NULL;
}

const char *event_data_name(uint64_t type)
{
    static const char *const names[] = {"PFA", "VMXQ", "VMXR"};

    return type < COUNT_OF(names) ? names[type] : NULL;
}
