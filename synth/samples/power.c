/* Power samples (p): a core going to sleep (MWAIT, PWRE, EXSTOP) and waking (PWRX). */
#include "synth/payload.h"
#include "synth/samples/samples.h"

static bool is_wanted(const struct occasion *occasion, enum step_kind kind)
{
    return occasion->step->kinds & kind && !skip_sample(occasion->synthesizer);
}

static void add_packet(const struct occasion *occasion, enum sample_kind kind, uint64_t packet)
{
    struct power_payload payload = {.packet = packet};

    add_payload_sample(occasion, kind, &payload, sizeof(payload));
}

void synthesize_power(const struct occasion *occasion)
{
    const struct step_detail *detail = occasion->step->detail;

    if (!occasion->synthesizer->itrace->power)
        return;
    if (is_wanted(occasion, STEP_MWAIT))
        add_packet(occasion, SAMPLE_MWAIT, detail->mwait);
    if (is_wanted(occasion, STEP_POWER_ENTRY))
        add_packet(occasion, SAMPLE_POWER_ENTRY, detail->power_entry);
    if (is_wanted(occasion, STEP_EXECUTION_STOP)) {
        struct execution_stop_payload payload = {detail->exact_ip};

        add_payload_sample(occasion, SAMPLE_EXECUTION_STOP, &payload, sizeof(payload));
    }
    if (is_wanted(occasion, STEP_POWER_EXIT))
        add_packet(occasion, SAMPLE_POWER_EXIT, detail->power_exit);
}
