/* What side-band records do to threads and to the kernel, seen through views. */
#include "decoder/image/machine_state.h"
#include "decoder/image/symbol.h"
#include "tests/support/elf_draft.h"
#include "tests/support/workspace.h"

#include <linux/bpf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>

#include <cmocka.h>

#define KERNEL UINT64_C(0xffffffff81000000)
#define MODULE UINT64_C(0xffffffffc0000000)
#define TEXT 0x401000

struct fixture {
    char *folder, *kallsyms;
    struct machine *machine;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);

    fixture->folder = workspace_new();
    fixture->kallsyms = format_string("%s/kallsyms", fixture->folder);
    fixture->machine = machine_new(
        &(struct image_options){.symfs = fixture->folder, .kallsyms = fixture->kallsyms}, NULL);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;

    machine_free(fixture->machine);
    workspace_remove(fixture->folder);
    free(fixture->kallsyms);
    free(fixture);
    return 0;
}

static void write_code(const struct fixture *fixture, const char *path, uint64_t address,
                       const char *function)
{
    struct elf_draft draft = {.type = function ? ET_EXEC : ET_CORE};

    VECTOR_PUSH(draft.segments, (struct elf_segment){address, {(const uint8_t *)"abcdefgh", 8}});
    if (function)
        VECTOR_PUSH(draft.functions, (struct elf_function){function, address, 8});
    elf_draft_write(&draft, fixture->folder, path);
}

static void map(struct machine *machine, int32_t pid, uint64_t start, uint64_t offset,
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

static void fork_task(struct machine *machine, int32_t pid, int32_t tid, int32_t parent)
{
    machine_apply(
        machine, &(struct record){.type = PERF_RECORD_FORK, .task = {pid, parent, tid, parent, 0}});
}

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

static struct view view_of(struct machine *machine, int32_t pid, int32_t tid)
{
    return thread_view(machine_thread(machine, pid, tid));
}

static void assert_place(struct view view, uint64_t address, const char *expected)
{
    struct location location = view_resolve_target(&view, PERF_RECORD_MISC_USER, address);
    char *text = format_string("%s %s", location.symbol ? symbol_name(location.symbol) : "-",
                               location.mapping ? location.file_name : "-");

    assert_string_equal(text, expected);
    free(text);
}

static void assert_code(struct view view, uint64_t address, const char *expected)
{
    char code[5] = {0};

    mapping_read(address_space_find(&view.kernel, address), address, code, 4);
    assert_string_equal(code, expected);
}

static void threads_share_maps_and_processes_copy_them(void **state)
{
    struct fixture *fixture = *state;
    struct machine *machine = fixture->machine;

    write_code(fixture, "app", TEXT, "_Z4workv");
    assert_string_equal(view_of(machine, 0, 0).comm, "swapper");
    assert_string_equal(view_of(machine, 7, 7).comm, ":7");
    machine_apply(machine, &(struct record){.type = PERF_RECORD_COMM, .comm = {7, 7, "app"}});
    map(machine, 7, TEXT, 0x1000, "/app");
    fork_task(machine, 7, 8, 7);
    fork_task(machine, 9, 9, 7);

    struct view before = view_of(machine, 7, 8);

    map(machine, 7, TEXT, 0, "//anon");
    assert_place(before, TEXT, "work() /app");
    assert_place(view_of(machine, 7, 8), TEXT, "- /tmp/perf-7.map");
    assert_place(view_of(machine, 9, 9), TEXT, "work() /app");
    assert_string_equal(view_of(machine, 9, 9).comm, "app");
    assert_int_equal(machine_thread(machine, 9, 9)->index, 3);
}

static void a_thread_joins_its_process_late_and_a_reused_tid_starts_afresh(void **state)
{
    struct machine *machine = ((struct fixture *)*state)->machine;
    struct thread *early = machine_thread(machine, -1, 8);

    map(machine, 7, TEXT, 0, "/gone");
    assert_place(thread_view(early), TEXT, "- -");
    assert_ptr_equal(machine_thread(machine, 7, 8), early);
    assert_place(thread_view(early), TEXT, "- /gone");
    fork_task(machine, 8, 8, 1);
    assert_place(view_of(machine, 8, 8), TEXT, "- -");
    machine_apply(machine,
                  &(struct record){.type = PERF_RECORD_EXIT, .task = {.pid = 8, .tid = 8}});
    assert_null(machine_find_thread(machine, 8, 8));
}

static void write_kallsyms(const struct fixture *fixture, const char *text)
{
    workspace_write(fixture->folder, "kallsyms", text, strlen(text));
}

static void kallsyms_names_a_moved_kernel_and_its_modules(void **state)
{
    struct fixture *fixture = *state;
    struct machine *machine = fixture->machine;

    write_kallsyms(fixture, "\xef\xbb\xbf"
                            "FFFFFFFF80000000 T _text\r\n\r\n"
                            "ffffffff80000010 t local\r\n"
                            "not a symbol\r\n"
                            "ffffffff80000020 T __switch_to  \r\n"
                            "ffffffffc0000004 t play    [snd_pcm]");
    map(machine, -1, KERNEL, KERNEL, "[kernel.kallsyms]_text");
    view_of(machine, 0, 0);
    map(machine, -1, MODULE, 0, "/lib/snd-pcm.ko.zst");
    assert_place(view_of(machine, 0, 0), KERNEL + 0x1f, "local [kernel.kallsyms]");
    assert_place(view_of(machine, 0, 0), MODULE + 4, "play [snd_pcm]");
    assert_int_equal(machine_kernel_symbol(machine, "__switch_to", false), KERNEL + 0x20);
    assert_int_equal(machine_kernel_symbol(machine, "local", false), 0);
    assert_int_equal(machine_kernel_symbol(machine, "local", true), KERNEL + 0x10);
}

static void hidden_addresses_name_nothing(void **state)
{
    struct fixture *fixture = *state;

    write_kallsyms(fixture, "0000000000000000 T _text\n0000000000000000 T schedule\n");
    map(fixture->machine, -1, KERNEL, 0, "[kernel.kallsyms]_text");
    assert_place(view_of(fixture->machine, 0, 0), KERNEL, "- [kernel.kallsyms]");
}

static struct machine *boot_with_kcore(const struct fixture *fixture)
{
    write_kallsyms(fixture, "ffffffff81000000 T _text\n");
    write_code(fixture, "kcore", KERNEL, NULL);
    map(fixture->machine, -1, KERNEL, KERNEL, "[kernel.kallsyms]_text");
    return fixture->machine;
}

static void *read_unpoked_code(void *self)
{
    const struct view *view = self;
    char code[4];

    for (int round = 0; round < 200; round++)
        if (mapping_read(address_space_find(&view->kernel, KERNEL), KERNEL, code, 4) != 4 ||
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

    assert_int_not_equal(poked.kernel.lineage, pristine.kernel.lineage);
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
    struct machine *machine = ((struct fixture *)*state)->machine;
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

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(threads_share_maps_and_processes_copy_them),
        TEST(a_thread_joins_its_process_late_and_a_reused_tid_starts_afresh),
        TEST(kallsyms_names_a_moved_kernel_and_its_modules),
        TEST(hidden_addresses_name_nothing),
        TEST(a_view_keeps_its_code_while_pokes_go_on),
        TEST(an_ebpf_program_takes_its_code_from_kcore),
        TEST(ebpf_functions_take_their_code_from_the_header),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
