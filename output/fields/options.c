#include "output/fields/options.h"

#include "decoder/perf_data/record.h"

struct script_options script_defaults(void)
{
    return (struct script_options){.fields = field_defaults(), .max_stack = PERF_MAX_STACK_DEPTH};
}

bool script_shows_record(const struct script_options *options, uint32_t record_type)
{
    static const uint16_t kinds[] = {
        [PERF_RECORD_COMM] = SHOW_TASKS,
        [PERF_RECORD_FORK] = SHOW_TASKS,
        [PERF_RECORD_EXIT] = SHOW_TASKS,
        [PERF_RECORD_MMAP] = SHOW_MMAPS,
        [PERF_RECORD_MMAP2] = SHOW_MMAPS,
        [PERF_RECORD_SWITCH] = SHOW_SWITCHES,
        [PERF_RECORD_SWITCH_CPU_WIDE] = SHOW_SWITCHES,
        [PERF_RECORD_NAMESPACES] = SHOW_NAMESPACES,
        [PERF_RECORD_CGROUP] = SHOW_CGROUPS,
        [PERF_RECORD_LOST] = SHOW_LOSSES,
        [PERF_RECORD_KSYMBOL] = SHOW_BPF | SHOW_TEXT_POKES,
        [PERF_RECORD_BPF_EVENT] = SHOW_BPF,
        [PERF_RECORD_TEXT_POKE] = SHOW_TEXT_POKES,
        [RECORD_FINISHED_ROUND] = SHOW_ROUNDS,
    };

    return record_type < COUNT_OF(kinds) && (kinds[record_type] & options->side_band);
}

const char *script_apply_preset(struct script_options *options, enum script_preset preset)
{
    static const struct {
        const char *fields, *itrace;
    } presets[] = {
        [PRESET_CALLS] = {"-ip,-addr,-event,-period,+callindent", "cewp"},
        [PRESET_CALLS_AND_RETURNS] = {"-ip,-addr,-event,-period,+callindent,+flags", "crewp"},
        [PRESET_RAW_INSTRUCTIONS] = {"+insn,-event,-period", "i0nse"},
        [PRESET_DISASSEMBLY] = {"+disasm,-event,-period", "i0nse"},
    };
    struct failure impossible;

    fields_parse(&options->fields, presets[preset].fields, &impossible);
    options->nanoseconds = true;
    options->aligned_dso_names |= preset == PRESET_CALLS;
    return presets[preset].itrace;
}

uint64_t script_chosen_fields(const struct script_options *options)
{
    uint64_t fields = 0;

    for (size_t index = 0; index < CLASS_COUNT; index++)
        fields |= options->fields.classes[index].shown;
    return fields;
}
