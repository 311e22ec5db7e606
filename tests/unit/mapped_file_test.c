/* Which DSO a map stands for, and which of its files are packed. */
#include "decoder/dso/packing.h"
#include "decoder/dwarf/srcline.h"
#include "decoder/process/location.h"
#include "tests/support/elf_builder.h"
#include "tests/support/machine_bench.h"
#include "tests/support/workspace.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/auxv.h>

#include <cmocka.h>

static struct dso *file_at(struct machine *machine, int32_t pid, uint64_t address)
{
    struct view view = view_of(machine, pid, pid);

    return view_find(&view, PERF_RECORD_MISC_USER, address)->dso;
}

static void a_build_id_that_follows_its_mapping_counts_until_the_code_is_read(void **state)
{
    struct machine *machine = ((struct machine_bench *)*state)->machine;

    write_code(*state, "app", TEXT, "main");
    map_code(machine, 7, TEXT, 0x1000, "/app");
    note_build_id(machine, PERF_RECORD_MISC_USER, "/app", 1);

    const struct code_status *status = dso_code_status(file_at(machine, 7, TEXT));

    assert_int_equal(status->state, CODE_WRONG_BUILD_ID);
    note_build_id(machine, PERF_RECORD_MISC_USER, "/app", 2);
    assert_int_equal(status->recorded_id.bytes[0], 1);
}

static void paths_with_one_hash_stay_apart(void **state)
{
    static const char *const paths[] = {"8yn0iYCKYHlIj4-BwPqk", "GReLUrM4wMqfg9yzV3KQ"};
    struct machine_bench *bench = *state;

    assert_int_equal(hash_bytes(paths[0], strlen(paths[0])),
                     hash_bytes(paths[1], strlen(paths[1])));
    for (uint8_t index = 0; index < 2; index++) {
        workspace_write(bench->folder, paths[index], "xy", 1U + index);
        note_build_id(bench->machine, PERF_RECORD_MISC_USER, paths[index], index);
        map_code(bench->machine, 7 + index, TEXT, 0, paths[index]);
    }
    for (uint8_t index = 0; index < 2; index++) {
        struct dso *file = file_at(bench->machine, 7 + index, TEXT);

        assert_string_equal(file->path, paths[index]);
        assert_int_equal(dso_code_status(file)->recorded_id.bytes[0], index);
        assert_int_equal(dso_srccode(file, paths[index], 1).size, 1 + index);
    }
}

static void the_first_program_among_the_mappings_chooses_the_vdso(void **state)
{
    struct machine_bench *bench = *state;
    struct elf_builder program = {.type = ET_EXEC, .is_32_bit = true};

    elf_builder_write(&program, bench->folder, "app");
    map_code(bench->machine, 7, 0x10000, 0, "//anon");
    map_code(bench->machine, 7, 0x20000, 0, "/gone");
    map_code(bench->machine, 7, TEXT, 0, "/app");
    map_code(bench->machine, 7, 0xf7000000, 0, "[vdso]");
    assert_string_equal(file_at(bench->machine, 7, 0xf7000000)->path, "[vdso32]");
}

static void a_vdso_without_a_build_id_is_our_own_and_is_packed_from_memory(void **state)
{
    const uint64_t address = UINT64_C(0x7ffff7fc1000);

    (void)state;
    if (!getauxval(AT_SYSINFO_EHDR))
        skip();

    struct machine *machine = machine_new(&(struct dso_options){0}, NULL);
    size_t count, found = 0;

    map_code(machine, 7, address, 0, "[vdso]");

    struct dso *vdso = file_at(machine, 7, address);
    const struct symbol *symbols = dso_symbols(vdso, &count);
    struct file_to_pack origin = dso_file_to_pack(vdso, DSO_FILE_CODE);
    char *name = dso_name_in_pack(vdso, DSO_FILE_CODE);

    for (size_t index = 0; index < count; index++)
        found += strstr(symbols[index].raw_name, "clock_gettime") != NULL;
    assert_true(found);
    assert_null(origin.path);
    assert_memory_equal(origin.bytes.data, ELFMAG, SELFMAG);
    assert_string_equal(strchr(name, '-'), "-_vdso_.code");
    free(name);
    machine_free(machine);
}

static void a_program_that_is_mapped_only_as_data_is_not_packed(void **state)
{
    struct machine *machine = ((struct machine_bench *)*state)->machine;

    write_code(*state, "app", TEXT, "main");
    machine_apply(machine, &(struct record){.type = PERF_RECORD_MMAP2,
                                            .cpumode = PERF_RECORD_MISC_USER,
                                            .mmap = {7, 7, TEXT, 0x1000, .path = "/app"}});
    assert_null(dso_file_to_pack(file_at(machine, 7, TEXT), DSO_FILE_CODE).path);
    map_code(machine, 7, TEXT, 0x1000, "/app");
    assert_non_null(dso_file_to_pack(file_at(machine, 7, TEXT), DSO_FILE_CODE).path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(a_build_id_that_follows_its_mapping_counts_until_the_code_is_read),
        MACHINE_TEST(paths_with_one_hash_stay_apart),
        MACHINE_TEST(the_first_program_among_the_mappings_chooses_the_vdso),
        MACHINE_TEST(a_vdso_without_a_build_id_is_our_own_and_is_packed_from_memory),
        MACHINE_TEST(a_program_that_is_mapped_only_as_data_is_not_packed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
