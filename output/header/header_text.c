#include "output/header/header_text.h"

#include "decoder/input/metadata.h"
#include "output/header/attr_text.h"
#include "output/header/hardware_text.h"

#include <inttypes.h>
#include <time.h>

#define NANOSECONDS 1000000000
#define RULE "# ========\n"

static const struct {
    const char *name;
    bool lengthy; /* printed only with -I */
} kinds[FEATURE_COUNT] = {
    [FEATURE_TRACING_DATA] = {"TRACING_DATA", false},
    [FEATURE_BUILD_ID] = {"BUILD_ID", false},
    [FEATURE_HOSTNAME] = {"HOSTNAME", false},
    [FEATURE_OS_RELEASE] = {"OSRELEASE", false},
    [FEATURE_VERSION] = {"VERSION", false},
    [FEATURE_ARCH] = {"ARCH", false},
    [FEATURE_CPU_COUNT] = {"NRCPUS", false},
    [FEATURE_CPU_DESCRIPTION] = {"CPUDESC", false},
    [FEATURE_CPUID] = {"CPUID", false},
    [FEATURE_TOTAL_MEMORY] = {"TOTAL_MEM", false},
    [FEATURE_COMMAND_LINE] = {"CMDLINE", false},
    [FEATURE_EVENT_DESCRIPTIONS] = {"EVENT_DESC", false},
    [FEATURE_CPU_TOPOLOGY] = {"CPU_TOPOLOGY", true},
    [FEATURE_NUMA_TOPOLOGY] = {"NUMA_TOPOLOGY", true},
    [FEATURE_BRANCH_STACK] = {"BRANCH_STACK", false},
    [FEATURE_PMU_MAPPINGS] = {"PMU_MAPPINGS", false},
    [FEATURE_GROUPS] = {"GROUP_DESC", false},
    [FEATURE_AUXTRACE] = {"AUXTRACE", false},
    [FEATURE_STAT] = {"STAT", false},
    [FEATURE_CACHE] = {"CACHE", true},
    [FEATURE_SAMPLE_TIME] = {"SAMPLE_TIME", false},
    [FEATURE_MEMORY_TOPOLOGY] = {"MEM_TOPOLOGY", true},
    [FEATURE_CLOCK_RESOLUTION] = {"CLOCKID", false},
    [FEATURE_DIRECTORY] = {"DIR_FORMAT", false},
    /* As a perf built without libbpf prints them. */
    [FEATURE_BPF_PROGRAMS] = {"(null)", false},
    [FEATURE_BPF_TYPES] = {"(null)", false},
    [FEATURE_COMPRESSED] = {"COMPRESSED", false},
    [FEATURE_CPU_PMU_CAPABILITIES] = {"CPU_PMU_CAPS", false},
    [FEATURE_CLOCK_DATA] = {"CLOCK_DATA", false},
    [FEATURE_HYBRID_TOPOLOGY] = {"HYBRID_TOPOLOGY", true},
    [FEATURE_PMU_CAPABILITIES] = {"PMU_CAPS", false},
};

static void local_time_text(struct text *text, time_t seconds, bool numeric)
{
    char formatted[64] = "";
    struct tm parts;

    if (localtime_r(&seconds, &parts))
        strftime(formatted, sizeof(formatted), numeric ? "%F %T" : "%a %b %e %T %Y", &parts);
    text_string(text, formatted);
}

static void command_line_text(struct text *text, const struct features *features)
{
    text_string(text, "# cmdline : ");
    VECTOR_EACH (argument, features->command_line) {
        for (const char *at = *argument; *at; at++) {
            if (*at == '\'')
                text_char(text, '\\');
            text_char(text, *at);
        }
        text_char(text, ' ');
    }
    text_char(text, '\n');
}

static void described_event_text(void *self, size_t index, const struct described_event *event)
{
    struct text *text = self;

    (void)index;
    text_printf(text, "# event : name = %s, ", event->name);
    for (size_t id = 0; id < word_count(event->ids); id++)
        text_printf(text, "%s %" PRIu64, id ? "," : ", id = {", word_at(event->ids, id));
    text_string(text, event->ids.size ? " }, " : ", ");
    attr_text(text, &event->attr, event->name, " = ");
    text_char(text, '\n');
}

static void pmu_mappings_text(struct text *text, const struct features *features)
{
    text_string(text, "# pmu mappings: ");
    VECTOR_EACH (pmu, features->pmus)
        text_printf(text, "%s%s = %u", pmu == features->pmus.items ? "" : ", ", pmu->name,
                    pmu->type);
    text_string(text, features->pmus.count ? "\n" : "not available\n");
}

static void groups_text(struct text *text, const struct recording *recording)
{
    uint64_t next = 0;

    VECTOR_EACH (group, recording_features(recording)->groups) {
        if (group->count < 2 || group->first < next)
            continue;
        text_string(text, "# group: ");
        group_text(text, group, recording_events(recording));
        text_char(text, '\n');
        next = (uint64_t)group->first + group->count;
    }
}

static void microseconds_text(struct text *text, const char *before, uint64_t time)
{
    text_string(text, before);
    text_seconds(text, time, 0, 6);
}

static void sample_time_text(struct text *text, const struct features *features)
{
    microseconds_text(text, "# time of first sample : ", features->first_sample_time);
    microseconds_text(text, "\n# time of last sample : ", features->last_sample_time);
    text_printf(text, "\n# sample duration : %10.3f ms\n",
                (double)(features->last_sample_time - features->first_sample_time) / 1e6);
}

static void clock_data_text(struct text *text, const struct clock_data *clock)
{
    static const char *const names[] = {
        [CLOCK_REALTIME] = "realtime",
        [CLOCK_MONOTONIC] = "monotonic",
        [CLOCK_MONOTONIC_RAW] = "monotonic_raw",
        [CLOCK_BOOTTIME] = "boottime",
        [CLOCK_TAI] = "tai",
    };
    const char *name = clock->clock_id < COUNT_OF(names) ? names[clock->clock_id] : NULL;

    if (!clock->present) {
        text_string(text, "# reference time disabled\n");
        return;
    }
    name = name ? name : "(not found)";
    text_printf(text, "# clockid: %s (%u)\n# reference time: ", name, clock->clock_id);
    local_time_text(text, (time_t)(clock->wall_nanoseconds / NANOSECONDS), true);
    text_printf(text, ".%06" PRIu64, clock->wall_nanoseconds % NANOSECONDS / 1000);
    microseconds_text(text, " = ", clock->wall_nanoseconds);
    text_string(text, " (TOD) = ");
    text_seconds(text, clock->clock_nanoseconds, 0, 9);
    text_printf(text, " (%s)\n", name);
}

static void compression_text(struct text *text, struct codec *section)
{
    struct {
        int32_t version, type, level, ratio;
    } fields = {0};

    CODEC_FIELD(section, fields);
    text_printf(text, "# compressed : %s, level = %d, ratio = %d\n",
                fields.type == 1 ? "Zstd" : "Unknown", fields.level, fields.ratio);
}

/* The features that are one fixed line, or a label and a string. */
static void simple_feature_text(struct text *text, const struct features *features,
                                enum feature feature)
{
    const char *const lines[FEATURE_COUNT][2] = {
        [FEATURE_HOSTNAME] = {"hostname : ", features->hostname},
        [FEATURE_OS_RELEASE] = {"os release : ", features->os_release},
        [FEATURE_VERSION] = {"perf version : ", features->perf_version},
        [FEATURE_ARCH] = {"arch : ", features->arch},
        [FEATURE_CPU_DESCRIPTION] = {"cpudesc : ", features->cpu_description},
        [FEATURE_CPUID] = {"cpuid : ", features->cpuid},
        [FEATURE_BRANCH_STACK] = {"contains samples with branch stack", ""},
        [FEATURE_AUXTRACE] = {"contains AUX area data (e.g. instruction trace)", ""},
        [FEATURE_STAT] = {"contains stat data", ""},
    };

    if (lines[feature][1])
        text_printf(text, "# %s%s\n", lines[feature][0], lines[feature][1]);
}

static void feature_text(struct text *text, const struct recording *recording, enum feature feature)
{
    const struct features *features = recording_features(recording);
    struct codec section = codec_reader(features->sections[feature]);

    switch (feature) {
    case FEATURE_CPU_COUNT:
        text_printf(text, "# nrcpus online : %u\n# nrcpus avail : %u\n", features->cpus_online,
                    features->cpus_available);
        break;
    case FEATURE_TOTAL_MEMORY:
        text_printf(text, "# total memory : %" PRIu64 " kB\n", features->total_memory);
        break;
    case FEATURE_COMMAND_LINE:
        command_line_text(text, features);
        break;
    case FEATURE_EVENT_DESCRIPTIONS:
        each_described_event(section.input, described_event_text, text);
        break;
    case FEATURE_CPU_TOPOLOGY:
        cpu_topology_text(text, &section, features->cpus_available);
        break;
    case FEATURE_NUMA_TOPOLOGY:
        numa_topology_text(text, &section);
        break;
    case FEATURE_PMU_MAPPINGS:
        pmu_mappings_text(text, features);
        break;
    case FEATURE_GROUPS:
        groups_text(text, recording);
        break;
    case FEATURE_CACHE:
        cache_text(text, &section);
        break;
    case FEATURE_SAMPLE_TIME:
        sample_time_text(text, features);
        break;
    case FEATURE_MEMORY_TOPOLOGY:
        memory_topology_text(text, &section);
        break;
    case FEATURE_CLOCK_RESOLUTION:
        text_printf(text, "# clockid frequency: %" PRIu64 " MHz\n",
                    codec_take_number(&section, 8) * 1000);
        break;
    case FEATURE_DIRECTORY:
        text_printf(text, "# directory data version : %" PRIu64 "\n",
                    codec_take_number(&section, 8));
        break;
    case FEATURE_COMPRESSED:
        compression_text(text, &section);
        break;
    case FEATURE_CPU_PMU_CAPABILITIES:
        cpu_pmu_capabilities_text(text, &section);
        break;
    case FEATURE_CLOCK_DATA:
        clock_data_text(text, &features->clock);
        break;
    case FEATURE_HYBRID_TOPOLOGY:
        hybrid_topology_text(text, &section);
        break;
    case FEATURE_PMU_CAPABILITIES:
        pmu_capabilities_text(text, &section);
        break;
    default:
        simple_feature_text(text, features, feature);
        break;
    }
}

static void features_text(struct text *text, const struct recording *recording, bool full)
{
    for (enum feature feature = FEATURE_TRACING_DATA; feature < FEATURE_COUNT; feature++) {
        if (!recording_features(recording)->sections[feature].data)
            continue;
        if (kinds[feature].lengthy && !full)
            text_printf(text, "# %s info available, use -I to display\n", kinds[feature].name);
        else
            feature_text(text, recording, feature);
    }
}

void header_text(struct text *text, const struct recording *recording, struct header_style style)
{
    const struct recording_layout *layout = recording_layout(recording);

    text_string(text, RULE "# captured on    : ");
    local_time_text(text, layout->modified, false);
    text_printf(text,
                "\n# header version : 1\n# data offset    : %" PRIu64
                "\n# data size      : %" PRIu64 "\n# feat offset    : %" PRIu64 "\n",
                layout->data_offset, layout->data_size, layout->data_offset + layout->data_size);
    if (!layout->pipe) {
        features_text(text, recording, style.full);
        text_string(text, "# missing features: ");
        for (enum feature feature = FEATURE_TRACING_DATA; feature < FEATURE_COUNT; feature++)
            if (!(layout->features[0] >> feature & 1))
                text_printf(text, "%s ", kinds[feature].name);
        text_char(text, '\n');
    }
    text_string(text, RULE "#\n");
    if (layout->pipe && !style.only)
        features_text(text, recording, style.full);
}
