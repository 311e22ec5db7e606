/* Large recordings that hold trace. */
#include "tests/limits/large.h"
#include "tests/support/elf_builder.h"
#include "tests/support/trace_builder.h"

#include <elf.h>
#include <sys/mman.h>

enum {
    BASE = 0x401000,
    LEAF = 7, /* offsets in the code */
    RECURSE = 8,
    LEFT = 16,
    RIGHT = 29,
    PARENT = 1,
    BUILD_CPUS = 16,
    PARENT_MAPPINGS = 30,
    CHILD_MAPPINGS = 12,
    ROUND_PROCESSES = 1024,
    BUFFER_BYTES = 32 << 10, /* or a few more */
};

static const uint8_t small_code[] = {
    0xe8, 2,    0,    0,    0,    0x0f, 0x05, /* main: call leaf; syscall */
    0xc3,                                     /* leaf: ret */
    0x75, 5,                                  /* recurse: jnz done */
    0xe8, 0xf9, 0xff, 0xff, 0xff, 0xc3,       /* call recurse; done: ret */
    0x75, 10,                                 /* left: jnz done */
    0xe8, 0xf9, 0xff, 0xff, 0xff,             /* call left */
    0xe8, 1,    0,    0,    0,    0xc3,       /* call right; done: ret */
    0x75, 10,                                 /* right: jnz done */
    0xe8, 0xec, 0xff, 0xff, 0xff,             /* call left */
    0xe8, 0xf4, 0xff, 0xff, 0xff, 0xc3,       /* call right; done: ret */
};

static void begin(struct large *large, bool per_cpu)
{
    struct auxtrace_info_record info = large->settings.info;
    struct elf_builder program = {.type = ET_EXEC};

    if (!large->code.size)
        large->code = (struct bytes){small_code, sizeof(small_code)};
    VECTOR_PUSH(program.segments, (struct elf_segment){BASE, large->code});
    VECTOR_PUSH(program.functions, (struct elf_function){"main", BASE, LEAF});
    VECTOR_PUSH(program.functions, (struct elf_function){"leaf", BASE + LEAF, 1});
    VECTOR_PUSH(program.functions, (struct elf_function){"recurse", BASE + RECURSE, 8});
    VECTOR_PUSH(program.functions, (struct elf_function){"left", BASE + LEFT, 13});
    VECTOR_PUSH(program.functions, (struct elf_function){"right", BASE + RIGHT, 13});
    elf_builder_write(&program, ".", "app");
    info.per_cpu_buffers = per_cpu;
    info.switch_source = per_cpu ? SWITCHES_PER_TASK : SWITCHES_NONE;
    large_add_event(large, (uint32_t)info.pmu_type, 1, 1);
    writer_add(large->writer,
               &(struct record){.type = RECORD_AUXTRACE_INFO, .auxtrace_info = info});
}

static void add(struct large *large, struct sample_fields now, struct record record)
{
    record.misc |= PERF_RECORD_MISC_USER;
    record.sample = now;
    writer_add(large->writer, &record);
}

static void map_program(struct large *large, struct sample_fields now, uint64_t address)
{
    add(large, now,
        (struct record){.type = PERF_RECORD_MMAP2,
                        .mmap = {now.pid, now.tid, address, large->code.size, ELF_BUILDER_PAGE_SIZE,
                                 .protection = PROT_EXEC, .path = "/app"}});
}

static void put_psb(struct trace_builder *trace, uint64_t time)
{
    trace_put(trace, (struct packet){.kind = PACKET_PSB});
    trace_put(trace, (struct packet){.kind = PACKET_TSC, .payload = time});
    trace_put(trace, (struct packet){.kind = PACKET_MODE_EXEC, .payload = 1});
    trace_put(trace, (struct packet){.kind = PACKET_PSBEND});
}

static void put_tnt_bit(struct trace_builder *trace, bool taken)
{
    trace_put(trace, (struct packet){.kind = PACKET_TNT, .payload = taken, .detail = 1});
}

/* One run of main(), which is mapped at that address. */
static void put_run(struct trace_builder *trace, uint64_t time, uint64_t address)
{
    trace_put(trace, (struct packet){.kind = PACKET_TSC, .payload = time});
    trace_put_ip(trace, PACKET_TIP_PGE, address);
    put_tnt_bit(trace, true);
    trace_put(trace, (struct packet){.kind = PACKET_TIP_PGD});
}

/* Leaves the trace empty. */
static void send(struct large *large, struct trace_builder *trace, struct auxtrace_record buffer)
{
    buffer.data = trace_since(trace, 0);
    buffer.reference = (UINT64_C(1) << 40) + buffer.offset;
    if (buffer.data.size)
        writer_add(large->writer, &(struct record){.type = RECORD_AUXTRACE, .auxtrace = buffer});
    VECTOR_FREE(trace->bytes);
}

static uint64_t random_address(uint64_t time)
{
    return UINT64_C(0x7f0000000000) + (hash_pair(time, 0) >> 36 << 12);
}

/* It runs a little after each mapping, so that every version of its memory is in use. */
static void run_child(struct large *large, struct trace_builder *trace, struct sample_fields *now)
{
    struct task_record task = {now->pid, PARENT, now->tid, PARENT, now->time};

    add(large, *now, (struct record){.type = PERF_RECORD_FORK, .task = task});
    add(large, *now, (struct record){.type = PERF_RECORD_SWITCH});
    add(large, *now,
        (struct record){.type = PERF_RECORD_COMM,
                        .misc = PERF_RECORD_MISC_COMM_EXEC,
                        .comm = {now->pid, now->tid, "cc1"}});
    put_psb(trace, now->time + 5);
    for (int mapping = 0; mapping < CHILD_MAPPINGS; mapping++) {
        now->time += 100;
        map_program(large, *now, random_address(now->time));
        put_run(trace, now->time + 10, random_address(now->time));
    }
    now->time += 100;
    add(large, *now, (struct record){.type = PERF_RECORD_EXIT, .task = task});
    add(large, *now,
        (struct record){.type = PERF_RECORD_SWITCH, .misc = PERF_RECORD_MISC_SWITCH_OUT});
    now->time += 100;
}

/* Like a build: short processes, each with mappings of its own besides those that it inherits. */
void large_processes(struct large *large)
{
    struct trace_builder traces[BUILD_CPUS] = {0};
    struct sample_fields now = {.pid = PARENT, .tid = PARENT};

    begin(large, true);
    while (++now.time <= PARENT_MAPPINGS)
        map_program(large, now, random_address(now.time));
    for (uint32_t child = 1; child <= large->count; child++) {
        now.pid = now.tid = (int32_t)(PARENT + child);
        now.cpu = (int32_t)(child % BUILD_CPUS);
        run_child(large, &traces[now.cpu], &now);
        if (child % ROUND_PROCESSES && child < large->count)
            continue;
        for (int32_t cpu = 0; cpu < BUILD_CPUS; cpu++)
            send(large, &traces[cpu],
                 (struct auxtrace_record){.index = cpu, .tid = -1, .cpu = cpu});
        writer_add(large->writer, &(struct record){.type = RECORD_FINISHED_ROUND});
    }
}

/* The traces overlap in time, so that all are being decoded at once. */
static void write_traces(struct large *large, bool per_cpu, uint32_t first, uint32_t count)
{
    begin(large, per_cpu);
    map_program(large, (struct sample_fields){.pid = PARENT, .tid = PARENT, .time = 1}, BASE);
    for (int32_t index = (int32_t)first; index < (int32_t)(first + count); index++) {
        struct sample_fields now = {
            .pid = PARENT, .tid = PARENT + index, .cpu = per_cpu ? index : 0, .time = 2};
        struct trace_builder trace = {0};

        add(large, now,
            (struct record){.type = PERF_RECORD_COMM, .comm = {PARENT, now.tid, "app"}});
        if (per_cpu)
            add(large, now, (struct record){.type = PERF_RECORD_SWITCH});
        put_psb(&trace, 10);
        put_run(&trace, 100 + (uint64_t)index, BASE);
        put_run(&trace, 100 + (uint64_t)index + count, BASE);
        send(large, &trace,
             (struct auxtrace_record){
                 .index = index, .tid = per_cpu ? -1 : now.tid, .cpu = per_cpu ? index : -1});
    }
}

void large_threads(struct large *large)
{
    write_traces(large, false, 0, large->count);
}

void large_cpus(struct large *large)
{
    write_traces(large, true, 0, large->count);
}

/* One trace, with that number. */
void large_trace_number(struct large *large)
{
    write_traces(large, false, large->count, 1);
}

/* Starts the trace of one thread at that offset in the code. */
static struct trace_builder begin_one_thread(struct large *large, uint64_t offset)
{
    struct trace_builder trace = {0};

    begin(large, false);
    map_program(large, (struct sample_fields){.pid = PARENT, .tid = PARENT, .time = 1}, BASE);
    put_psb(&trace, 10);
    trace_put_ip(&trace, PACKET_TIP_PGE, BASE + offset);
    return trace;
}

static void end_one_thread(struct large *large, struct trace_builder *trace)
{
    trace_put(trace, (struct packet){.kind = PACKET_TIP_PGD});
    send(large, trace, (struct auxtrace_record){.tid = PARENT, .cpu = -1});
}

/* So many calls, and as many compressed returns, with no PSB between them. */
void large_call_depth(struct large *large)
{
    struct trace_builder trace = begin_one_thread(large, RECURSE);

    for (uint64_t bit = 0; bit <= 2 * (uint64_t)large->count; bit++)
        put_tnt_bit(&trace, bit >= large->count);
    end_one_thread(large, &trace);
}

static void put_tree(struct trace_builder *trace, uint32_t height)
{
    put_tnt_bit(trace, height == 1);
    for (int call = 0; height > 1 && call < 2; call++) {
        put_tree(trace, height - 1);
        put_tnt_bit(trace, true);
    }
}

/* A full binary tree of calls of that height, in which no two stacks are alike. */
void large_call_tree(struct large *large)
{
    struct trace_builder trace = begin_one_thread(large, LEFT);

    put_tree(&trace, large->count);
    end_one_thread(large, &trace);
}

/* So many buffers of one thread, a microsecond apart. Each has one run of main(), then filler. */
void large_buffers(struct large *large)
{
    begin(large, false);
    map_program(large, (struct sample_fields){.pid = PARENT, .tid = PARENT, .time = 1}, BASE);
    for (uint64_t index = 0; index < large->count; index++) {
        struct trace_builder trace = {0};

        put_psb(&trace, 1000 * index + 10);
        put_run(&trace, 1000 * index + 20, BASE);
        while (trace.bytes.count < BUFFER_BYTES)
            trace_put(&trace, (struct packet){.kind = PACKET_MNT});
        send(large, &trace,
             (struct auxtrace_record){.offset = index * BUFFER_BYTES, .tid = PARENT, .cpu = -1});
    }
}

/* So many conditional jumps in a row, each of which runs once, and then a system call. */
void large_blocks(struct large *large)
{
    size_t size = 2 * (size_t)large->count + 2;
    uint8_t *code = arena_allocate(&large->settings.arena, size);

    for (size_t at = 0; at < size; at += 2)
        memcpy(code + at, at + 2 < size ? (uint8_t[]){0x74, 0} : (uint8_t[]){0x0f, 0x05}, 2);
    large->code = (struct bytes){code, size};

    struct trace_builder trace = begin_one_thread(large, 0);

    for (uint32_t jump = 0; jump < large->count; jump++) {
        if (jump % 256 == 0)
            trace_put(&trace, (struct packet){.kind = PACKET_TSC, .payload = 100 + jump});
        put_tnt_bit(&trace, true);
    }
    end_one_thread(large, &trace);
}
