/* Statements that add side-band records and ordinary samples. */
#include "tests/scenario/recorder.h"

#include <sys/mman.h>

#define PAGE_MASK UINT64_C(0xfff)
#define KERNEL_HALF (UINT64_C(1) << 63)

static uint16_t cpumode(const struct recorder *recorder, bool kernel)
{
    if (recorder->now.machine_pid)
        return kernel ? PERF_RECORD_MISC_GUEST_KERNEL : PERF_RECORD_MISC_GUEST_USER;
    return kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

/* Adds a record from the current thread, CPU and time. */
static struct builder_record *add(struct recorder *recorder, struct record record)
{
    const struct sample_fields *now = &recorder->now;
    struct recording_builder *builder = &recorder->builder;

    record.sample = *now;
    if (!now->machine_pid)
        return builder_add(builder, &record);
    if (!(record.misc & PERF_RECORD_MISC_CPUMODE_MASK))
        record.misc |= cpumode(recorder, false);
    struct builder_ring ring = {now->cpu, recorder->vcpu_tid, now->machine_pid, now->vcpu};
    struct builder_record *added = builder_add(builder, &record);

    added->ring = builder_guest_ring(builder, ring);
    return added;
}

static void add_comm(struct recorder *recorder, const char *name, bool exec)
{
    add(recorder, (struct record){.type = PERF_RECORD_COMM,
                                  .misc = exec ? PERF_RECORD_MISC_COMM_EXEC : 0,
                                  .comm = {recorder->now.pid, recorder->now.tid, name}});
}

static void run_comm(struct recorder *recorder, struct statement *statement)
{
    bool exec = take_flag(statement, "exec");

    add_comm(recorder, need_word(statement, "a name"), exec);
}

/* The mapping of a program's code. `at=` is the address of its first instruction. */
static struct mmap_record map_program(struct recorder *recorder, struct statement *statement,
                                      struct program *program)
{
    uint64_t address = take_value(recorder, statement, "at", program->address);
    uint64_t start = address & ~PAGE_MASK;
    char *path = arena_allocate(&recorder->builder.arena, strlen(program->path) + 2);

    stpcpy(stpcpy(path, "/"), program->path);
    program->bias = address - program->address;
    return (struct mmap_record){.start = start,
                                .size =
                                    (address - start + program->code.size + PAGE_MASK) & ~PAGE_MASK,
                                .file_offset = program->file_offset & ~PAGE_MASK,
                                .path = path};
}

static void add_mmap(struct recorder *recorder, struct statement *statement,
                     struct mmap_record mmap, bool old)
{
    const char *id = take_option(statement, "id", NULL);
    struct record record = {.type = old ? PERF_RECORD_MMAP : PERF_RECORD_MMAP2};

    mmap.path = take_option(statement, "name", mmap.path);
    mmap.start = take_value(recorder, statement, "start", mmap.start);
    mmap.size = take_value(recorder, statement, "size", mmap.size);
    mmap.file_offset = take_value(recorder, statement, "offset", mmap.file_offset);
    mmap.inode = take_value(recorder, statement, "inode", 0);
    mmap.protection = PROT_READ | PROT_EXEC;
    mmap.flags = MAP_PRIVATE;
    mmap.pid = mmap.start & KERNEL_HALF ? -1 : recorder->now.pid;
    mmap.tid = mmap.start & KERNEL_HALF ? 0 : recorder->now.tid;
    record.misc = cpumode(recorder, mmap.start & KERNEL_HALF);
    if (recorder->now.machine_pid && mmap.start & KERNEL_HALF)
        mmap.pid = recorder->now.machine_pid;
    if (id) {
        mmap.build_id = parse_build_id(recorder->build, statement->line, id);
        record.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
    }
    if (take_flag(statement, "data")) {
        mmap.protection = PROT_READ | PROT_WRITE;
        record.misc |= PERF_RECORD_MISC_MMAP_DATA;
    }
    record.mmap = mmap;
    add(recorder, record);
}

static struct program *need_program(struct recorder *recorder, struct statement *statement)
{
    return program_find(recorder->build, statement->line, need_word(statement, "a program"));
}

static void run_mmap(struct recorder *recorder, struct statement *statement)
{
    bool old = take_flag(statement, "old");
    struct mmap_record mmap = {.size = PAGE_MASK + 1, .path = "//anon"};

    if (!take_flag(statement, "anon"))
        mmap = map_program(recorder, statement, need_program(recorder, statement));
    add_mmap(recorder, statement, mmap, old);
}

static void run_exec(struct recorder *recorder, struct statement *statement)
{
    struct program *program = need_program(recorder, statement);

    add_comm(recorder, basename(program->path), true);
    add_mmap(recorder, statement, map_program(recorder, statement, program), false);
}

static void run_kernel(struct recorder *recorder, struct statement *statement)
{
    bool of_default_guest = take_flag(statement, "guest"), old = !take_flag(statement, "mmap2");
    struct mmap_record mmap = map_program(recorder, statement, need_program(recorder, statement));

    mmap.path = of_default_guest ? "[guest.kernel.kallsyms]_text" : "[kernel.kallsyms]_text";
    mmap.file_offset = mmap.start;
    add_mmap(recorder, statement, mmap, old);
    if (of_default_guest) {
        struct record *added = &VECTOR_LAST(recorder->builder.records).record;

        added->misc = PERF_RECORD_MISC_GUEST_KERNEL;
        added->mmap.pid = 0;
    }
}

static void run_fork(struct recorder *recorder, struct statement *statement)
{
    const struct sample_fields *now = &recorder->now;
    struct thread_record child = parse_thread(recorder, statement, need_word(statement, "a child"));

    add(recorder, (struct record){.type = PERF_RECORD_FORK,
                                  .task = {child.pid, now->pid, child.tid, now->tid, now->time}});
}

static void run_exit(struct recorder *recorder, struct statement *statement)
{
    const struct sample_fields *now = &recorder->now;

    (void)statement;
    add(recorder, (struct record){.type = PERF_RECORD_EXIT,
                                  .task = {now->pid, now->pid, now->tid, now->tid, now->time}});
}

static void run_switch(struct recorder *recorder, struct statement *statement)
{
    static const char *const directions[] = {"in", "out"};
    bool preempted = take_flag(statement, "preempt");
    bool out = choose(statement, need_word(statement, "in or out"), directions, 2);
    struct thread_record other =
        parse_thread(recorder, statement, take_option(statement, out ? "to" : "from", "0"));
    struct recording_builder *builder = &recorder->builder;

    if (recorder->now.machine_pid)
        add(recorder, (struct record){.type = PERF_RECORD_SWITCH_CPU_WIDE,
                                      .misc = out ? PERF_RECORD_MISC_SWITCH_OUT : 0,
                                      .thread = other});
    else if (out)
        builder_add_switch_out(builder, recorder->now, other);
    else
        builder_add_switch_in(builder, recorder->now, other);
    if (preempted && builder->records.count)
        VECTOR_LAST(builder->records).record.misc |= PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
}

static void run_itrace_start(struct recorder *recorder, struct statement *statement)
{
    (void)statement;
    add(recorder, (struct record){.type = PERF_RECORD_ITRACE_START,
                                  .thread = {recorder->now.pid, recorder->now.tid}});
}

static void run_aux(struct recorder *recorder, struct statement *statement)
{
    struct aux_record aux = {.size = current_trace(recorder)->packets.bytes.count};

    aux.flags = take_flag(statement, "truncated") ? PERF_AUX_FLAG_TRUNCATED : 0;
    add(recorder, (struct record){.type = PERF_RECORD_AUX, .aux = aux});
}

static void run_lost(struct recorder *recorder, struct statement *statement)
{
    add(recorder, (struct record){.type = PERF_RECORD_LOST,
                                  .lost = {.count = need_value(recorder, statement)}});
}

static void run_round(struct recorder *recorder, struct statement *statement)
{
    (void)statement;
    builder_add(&recorder->builder, &(struct record){.type = RECORD_FINISHED_ROUND});
}

static void run_ksymbol(struct recorder *recorder, struct statement *statement)
{
    struct ksymbol_record symbol = {.type = PERF_RECORD_KSYMBOL_TYPE_BPF};

    if (take_flag(statement, "trampoline"))
        symbol.type = PERF_RECORD_KSYMBOL_TYPE_OOL;
    if (take_flag(statement, "unregister"))
        symbol.flags = PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    symbol.name = need_word(statement, "a name");
    symbol.address = need_value(recorder, statement);
    symbol.size = (uint32_t)need_value(recorder, statement);
    add(recorder, (struct record){.type = PERF_RECORD_KSYMBOL, .ksymbol = symbol});
}

static void run_text_poke(struct recorder *recorder, struct statement *statement)
{
    struct build *build = recorder->build;
    struct text_poke_record poke = {
        need_value(recorder, statement),
        parse_hex(build, statement->line, take_option(statement, "old", "")),
        parse_hex(build, statement->line, take_option(statement, "new", "")),
    };

    add(recorder, (struct record){.type = PERF_RECORD_TEXT_POKE,
                                  .misc = cpumode(recorder, true),
                                  .text_poke = poke});
}

static size_t need_event(const struct recorder *recorder, struct statement *statement)
{
    const char *name = need_word(statement, "an event");

    for (size_t index = BUILDER_FIRST_OWN_EVENT; index < recorder->builder.events.count; index++)
        if (strcmp(recorder->builder.events.items[index].name, name) == 0)
            return index;
    reject(statement->line, "no event is named '%s'", name);
}

static void run_hardware_id(struct recorder *recorder, struct statement *statement)
{
    size_t event = need_event(recorder, statement);

    add(recorder, (struct record){.type = PERF_RECORD_AUX_OUTPUT_HW_ID,
                                  .hardware_id = need_value(recorder, statement)})
        ->event = event;
}

/* The values after `key=`, between commas. */
static struct bytes take_words(struct recorder *recorder, struct statement *statement,
                               const char *key)
{
    struct arena *arena = &recorder->builder.arena;
    char *list = arena_copy_string(arena, take_option(statement, key, ""));
    uint64_t *words = arena_allocate(arena, sizeof(*words) * (strlen(list) + 1));
    size_t count = 0;

    for (char *item; (item = strtok_r(list, ",", &list));)
        words[count++] = evaluate(recorder->build, statement->line, item);
    return (struct bytes){(const uint8_t *)words, count * sizeof(*words)};
}

static struct sample_registers take_registers(struct recorder *recorder,
                                              struct statement *statement, const char *key)
{
    struct bytes values = take_words(recorder, statement, key);

    return (struct sample_registers){values.size ? PERF_SAMPLE_REGS_ABI_64 : 0, values};
}

/* `counters=` has the values of the sample's own event and of those that were declared after it. */
static struct bytes take_counters(struct recorder *recorder, struct statement *statement,
                                  const struct builder_record *sample)
{
    struct bytes values = take_words(recorder, statement, "counters");
    size_t count = word_count(values), size = (1 + 2 * count) * sizeof(uint64_t);
    uint64_t *words = arena_allocate(&recorder->builder.arena, size);

    words[0] = count;
    for (size_t index = 0; index < count; index++) {
        words[1 + 2 * index] = word_at(values, index);
        words[2 + 2 * index] = builder_event_id(sample->event + index, sample->ring);
    }
    return (struct bytes){(const uint8_t *)words, size};
}

static void run_sample(struct recorder *recorder, struct statement *statement)
{
    size_t event = need_event(recorder, statement);
    const struct perf_event_attr *attr = &recorder->builder.events.items[event].attr;
    uint64_t ip = need_value(recorder, statement);
    struct builder_record *added =
        add(recorder, (struct record){.type = PERF_RECORD_SAMPLE,
                                      .misc = cpumode(recorder, ip & KERNEL_HALF)});
    struct sample_fields *sample = &added->record.sample;

    added->event = event;
    sample->ip = ip;
    sample->period = take_value(recorder, statement, "period", attr->sample_period);
    sample->addr = take_value(recorder, statement, "addr", 0);
    sample->weight = take_value(recorder, statement, "weight", 0);
    sample->data_source = take_value(recorder, statement, "data_src", 0);
    sample->physical_address = take_value(recorder, statement, "phys_addr", 0);
    sample->raw = parse_hex(recorder->build, statement->line, take_option(statement, "raw", ""));
    sample->callchain = take_words(recorder, statement, "callchain");
    sample->read = take_counters(recorder, statement, added);
    sample->branches = take_words(recorder, statement, "branches");
    sample->interrupt_registers = take_registers(recorder, statement, "iregs");
    sample->user_registers = take_registers(recorder, statement, "uregs");
    if (attr->aux_sample_size) {
        struct bytes trace = take_trace(recorder, statement);
        size_t padded = (trace.size + 7) / 8 * 8;
        uint8_t *copy = arena_allocate(&recorder->builder.arena, padded + 1);

        sample->aux = (struct bytes){memcpy(copy, trace.data, trace.size), padded};
    }
}

const struct action record_actions[] = {
    {"comm", run_comm},
    {"mmap", run_mmap},
    {"exec", run_exec},
    {"kernel", run_kernel},
    {"fork", run_fork},
    {"exit", run_exit},
    {"switch", run_switch},
    {"itrace_start", run_itrace_start},
    {"aux", run_aux},
    {"lost", run_lost},
    {"round", run_round},
    {"ksymbol", run_ksymbol},
    {"text_poke", run_text_poke},
    {"hardware_id", run_hardware_id},
    {"sample", run_sample},
    {0},
};
