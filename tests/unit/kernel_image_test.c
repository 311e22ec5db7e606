/* The kernel's names and code, from kallsyms, kcore, pokes and eBPF programs. */
#include "tests/support/elf_builder.h"
#include "tests/support/machine_bench.h"
#include "tests/support/workspace.h"

#include <linux/bpf.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define KERNEL UINT64_C(0xffffffff81000000)
#define MODULE UINT64_C(0xffffffffc0000000)

static void poke(struct machine *machine, uint64_t address, const char *bytes)
{
    machine_apply(machine, &(struct record){.type = PERF_RECORD_TEXT_POKE,
                                            .cpumode = PERF_RECORD_MISC_KERNEL,
                                            .text_poke = {.address = address,
                                                          .new_bytes = {(const uint8_t *)bytes,
                                                                        strlen(bytes)}}});
}

static void ksymbol(struct machine *machine, struct ksymbol_record record)
{
    machine_apply(machine, &(struct record){.type = PERF_RECORD_KSYMBOL, .ksymbol = record});
}

static void assert_code(struct view view, uint64_t address, const char *expected)
{
    char code[5] = {0};

    map_read(maps_find(&view.kernel, address), address, code, 4);
    assert_string_equal(code, expected);
}

static void write_kallsyms(const struct machine_bench *bench, const char *text)
{
    workspace_write(bench->folder, "kallsyms", text, strlen(text));
}

static void kallsyms_names_a_moved_kernel_and_its_modules(void **state)
{
    struct machine_bench *bench = *state;
    struct machine *machine = bench->machine;

    write_kallsyms(bench, "\xef\xbb\xbf"
                          "FFFFFFFF80000000 T _text\r\n\r\n"
                          "ffffffff80000010 t local\r\n"
                          "not a symbol\r\n"
                          "ffffffff80000020 T __switch_to  \r\n"
                          "ffffffffc0000004 t play    [snd_pcm]");
    map_code(machine, -1, KERNEL, KERNEL, "[kernel.kallsyms]_text");
    view_of(machine, 0, 0);
    map_code(machine, -1, MODULE, 0, "/lib/snd-pcm.ko.zst");
    assert_place(view_of(machine, 0, 0), KERNEL + 0x1f, "local [kernel.kallsyms]");
    assert_place(view_of(machine, 0, 0), MODULE + 4, "play [snd_pcm]");
    assert_int_equal(machine_kernel_symbol(machine, "__switch_to", false), KERNEL + 0x20);
    assert_int_equal(machine_kernel_symbol(machine, "local", false), 0);
    assert_int_equal(machine_kernel_symbol(machine, "local", true), KERNEL + 0x10);
}

static void hidden_addresses_name_nothing(void **state)
{
    struct machine_bench *bench = *state;

    write_kallsyms(bench, "0000000000000000 T _text\n0000000000000000 T schedule\n");
    map_code(bench->machine, -1, KERNEL, 0, "[kernel.kallsyms]_text");
    assert_place(view_of(bench->machine, 0, 0), KERNEL, "- [kernel.kallsyms]");
}

static struct machine *boot_with_kcore(const struct machine_bench *bench)
{
    write_kallsyms(bench, "ffffffff81000000 T _text\n");
    write_code(bench, "kcore", KERNEL, NULL);
    map_code(bench->machine, -1, KERNEL, KERNEL, "[kernel.kallsyms]_text");
    return bench->machine;
}

static void *read_unpoked_code(void *self)
{
    const struct view *view = self;
    char code[4];

    for (int round = 0; round < 200; round++)
        if (map_read(maps_find(&view->kernel, KERNEL), KERNEL, code, 4) != 4 ||
            memcmp(code, "aXcd", 4) != 0 ||
            !view_resolve(view, PERF_RECORD_MISC_KERNEL, KERNEL).symbol)
            return NULL;
    return self;
}

static void a_view_keeps_its_code_while_pokes_go_on(void **state)
{
    struct machine *machine = boot_with_kcore(*state);
    struct view pristine = view_of(machine, 0, 0);
    pthread_t reader;
    void *result;

    poke(machine, KERNEL + 1, "X");

    struct view poked = view_of(machine, 0, 0);

    assert_int_not_equal(poked.kernel.id, pristine.kernel.id);
    pthread_create(&reader, NULL, read_unpoked_code, &poked);
    for (int round = 0; round < 5000; round++) {
        poke(machine, KERNEL + 1, round % 2 ? "YZ" : "ZY");
        assert_code(view_of(machine, 0, 0), KERNEL, round % 2 ? "aYZd" : "aZYd");
    }
    pthread_join(reader, &result);
    assert_non_null(result);
    assert_code(pristine, KERNEL, "abcd");
}

static void an_ebpf_program_takes_its_code_from_kcore(void **state)
{
    struct machine *machine = boot_with_kcore(*state);
    struct ksymbol_record program = {KERNEL + 4, 4, PERF_RECORD_KSYMBOL_TYPE_BPF, 0, "bpf_prog_1"};

    ksymbol(machine, program);
    assert_place(view_of(machine, 0, 0), KERNEL + 4, "bpf_prog_1 bpf_prog_1");
    assert_code(view_of(machine, 0, 0), KERNEL + 4, "efgh");
    program.flags = PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    ksymbol(machine, program);
    assert_place(view_of(machine, 0, 0), KERNEL + 4, "_text [kernel.kallsyms]");
    assert_code(view_of(machine, 0, 0), KERNEL + 4, "efgh");
}

static void ebpf_functions_take_their_code_from_the_header(void **state)
{
    struct machine *machine = ((struct machine_bench *)*state)->machine;
    const struct {
        uint32_t alignment, count, info_size, data_size;
        uint64_t arrays;
        struct bpf_prog_info info;
        uint64_t addresses[2];
        uint32_t sizes[2];
        char code[8];
    } section = {0,
                 1,
                 sizeof(struct bpf_prog_info),
                 32,
                 0,
                 {.nr_jited_ksyms = 2,
                  .nr_jited_func_lens = 2,
                  .jited_func_lens = 16,
                  .jited_prog_insns = 24,
                  .jited_prog_len = 7},
                 {MODULE, MODULE + 0x40},
                 {4, 3},
                 "mainsub"};

    for (size_t size = 0; size <= sizeof(section) - 4; size++) {
        assert_null(bpf_code_find(&machine->kernel.bpf, MODULE, 4).data);
        bpf_code_read(&machine->kernel.bpf, (struct bytes){(const uint8_t *)&section + 4, size});
    }
    ksymbol(machine, (struct ksymbol_record){MODULE + 0x40, 3, PERF_RECORD_KSYMBOL_TYPE_BPF, 0,
                                             "bpf_prog_2"});
    assert_code(view_of(machine, 0, 0), MODULE + 0x40, "sub");
}

static void a_kcore_that_is_not_elf_leaves_the_names(void **state)
{
    struct machine_bench *bench = *state;
    struct machine *machine = boot_with_kcore(bench);

    workspace_write(bench->folder, "kcore", "no core", 7);
    assert_place(view_of(machine, 0, 0), KERNEL, "_text [kernel.kallsyms]");
    assert_code(view_of(machine, 0, 0), KERNEL, "");
}

static void a_kernel_symbol_is_found_in_any_segment_of_kcore(void **state)
{
    struct machine_bench *bench = *state;
    struct machine *machine = boot_with_kcore(bench);
    struct elf_builder core = {.type = ET_CORE};
    const struct bytes code = {(const uint8_t *)"abcd", 4};

    VECTOR_PUSH(core.segments, (struct elf_segment){KERNEL - 0x100000, code});
    VECTOR_PUSH(core.segments, (struct elf_segment){KERNEL, code});
    elf_builder_write(&core, bench->folder, "kcore");
    assert_int_equal(machine_kernel_symbol(machine, "_text", false), KERNEL);
}

static void a_kernel_symbol_is_the_one_that_names_its_address(void **state)
{
    struct machine *machine = boot_with_kcore(*state);

    write_kallsyms(*state, "ffffffff81000000 T _text\n"
                           "ffffffff81000001 T dropped\n"
                           "ffffffff81000001 t kept\n"
                           "ffffffff81000002 T kept\n"
                           "ffffffff81000004 T last\n"
                           "ffffffff81000003 T out_of_order\n");
    assert_int_equal(machine_kernel_symbol(machine, "kept", true), KERNEL + 1);
    assert_int_equal(machine_kernel_symbol(machine, "kept", false), KERNEL + 2);
    assert_false(kernel_load(&machine->kernel)->dso->symbols_loaded);
    assert_int_equal(machine_kernel_symbol(machine, "dropped", true), 0);
    assert_int_equal(machine_kernel_symbol(machine, "out_of_order", false), KERNEL + 3);
    assert_place(view_of(machine, 0, 0), KERNEL + 4, "last [kernel.kallsyms]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(kallsyms_names_a_moved_kernel_and_its_modules),
        MACHINE_TEST(hidden_addresses_name_nothing),
        MACHINE_TEST(a_view_keeps_its_code_while_pokes_go_on),
        MACHINE_TEST(an_ebpf_program_takes_its_code_from_kcore),
        MACHINE_TEST(ebpf_functions_take_their_code_from_the_header),
        MACHINE_TEST(a_kcore_that_is_not_elf_leaves_the_names),
        MACHINE_TEST(a_kernel_symbol_is_found_in_any_segment_of_kcore),
        MACHINE_TEST(a_kernel_symbol_is_the_one_that_names_its_address),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
