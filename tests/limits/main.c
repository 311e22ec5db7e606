/* large KIND COUNT: writes a recording to stdout, in the pipe format if that is a pipe. */
#include "decoder/perf_data/layout.h"
#include "tests/limits/large.h"
#include "tests/support/workspace.h"

#include <unistd.h>
#include <zstd.h>

enum {
    IDS_PER_EVENT = 4096,
    FILLER_SIZE = 1 << 15,
};

void large_add_event(struct large *large, uint32_t type, uint64_t first_id, uint32_t id_count)
{
    struct perf_event_attr attr = {
        .type = type,
        .config = large->settings.config,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW,
        .exclude_kernel = 1,
        .sample_id_all = 1,
        .context_switch = 1,
    };
    uint64_t *ids = allocate(id_count, sizeof(*ids));

    for (uint32_t index = 0; index < id_count; index++)
        ids[index] = first_id + index;
    writer_add_event(large->writer, "event", &attr, ids, id_count);
    free(ids);
}

static void add_sample(struct writer *writer, uint64_t id, uint64_t time, size_t raw_size)
{
    static const uint8_t zeros[FILLER_SIZE];

    writer_add(writer,
               &(struct record){.type = PERF_RECORD_SAMPLE,
                                .misc = PERF_RECORD_MISC_USER,
                                .sample = {.id = id, .time = time, .raw = {zeros, raw_size}}});
}

static void events(struct large *large)
{
    for (uint32_t id = 1; id <= large->count; id++)
        large_add_event(large, PERF_TYPE_RAW, id, 1);
    add_sample(large->writer, large->count, 1, 0);
}

static void event_ids(struct large *large)
{
    for (uint32_t done = 0; done < large->count; done += IDS_PER_EVENT)
        large_add_event(large, PERF_TYPE_RAW, done + 1,
                        large->count - done < IDS_PER_EVENT ? large->count - done : IDS_PER_EVENT);
    add_sample(large->writer, large->count, 1, 0);
}

/* Each takes 104 bytes. */
static void build_ids(struct large *large)
{
    struct build_id_record entry = {.pid = -1, .cpumode = PERF_RECORD_MISC_USER, .id = {20, {1}}};

    for (uint32_t index = 0; index < large->count; index++) {
        char path[68];

        snprintf(path, sizeof(path), "/%066u", index);
        entry.path = arena_copy_string(&large->settings.arena, path);
        VECTOR_PUSH(large->settings.features.build_ids, entry);
    }
    large_add_event(large, PERF_TYPE_RAW, 1, 1);
    add_sample(large->writer, 1, 1, 0);
}

static void begin_directory(struct large *large, uint64_t version)
{
    large->settings.features.sections[FEATURE_DIRECTORY] =
        (struct bytes){arena_copy(&large->settings.arena, &version, 8), 8};
    large_add_event(large, PERF_TYPE_RAW, 1, 1);
}

static void directory_version(struct large *large)
{
    begin_directory(large, large->count);
}

/* Also writes data.0 and so on, with one sample each, in the current folder. */
static void data_files(struct large *large)
{
    begin_directory(large, 1);
    for (uint32_t index = 0; index < large->count; index++) {
        struct {
            struct perf_event_header header;
            uint64_t id, ip, thread, time, cpu;
            uint32_t raw_size, raw;
        } sample = {{PERF_RECORD_SAMPLE, 0, sizeof(sample)}, 1, 0, 0, index + 1, 0, 4, 0};
        char name[32];

        snprintf(name, sizeof(name), "data.%u", index);
        workspace_write(".", name, &sample, sizeof(sample));
    }
}

/* Samples of 32 KiB, with no round that would let them go. */
static void waiting_samples(struct large *large)
{
    large_add_event(large, PERF_TYPE_RAW, 1, 1);
    for (uint32_t time = 1; time <= large->count; time++)
        add_sample(large->writer, 1, time, FILLER_SIZE);
}

/* They patch one trampoline over and over, with a sample after each. */
static void text_pokes(struct large *large)
{
    const uint64_t start = UINT64_C(0xffffffffc0000000);
    struct record record = {
        .type = PERF_RECORD_KSYMBOL,
        .misc = PERF_RECORD_MISC_KERNEL,
        .ksymbol = {start, 1 << 20, PERF_RECORD_KSYMBOL_TYPE_OOL, 0, "trampoline"}};

    large_add_event(large, PERF_TYPE_RAW, 1, 1);
    writer_add(large->writer, &record);
    record.type = PERF_RECORD_TEXT_POKE;
    for (uint32_t poke = 0; poke < large->count; poke++) {
        record.text_poke = (struct text_poke_record){.address = start + poke % (1 << 20),
                                                     .new_bytes = {(const uint8_t *)"\x90", 1}};
        writer_add(large->writer, &record);
        add_sample(large->writer, 1, 0, 0);
    }
}

/* Compressed records that expand to 16 MiB each. */
static void expansions(struct large *large)
{
    const size_t size = (size_t)16 << 20;
    uint8_t *records = allocate(size, 1), packed[RECORD_SIZE_LIMIT];
    struct perf_event_header header = {RECORD_CPU_MAP, 0, FILLER_SIZE};

    for (size_t offset = 0; offset < size; offset += FILLER_SIZE)
        memcpy(records + offset, &header, sizeof(header));
    header.type = RECORD_COMPRESSED;
    header.size = (uint16_t)(8 + ZSTD_compress(packed + 8, sizeof(packed) - 8, records, size, 1));
    memcpy(packed, &header, sizeof(header));
    free(records);
    large_add_event(large, PERF_TYPE_RAW, 1, 1);
    for (uint32_t copy = 0; copy < large->count; copy++)
        writer_copy(large->writer,
                    &(struct record){.type = header.type, .raw = {packed, header.size}});
}

static const struct {
    const char *name;
    void (*write)(struct large *large);
} kinds[] = {
    {"events", events},
    {"event-ids", event_ids},
    {"build-ids", build_ids},
    {"data-files", data_files},
    {"waiting-samples", waiting_samples},
    {"expansions", expansions},
    {"processes", large_processes},
    {"threads", large_threads},
    {"cpus", large_cpus},
    {"trace-number", large_trace_number},
    {"call-depth", large_call_depth},
    {"call-tree", large_call_tree},
    {"buffers", large_buffers},
    {"blocks", large_blocks},
    {"text-pokes", text_pokes},
    {"directory-version", directory_version},
};

int main(int argc, char **argv)
{
    struct large large = {0};
    struct failure failure;
    size_t kind = 0;

    while (argc == 3 && kind < COUNT_OF(kinds) && strcmp(argv[1], kinds[kind].name) != 0)
        kind++;
    if (argc != 3 || kind == COUNT_OF(kinds))
        give_up("usage: large KIND COUNT");
    builder_init(&large.settings);
    large.count = (uint32_t)strtoul(argv[2], NULL, 10);
    large.writer =
        writer_new(stdout, "stdout",
                   &(struct writer_options){.pipe = lseek(STDOUT_FILENO, 0, SEEK_CUR) < 0,
                                            .features = &large.settings.features});
    kinds[kind].write(&large);
    if (!writer_finish(large.writer, &failure))
        give_up("%s", failure.message);
    builder_free(&large.settings);
    return 0;
}
