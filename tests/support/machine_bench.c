#include "tests/support/machine_bench.h"

#include "decoder/process/location.h"
#include "tests/support/elf_builder.h"
#include "tests/support/workspace.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>

#include <cmocka.h>

int machine_bench_set_up(void **state)
{
    struct machine_bench *bench = *state = NEW(struct machine_bench);

    bench->folder = workspace_new();
    bench->kallsyms = format_string("%s/kallsyms", bench->folder);
    bench->machine = machine_new(
        &(struct dso_options){.symfs = bench->folder, .kallsyms = bench->kallsyms}, NULL);
    return 0;
}

int machine_bench_tear_down(void **state)
{
    struct machine_bench *bench = *state;

    machine_free(bench->machine);
    workspace_remove(bench->folder);
    free(bench->kallsyms);
    free(bench);
    return 0;
}

void write_code(const struct machine_bench *bench, const char *path, uint64_t address,
                const char *function)
{
    struct elf_builder builder = {.type = function ? ET_EXEC : ET_CORE};

    VECTOR_PUSH(builder.segments, (struct elf_segment){address, {(const uint8_t *)"abcdefgh", 8}});
    if (function)
        VECTOR_PUSH(builder.functions, (struct elf_function){function, address, 8});
    elf_builder_write(&builder, bench->folder, path);
}

void map_code(struct machine *machine, int32_t pid, uint64_t start, uint64_t offset,
              const char *path)
{
    machine_apply(machine, &(struct record){.type = PERF_RECORD_MMAP2,
                                            .cpumode = pid < 0 ? PERF_RECORD_MISC_KERNEL
                                                               : PERF_RECORD_MISC_USER,
                                            .mmap = {.pid = pid,
                                                     .tid = pid,
                                                     .start = start,
                                                     .size = 0x1000,
                                                     .file_offset = offset,
                                                     .protection = PROT_EXEC,
                                                     .path = path}});
}

struct view view_of(struct machine *machine, int32_t pid, int32_t tid)
{
    return thread_view(machine_thread(machine, pid, tid));
}

void assert_place(struct view view, uint64_t address, const char *expected)
{
    struct location location = view_resolve_target(&view, PERF_RECORD_MISC_USER, address);
    char *text = format_string("%s %s", location.symbol ? symbol_name(location.symbol) : "-",
                               location.map ? location.file_name : "-");

    assert_string_equal(text, expected);
    free(text);
}

void note_build_id(struct machine *machine, uint8_t cpumode, const char *path, uint8_t id)
{
    machine_apply(machine, &(struct record){.type = RECORD_BUILD_ID,
                                            .build_id = {0, cpumode, {1, {id}}, path}});
}
