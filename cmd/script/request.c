#include "cmd/script/request.h"

#include <limits.h>
#include <string.h>

static bool apply_preset(struct script_request *request, enum script_preset preset,
                         struct failure *failure)
{
    struct pttool *pt = request->client.pt;

    return pttool_set(pt, "itrace", script_apply_preset(&request->output, preset)) ||
           fail(failure, "%s", pttool_error(pt));
}

static bool trace_calls(void *target, const char *value, struct failure *failure)
{
    (void)value;
    return apply_preset(target, PRESET_CALLS, failure);
}

static bool trace_calls_and_returns(void *target, const char *value, struct failure *failure)
{
    (void)value;
    return apply_preset(target, PRESET_CALLS_AND_RETURNS, failure);
}

static bool trace_instructions(void *target, const char *value, struct failure *failure)
{
    static const char *const styles[] = {"raw", "disasm", NULL};
    unsigned style = 0;

    return (!value || !*value || option_choice(value, styles, &style, failure)) &&
           apply_preset(target, style ? PRESET_DISASSEMBLY : PRESET_RAW_INSTRUCTIONS, failure);
}

static bool set_fields(void *target, const char *value, struct failure *failure)
{
    struct script_request *request = target;

    return fields_parse(&request->output.fields, value, failure);
}

static bool add_dlfilter_argument(void *target, const char *value, struct failure *failure)
{
    (void)failure;
    VECTOR_PUSH(((struct script_request *)target)->dlfilter_arguments, copy_string(value));
    return true;
}

static bool set_shard(void *target, const char *value, struct failure *failure)
{
    struct script_request *request = target;

    if (request->shard_count)
        return fail(failure, "takes one part, and was given twice");

    char *copy = copy_string(value), *after_slash = copy;
    const char *before_slash = strsep(&after_slash, "/");
    uint64_t shard = 0, count = 0;
    bool valid = after_slash && option_number(after_slash, 1, INT_MAX, &count, failure) &&
                 option_number(before_slash, 1, count, &shard, failure);

    free(copy);
    request->shard = (unsigned)shard - 1;
    request->shard_count = (unsigned)count;
    return valid || fail(failure, "'%s' should be K/N, with K from 1 to N", value);
}

#define FLAG(field) SETS_FLAG(struct script_request, field)
#define STRING(field) SETS_STRING(struct script_request, field)
#define NUMBER(field) SETS_UNSIGNED(struct script_request, field)

const struct option_spec script_sample_specs[] = {
    {0, "itrace", "[LETTERS]",
     "what to make of the trace (cxwpoIe):\n"
     "b branches, c calls, r returns, e errors,\n"
     "i instructions, y cycles, with a period: i10us,\n"
     "x transactions, w PTWRITE, p power, o PEBS,\n"
     "I interrupts, d a log of the decoding,\n"
     "g[N] call chains, l[N] last branches,\n"
     "sN skip N, q quick, A rough IPC, Z no time",
     PASSES_EACH},
    {0, "no-itrace", NULL, "do not decode the trace", PASSES_FLAG},
    {0, "call-trace", NULL, "calls, indented by depth", CALLS(trace_calls)},
    {0, "call-ret-trace", NULL, "calls and returns", CALLS(trace_calls_and_returns)},
    {0, "insn-trace", "[raw|disasm]", "every instruction", CALLS(trace_instructions)},
    {0, "graph-function", "LIST", "only these functions and what they call",
     STRING(output.graph_functions)},
    {0, "dlfilter", "FILE", "a shared object that filters samples", STRING(output.dlfilter)},
    {0, "dlarg", "TEXT", "an argument for it; may be repeated", CALLS(add_dlfilter_argument)},
    {0, "shard", "K/N", "only the K-th of N parts of the output", CALLS(set_shard)},
    {0},
};

const struct option_spec script_format_specs[] = {
    {'F', "fields", "LIST", "what to print; +FIELD adds and -FIELD removes", CALLS(set_fields)},
    {0, "json", NULL, "one JSON object a line", FLAG(json)},
    {0, "stable", NULL, "the same text for runs that took the same path", FLAG(stable)},
    {0, "ns", NULL, "times in nanoseconds", FLAG(output.nanoseconds)},
    {0, "reltime", NULL, "times since the first sample", FLAG(relative_time)},
    {0, "deltatime", NULL, "times since the previous sample", FLAG(delta_time)},
    {'L', "Latency", NULL, "a narrow start of line", FLAG(output.latency)},
    {'G', "hide-call-graph", NULL, "print no call chains", FLAG(output.hide_callchains)},
    {0, "inline", NULL, "inlined functions in call chains", FLAG(output.inline_frames)},
    {0, "max-stack", "N", "the most frames of a call chain (127)", NUMBER(output.max_stack)},
    {0, "stop-bt", "LIST", "end call chains at these functions", STRING(output.stop_symbols)},
    {0, "max-blocks", "N", "the most blocks of brstackinsn", NUMBER(output.max_blocks)},
    {0, "full-source-path", NULL, "whole paths in srcline", FLAG(full_source_paths)},
    {0, "show-kernel-path", NULL, "the kernel's file as its dso", FLAG(output.show_kernel_path)},
    {0},
};

const struct option_spec script_record_specs[] = {
    {0, "header", NULL, "the recording's header first", FLAG(header)},
    {0, "header-only", NULL, "the header alone", FLAG(header_only)},
    {'I', "show-info", NULL, "more of the header", FLAG(full_header)},
    {'D', "dump-raw-trace", NULL, "records and packets, as 'pttool dump'", FLAG(dump)},
    {0, "dump-unsorted-raw-trace", NULL, NULL, FLAG(dump)},
    {0, "show-task-events", NULL, "fork, comm and exit", FLAG(shows.tasks)},
    {0, "show-mmap-events", NULL, "mappings", FLAG(shows.mmaps)},
    {0, "show-switch-events", NULL, "context switches", FLAG(shows.switches)},
    {0, "show-lost-events", NULL, "lost records", FLAG(shows.losses)},
    {0, "show-namespace-events", NULL, "namespaces", FLAG(shows.namespaces)},
    {0, "show-cgroup-events", NULL, "cgroups", FLAG(shows.cgroups)},
    {0, "show-round-events", NULL, "the ends of perf's rounds", FLAG(shows.rounds)},
    {0, "show-bpf-events", NULL, "eBPF programs and their symbols", FLAG(shows.bpf)},
    {0, "show-text-poke-events", NULL, "patches to the kernel's code", FLAG(shows.text_pokes)},
    {0},
};

const struct option_spec script_perf_specs[] = {
    {'a', "all-cpus", NULL, NULL, CHANGES_NOTHING},
    {'v', "verbose", NULL, NULL, IS_REFUSED},
    {'d', "debug-mode", NULL, NULL, IS_REFUSED},
    {'l', "list", NULL, NULL, IS_REFUSED},
    {'s', "script", "NAME", NULL, IS_REFUSED},
    {'g', "gen-script", "LANGUAGE", NULL, IS_REFUSED},
    {0, "list-dlfilters", NULL, NULL, IS_REFUSED},
    {0, "list-opts", NULL, NULL, IS_REFUSED},
    {0, "list-cmds", NULL, NULL, IS_REFUSED},
    {0, "xed", NULL, NULL, IS_REFUSED},
    {0, "addr2line", "PATH", NULL, IS_REFUSED},
    {0, "per-event-dump", NULL, NULL, IS_REFUSED},
    {0, "stitch-lbr", NULL, NULL, IS_REFUSED},
    {0, "switch-on", "EVENT", NULL, IS_REFUSED},
    {0, "switch-off", "EVENT", NULL, IS_REFUSED},
    {0, "show-on-off-events", NULL, NULL, IS_REFUSED},
    {0},
};

static unsigned side_band_kinds(const struct shown_records *shows)
{
    return shows->tasks * SHOW_TASKS | shows->mmaps * SHOW_MMAPS | shows->switches * SHOW_SWITCHES |
           shows->namespaces * SHOW_NAMESPACES | shows->cgroups * SHOW_CGROUPS |
           shows->losses * SHOW_LOSSES | shows->rounds * SHOW_ROUNDS | shows->bpf * SHOW_BPF |
           shows->text_pokes * SHOW_TEXT_POKES;
}

static bool check_conflicts(const struct script_request *request, struct failure *failure)
{
    bool header = request->header || request->header_only;
    const struct {
        bool both;
        const char *names;
    } conflicts[] = {
        {request->relative_time && request->delta_time, "--reltime and --deltatime"},
        {request->json && request->stable, "--json and --stable"},
        {request->json && header, "--json and --header"},
        {request->json && request->dump, "--json and -D"},
        {request->stable && request->dump, "--stable and -D"},
        {request->shard_count && request->dump, "--shard and -D"},
        {request->shard_count && request->stable, "--shard and --stable"},
    };

    for (size_t index = 0; index < COUNT_OF(conflicts); index++)
        if (conflicts[index].both)
            return fail(failure, "script: %s cannot be used together", conflicts[index].names);
    return true;
}

bool script_request_finish(struct script_request *request, struct failure *failure)
{
    struct script_options *output = &request->output;
    struct handle_options *options = &request->client.pt->options;
    const struct itrace_options *itrace = &options->session.itrace;

    output->format = request->json ? FORMAT_JSON : request->stable ? FORMAT_STABLE : FORMAT_PERF;
    output->time_origin = request->relative_time ? TIME_SINCE_FIRST
                          : request->delta_time  ? TIME_SINCE_PREVIOUS
                                                 : TIME_ABSOLUTE;
    output->side_band = side_band_kinds(&request->shows);
    output->dlfilter_arguments = request->dlfilter_arguments.items;
    output->dlfilter_argument_count = request->dlfilter_arguments.count;
    if ((itrace->callchain || itrace->add_callchain) && itrace->callchain_size > output->max_stack)
        output->max_stack = itrace->callchain_size;
    options->code.full_source_paths = request->full_source_paths;
    options->code.demangle_type_codes = output->format == FORMAT_PERF;
    options->selection.relative_time = request->relative_time;
    return check_conflicts(request, failure);
}

void script_request_free(struct script_request *request)
{
    VECTOR_EACH (argument, request->dlfilter_arguments)
        free(*argument);
    VECTOR_FREE(request->dlfilter_arguments);
    client_close(&request->client);
}
