#include "tests/scenario/recorder.h"

#define DEFAULT_PID 100

uint64_t need_value(const struct recorder *recorder, struct statement *statement)
{
    return evaluate(recorder->build, statement->line, need_word(statement, "a value"));
}

uint64_t take_value(const struct recorder *recorder, struct statement *statement, const char *key,
                    uint64_t fallback)
{
    const char *text = take_option(statement, key, NULL);

    return text ? evaluate(recorder->build, statement->line, text) : fallback;
}

struct thread_record parse_thread(const struct recorder *recorder,
                                  const struct statement *statement, const char *text)
{
    char *pid = arena_copy_string(&recorder->build->arena, text), *tid = strchr(pid, '/');

    if (tid)
        *tid++ = '\0';
    return (struct thread_record){
        (int32_t)evaluate(recorder->build, statement->line, pid),
        (int32_t)evaluate(recorder->build, statement->line, tid ? tid : pid)};
}

struct ring_trace *current_trace(struct recorder *recorder)
{
    size_t ring = builder_ring(&recorder->builder, recorder->now.cpu, recorder->now.tid);

    while (recorder->traces.count <= ring)
        VECTOR_PUSH(recorder->traces, (struct ring_trace){0});
    return &recorder->traces.items[ring];
}

struct bytes take_trace(struct recorder *recorder, struct statement *statement)
{
    struct ring_trace *trace = current_trace(recorder);
    size_t start = take_value(recorder, statement, "from", trace->sent);
    size_t end = take_value(recorder, statement, "to", trace->packets.bytes.count);

    if (start > end || end > trace->packets.bytes.count)
        reject(statement->line, "the trace has no bytes from %zu to %zu", start, end);
    trace->sent = end;
    return (struct bytes){trace_since(&trace->packets, start).data, end - start};
}

static void run_buffer(struct recorder *recorder, struct statement *statement)
{
    struct bytes bytes = take_trace(recorder, statement);
    struct ring_trace *trace = current_trace(recorder);

    builder_add_trace(&recorder->builder, (size_t)(trace - recorder->traces.items), bytes,
                      trace->sent - bytes.size,
                      take_value(recorder, statement, "reference", trace->last_tsc + 1));
}

static void run_mark(struct recorder *recorder, struct statement *statement)
{
    struct build *build = recorder->build;
    struct label mark = {arena_copy_string(&build->arena, need_word(statement, "a name")),
                         current_trace(recorder)->packets.bytes.count, NULL};

    VECTOR_PUSH(build->labels, mark);
}

static void run_at(struct recorder *recorder, struct statement *statement)
{
    recorder->now.time = need_value(recorder, statement);
}

static void run_cpu(struct recorder *recorder, struct statement *statement)
{
    recorder->now.cpu = (int32_t)need_value(recorder, statement);
}

static void run_thread(struct recorder *recorder, struct statement *statement)
{
    struct thread_record thread = parse_thread(recorder, statement, need_word(statement, "an id"));

    recorder->now.pid = thread.pid;
    recorder->now.tid = thread.tid;
}

static void run_guest(struct recorder *recorder, struct statement *statement)
{
    struct thread_record host = parse_thread(recorder, statement, need_word(statement, "an id"));

    recorder->now.vcpu = (int32_t)take_value(recorder, statement, "vcpu", 0);
    recorder->now.machine_pid = host.pid;
    recorder->vcpu_tid = host.tid;
}

static void run_host(struct recorder *recorder, struct statement *statement)
{
    (void)statement;
    recorder->now.machine_pid = 0;
}

static const struct action context_actions[] = {
    {"at", run_at},     {"cpu", run_cpu},   {"thread", run_thread}, {"guest", run_guest},
    {"host", run_host}, {"mark", run_mark}, {"buffer", run_buffer}, {0},
};

static void run_statement(struct recorder *recorder, struct statement *statement)
{
    const struct action *const lists[] = {context_actions, setting_actions, record_actions,
                                          packet_actions};

    for (size_t index = 0; index < COUNT_OF(lists); index++)
        for (const struct action *action = lists[index]; action->name; action++)
            if (strcmp(action->name, statement->name) == 0) {
                action->run(recorder, statement);
                statement_finish(statement);
                return;
            }
    reject(statement->line, "no statement is named '%s'", statement->name);
}

void record_section(struct build *build, struct section *section)
{
    const char *path = take_word(&section->heading);
    struct recorder recorder = {.build = build,
                                .now = {.pid = DEFAULT_PID, .tid = DEFAULT_PID, .time = 1}};
    struct statement statement;

    builder_init(&recorder.builder);
    for (size_t index = 0; index < section->line_count; index++) {
        const struct line *line = &section->lines[index];

        for (const char *cursor = line->text;
             statement_parse(&statement, line, &cursor, &build->arena);)
            run_statement(&recorder, &statement);
    }
    VECTOR_EACH (trace, recorder.traces) {
        struct bytes rest = trace_since(&trace->packets, trace->sent);

        if (rest.size)
            builder_add_trace(&recorder.builder, (size_t)(trace - recorder.traces.items), rest,
                              trace->sent, trace->last_tsc + 1);
        VECTOR_FREE(trace->packets.bytes);
    }
    builder_write(&recorder.builder, build->folder, path ? path : "perf.data");
    builder_free(&recorder.builder);
    VECTOR_FREE(recorder.traces);
}
