/* Exception tables in each encoding that the assembler can write, and cut short. */
#include "synth/profile/unwind_table.h"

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

static void assemble(struct text *program, int encoding)
{
    char *folder = workspace_new();
    struct text text = {0};

    text_printf(&text, source, encoding, encoding, SIZE, CALL, LANDING_PAD);
    workspace_write(folder, "program.s", text.data, text.size);
    assert_int_equal(workspace_run(folder, NULL,
                                   "as -o program.o program.s && "
                                   "ld -e 0 -Ttext=0x1000 -o program program.o && cat program",
                                   program),
                     0);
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

        assemble(&program, encodings[index]);
        unwind_table_read(&table, (struct bytes){(const uint8_t *)program.data, program.size});
        assert_true(unwind_table_find(&table, START + CALL, &entry));
        assert_int_equal(entry.start, START);
        assert_int_equal(entry.end, START + SIZE);
        assert_int_equal(unwind_table_landing_pad(&table, START + CALL), START + LANDING_PAD);
        assert_int_equal(unwind_table_landing_pad(&table, START + CALL + 2), 0);

        /* The table of call sites ends before the pad's offset. */
        table.call_sites.bytes.size -= 2;
        assert_int_equal(unwind_table_landing_pad(&table, START + CALL), 0);
        unwind_table_free(&table);
        text_free(&program);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_encoding_finds_the_landing_pad)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
