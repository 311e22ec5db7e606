/* ELF files whose tables point at nothing. */
#include "decoder/elf/elf_file.h"
#include "tests/support/elf_builder.h"
#include "tests/support/workspace.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    TEXT_SECTION = 1,
    STRING_SECTION = 3,
};

/* A program with one function, whose bytes a test changes and then opens. */
struct fixture {
    struct text bytes;
    Elf64_Shdr *sections;
    struct elf_file file;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);
    char *folder = workspace_new(), *path = format_string("%s/app", folder);
    struct elf_builder builder = {.type = ET_EXEC};

    VECTOR_PUSH(builder.segments, (struct elf_segment){0x401000, {(const uint8_t *)"code", 4}});
    VECTOR_PUSH(builder.functions, (struct elf_function){"main", 0x401000, 4});
    elf_builder_write(&builder, folder, "app");
    read_whole_file(path, &fixture->bytes);
    fixture->sections =
        (void *)(fixture->bytes.data + ((Elf64_Ehdr *)(void *)fixture->bytes.data)->e_shoff);
    free(path);
    workspace_remove(folder);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;

    elf_file_close(&fixture->file);
    text_free(&fixture->bytes);
    free(fixture);
    return 0;
}

static const struct elf_file *open_program(struct fixture *fixture)
{
    assert_true(elf_file_open_bytes(
        &fixture->file, (struct bytes){(const uint8_t *)fixture->bytes.data, fixture->bytes.size}));
    return &fixture->file;
}

static void a_section_whose_name_is_lost_hides_no_other(void **state)
{
    struct fixture *fixture = *state;

    fixture->sections[TEXT_SECTION].sh_name = UINT32_MAX;

    const struct elf_file *file = open_program(fixture);

    assert_string_equal(elf_section_at(file, TEXT_SECTION).name, "");
    assert_int_equal(elf_full_symbols(file).count, 2);
}

static void strings_without_a_last_terminator_give_no_symbols(void **state)
{
    struct fixture *fixture = *state;

    fixture->sections[STRING_SECTION].sh_size--;

    const struct elf_file *file = open_program(fixture);

    assert_non_null(elf_section_named(file, ".symtab").handle);
    assert_int_equal(elf_full_symbols(file).count, 0);
}

static void a_symbol_past_the_table_has_no_name_and_no_section(void **state)
{
    struct elf_symbols symbols = elf_full_symbols(open_program(*state));
    GElf_Sym symbol;

    assert_int_equal(elf_symbol_section(&symbols, 1), TEXT_SECTION);
    assert_int_equal(elf_symbol_section(&symbols, 2), SHN_UNDEF);
    assert_string_equal(elf_symbol_at(&symbols, 2, &symbol), "");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_section_whose_name_is_lost_hides_no_other),
        TEST(strings_without_a_last_terminator_give_no_symbols),
        TEST(a_symbol_past_the_table_has_no_name_and_no_section),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
