/* Exception tables in each encoding that the assembler can write, and cut short. */
#include "decoder/elf/unwind_table.h"

#include "tests/support/workspace.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <dwarf.h>

enum {
    START = 0x1000,
    SIZE = 16,
    CALL = 4,
    LANDING_PAD = 12,
};

/* One function with one call site. The encoding is that of the pointer to its table. */
static const char source[] = ".text\n"
                             ".cfi_startproc\n"
                             ".cfi_personality %d, table\n"
                             ".cfi_lsda %d, table\n"
                             ".fill %d, 1, 0x90\n"
                             ".cfi_endproc\n"
                             ".section .gcc_except_table, \"a\"\n"
                             "table: .byte 0xff, 0xff, 1, 4, %d, 2, %d, 0\n";

#define BUILD_64 "as -o program.o program.s && ld -e 0 -Ttext=0x1000 -o program program.o"

/* The commands make `program` from program.s. */
static void assemble(struct text *program, int encoding, const char *commands)
{
    char *folder = workspace_new(), *script = format_string("%s && cat program", commands);
    struct text text = {0};

    text_printf(&text, source, encoding, encoding, SIZE, CALL, LANDING_PAD);
    workspace_write(folder, "program.s", text.data, text.size);
    assert_int_equal(workspace_run(folder, NULL, script, program), 0);
    free(script);
    text_free(&text);
    workspace_remove(folder);
}

static void every_encoding_finds_the_landing_pad(void **state)
{
    static const int encodings[] = {
        DW_EH_PE_absptr,
        DW_EH_PE_udata2,
        DW_EH_PE_udata4,
        DW_EH_PE_udata8,
        DW_EH_PE_pcrel | DW_EH_PE_sdata2,
        DW_EH_PE_pcrel | DW_EH_PE_sdata4,
        DW_EH_PE_pcrel | DW_EH_PE_sdata8,
    };

    (void)state;
    for (size_t index = 0; index < COUNT_OF(encodings); index++) {
        struct text program = {0};
        struct unwind_table table = {0};
        struct unwind_entry entry;

        assemble(&program, encodings[index], BUILD_64);
        unwind_table_read(&table, (struct bytes){(const uint8_t *)program.data, program.size});
        assert_true(unwind_table_find(&table, START + CALL, &entry));
        assert_int_equal(entry.start, START);
        assert_int_equal(entry.end, START + SIZE);
        assert_int_equal(unwind_table_landing_pad(&table, START + CALL), START + LANDING_PAD);
        assert_int_equal(unwind_table_landing_pad(&table, START + CALL + 2), 0);

        /* The table of call sites ends before the pad's offset. */
        VECTOR_EACH (segment, table.segments)
            if (entry.call_sites - segment->address < segment->bytes.size)
                segment->bytes.size = entry.call_sites + 6 - segment->address;
        assert_int_equal(unwind_table_landing_pad(&table, START + CALL), 0);
        unwind_table_free(&table);
        text_free(&program);
    }
}

static uint64_t landing_pad_in(int encoding, const char *commands)
{
    struct text program = {0};
    struct unwind_table table;

    assemble(&program, encoding, commands);
    unwind_table_read(&table, (struct bytes){(const uint8_t *)program.data, program.size});

    uint64_t pad = unwind_table_landing_pad(&table, START + CALL);

    unwind_table_free(&table);
    text_free(&program);
    return pad;
}

static void a_pointer_of_32_bits_wraps_round(void **state)
{
    (void)state;
    assert_int_equal(landing_pad_in(DW_EH_PE_pcrel | DW_EH_PE_absptr,
                                    "as --32 -o program.o program.s && "
                                    "ld -m elf_i386 -e 0 -Ttext=0x1000 -o program program.o "
                                    "--section-start=.gcc_except_table=0x1800 "
                                    "--section-start=.eh_frame=0x3000"),
                     START + LANDING_PAD);
}

static void an_entry_of_an_unknown_version_is_passed_over(void **state)
{
    (void)state;
    assert_int_equal(landing_pad_in(DW_EH_PE_udata4,
                                    "echo '.section .eh_frame, \"a\"; .long 20, 0, 99, 0, 0, 0' | "
                                    "as -o odd.o && as -o program.o program.s && "
                                    "ld -e 0 -Ttext=0x1000 -o program odd.o program.o 2>/dev/null"),
                     START + LANDING_PAD);
}

static void the_table_of_call_sites_may_be_in_any_section(void **state)
{
    (void)state;
    assert_int_equal(landing_pad_in(DW_EH_PE_udata4,
                                    "sed -i s/.gcc_except_table/.rodata/ program.s && " BUILD_64),
                     START + LANDING_PAD);
}

static void a_program_without_section_headers_has_its_entries(void **state)
{
    (void)state;
    /* The zeros cover e_shoff, and then e_shnum and e_shstrndx. */
    assert_int_equal(
        landing_pad_in(DW_EH_PE_udata4,
                       BUILD_64 " --eh-frame-hdr && for at in 10 15; do "
                                "dd if=/dev/zero of=program bs=4 seek=$at count=1 conv=notrunc; "
                                "done"),
        START + LANDING_PAD);
}

/* The assembler's directives refuse these encodings, so the entries are written out. */
static void pointers_may_be_signed_indirect_aligned_or_count_from_the_function(void **state)
{
    static const struct {
        int encoding;
        const char *pointer;
    } cases[] = {
        {DW_EH_PE_pcrel | DW_EH_PE_sleb128, ".sleb128 table - ."},
        {DW_EH_PE_indirect | DW_EH_PE_pcrel | DW_EH_PE_sdata4, ".long slot - ."},
        {DW_EH_PE_aligned, ".balign 8, 0xee; .quad table"},
        {DW_EH_PE_funcrel | DW_EH_PE_udata4, ".long table - 0x1000"},
    };

    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        char *commands = format_string(
            "echo '.fill %d; .section .frames, \"a\"\n"
            "cie: .long 1f - . - 4, 0; .byte 1; .asciz \"zL\"; .byte 1, 0x78, 16, 1, %d\n"
            "table: .byte 0xff, 0xff, 1, 4, %d, 2, %d, 0; slot: .quad table\n"
            "1: .long 3f - . - 4, . - cie; .quad %d, %d; .byte 3f - 2f; 2: %s; 3:' >program.s "
            "&& " BUILD_64 " && objcopy --rename-section .frames=.eh_frame program",
            SIZE, cases[index].encoding, CALL, LANDING_PAD, START, SIZE, cases[index].pointer);

        assert_int_equal(landing_pad_in(0, commands), START + LANDING_PAD);
        free(commands);
    }
}

/* The last entry points to itself for its common part. The linker would not let that pass. */
static void entries_without_augmentation_are_absolute_and_need_a_common_part(void **state)
{
    struct text program = {0};
    struct unwind_table table;
    struct unwind_entry entry;

    (void)state;
    assemble(
        &program, DW_EH_PE_udata4,
        "echo '.section .frames, \"a\"\n"
        ".long 12, 0; .byte 1, 0, 1, 0x78, 16, 0, 0, 0\n"
        ".long 20, 20; .quad 0x5000, 32; .long 20, 4; .quad 0x4000, 32' >program.s && " BUILD_64
        " && objcopy --rename-section .frames=.eh_frame program");
    unwind_table_read(&table, (struct bytes){(const uint8_t *)program.data, program.size});
    assert_false(unwind_table_find(&table, 0x4010, &entry));
    assert_true(unwind_table_find(&table, 0x5010, &entry));
    assert_int_equal(entry.start, 0x5000);
    assert_int_equal(entry.end, 0x5020);
    unwind_table_free(&table);
    text_free(&program);
}

static void an_index_is_followed_only_if_it_is_sound(void **state)
{
    static const struct {
        int version, encoding;
        uint32_t pointer;
        uint64_t pad;
    } cases[] = {
        {1, DW_EH_PE_datarel | DW_EH_PE_sdata4, 0x100, START + LANDING_PAD},
        {2, DW_EH_PE_datarel | DW_EH_PE_sdata4, 0x100, 0},
        {1, DW_EH_PE_udata4, 0x900000, 0},
        {1, DW_EH_PE_indirect | DW_EH_PE_udata4, 0x900000, 0},
    };

    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        char *commands = format_string(
            BUILD_64 " --eh-frame-hdr --section-start=.eh_frame_hdr=0x3000 "
                     "--section-start=.eh_frame=0x3100 && "
                     "echo '.byte %d, %d, 3, 0xff; .long %u, 1, 0, 0' | as -o index.o && "
                     "objcopy -O binary -j .text index.o index && "
                     "objcopy --update-section .eh_frame_hdr=index "
                     "--rename-section .eh_frame=.frames program",
            cases[index].version, cases[index].encoding, cases[index].pointer);

        assert_int_equal(landing_pad_in(DW_EH_PE_udata4, commands), cases[index].pad);
        free(commands);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_encoding_finds_the_landing_pad),
        cmocka_unit_test(a_pointer_of_32_bits_wraps_round),
        cmocka_unit_test(an_entry_of_an_unknown_version_is_passed_over),
        cmocka_unit_test(the_table_of_call_sites_may_be_in_any_section),
        cmocka_unit_test(a_program_without_section_headers_has_its_entries),
        cmocka_unit_test(pointers_may_be_signed_indirect_aligned_or_count_from_the_function),
        cmocka_unit_test(an_index_is_followed_only_if_it_is_sound),
        cmocka_unit_test(entries_without_augmentation_are_absolute_and_need_a_common_part),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
