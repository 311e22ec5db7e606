/* The symbol tree, the choice among aliases, demangling, and build-ids. */
#include "decoder/elf/elf_file.h"
#include "decoder/symbols/aliases.h"

#include "tests/support/workspace.h"

#include <elf.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

/* Checks the rules of a red-black tree, and returns its black height. */
static int black_height(const struct symbol_tree *tree, uint32_t node, uint32_t parent)
{
    if (!node)
        return 0;

    const struct symbol_links *links = &tree->links.items[node];
    int height = black_height(tree, links->child[0], node);

    assert_int_equal(links->parent, parent);
    assert_false(links->red && (!parent || tree->links.items[parent].red));
    assert_int_equal(black_height(tree, links->child[1], node), height);
    return height + !links->red;
}

static void the_tree_stays_balanced_with_one_symbol_for_each_start(void **state)
{
    enum {
        STARTS = 500
    };
    struct symbol_tree tree = {.names = &(struct symbol_names){.demangling = DEMANGLE_NAMES}};
    bool used[STARTS] = {0};
    unsigned seed = 1;
    size_t index = 0;

    (void)state;
    for (int left = 2 * STARTS; left; left--) {
        uint64_t start = (uint64_t)rand_r(&seed) % STARTS;

        used[start] = true;
        symbol_tree_add(&tree, &(struct symbol){.start = start,
                                                .end = start + 1,
                                                .raw_name = "name",
                                                .binding = (uint8_t)(rand_r(&seed) % 3)});
    }
    merge_aliases(&tree);
    black_height(&tree, tree.root, 0);
    symbol_tree_compact(&tree);
    black_height(&tree, tree.root, 0);
    for (uint64_t start = 0; start < STARTS; start++)
        assert_ptr_equal(symbol_tree_find(&tree, start),
                         used[start] ? &tree.symbols.items[index++] : NULL);
    assert_int_equal(index, tree.symbols.count);
    symbol_tree_free(&tree);
}

/* Empty names, whose addresses tell the symbols apart. */
static const char names_by_number[400];

static uint64_t number_at(const struct symbol_tree *tree, uint64_t offset)
{
    const struct symbol *symbol = symbol_tree_find(tree, offset);

    return symbol ? (uint64_t)(symbol->raw_name - names_by_number) + 1 : 0;
}

static void overlaps_resolve_alike_however_the_tree_is_built(void **state)
{
    (void)state;
    for (unsigned round = 0, seed = 1; round < 200; round++) {
        struct symbol_names names = {.demangling = DEMANGLE_NOTHING};
        struct symbol_tree plain = {.names = &names}, quick = {.names = &names};
        uint64_t base = round % 2 ? UINT64_MAX - 3000 : 0;
        size_t number = 0;

        for (int table = 0; table < 2; table++) {
            for (unsigned left = round; left; left--) {
                uint64_t start = base + (round % 5 ? (uint64_t)rand_r(&seed) % 3000 : number * 7);
                uint64_t size = (uint64_t)rand_r(&seed) % (left % 16 ? 12 : 200);
                struct symbol symbol = {
                    .start = start, .end = start + size, .raw_name = &names_by_number[number++]};

                symbol_tree_add(&plain, &symbol);
                symbol_tree_defer(&quick, symbol, start);
            }
            symbol_tree_link(&quick);
            if (round % 3) {
                merge_aliases(&plain);
                merge_aliases(&quick);
            }
        }
        symbol_tree_compact(&quick);
        for (uint64_t offset = base - 100; offset != base + 3300; offset++)
            assert_int_equal(number_at(&quick, offset), number_at(&plain, offset));
        symbol_tree_free(&plain);
        symbol_tree_free(&quick);
    }
}

static void aliases_are_ranked_as_perf_ranks_them(void **state)
{
    /* Each is better than the next. */
    static const struct symbol ranked[] = {
        {.end = 4, .binding = STB_GLOBAL, .raw_name = "_ZN4shop5priceEv"},
        {.end = 4, .binding = STB_GLOBAL, .raw_name = "sys_read"},
        {.end = 4, .binding = STB_GLOBAL, .raw_name = "SyS_read"},
        {.end = 4, .binding = STB_GLOBAL, .raw_name = "read"},
        {.end = 4, .binding = STB_GLOBAL, .raw_name = "__libc_read"},
        {.end = 4, .binding = STB_LOCAL, .raw_name = "read_local"},
        {.end = 4, .binding = STB_WEAK, .raw_name = "read_weakly"},
        {.end = 0, .binding = STB_GLOBAL, .raw_name = "read_without_size"},
    };

    (void)state;
    for (size_t one = 0; one < COUNT_OF(ranked); one++)
        for (size_t other = 0; other < COUNT_OF(ranked); other++)
            if (one != other)
                assert_int_equal(perf_prefers_alias(&ranked[one], &ranked[other], DEMANGLE_NAMES),
                                 one < other);
}

static void assert_demangles(const char *name, enum demangling mode, const char *expected)
{
    char *result = demangle(name, mode);

    assert_string_equal(result ? result : "(unchanged)", expected ? expected : "(unchanged)");
    free(result);
}

static void names_are_spelled_as_perf_spells_them(void **state)
{
    static const char *const cases[][2] = {
        {"_ZN4shop5priceEl", "shop::price(long)"},
        {"_ZN4shop5priceEl.cold", "shop::price(long) [clone .cold]"},
        {"_ZN4core3fmt5write17h0123456789abcdeeE", "core::fmt::write"},
        {"_ZN28_$LT$a..B$u20$as$u20$c.D$GT$4drop17h0123456789abcdeeE", "<a::B as c-D>::drop"},
        {"_ZN1a11_$u7b$$u7d$17h0123456789abcdeeE", "a::_$u7b$$u7d$::h0123456789abcdee"},
        {"_ZN1a17haaaaaaaaaaaaaaaaE", "a::haaaaaaaaaaaaaaaa"},
        {"camlStdlib__list__$2b_42", "Stdlib.list.+_42"},
        {"Ljava/lang/Text;find([BLjava/lang/Object;J)I",
         "java.lang.Text.find(byte[], java.lang.Object, long)"},
        {"Ljava/lang/Object;<init>()V", "java.lang.Object<init>()"},
        {"caml_alloc", NULL},
        {"Lone;two(", NULL},
        {"Lone;two)(I", NULL},
        {"main", NULL},
        {"", NULL},
    };

    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        assert_demangles(cases[index][0], DEMANGLE_NAMES, cases[index][1]);
        assert_demangles(cases[index][0], DEMANGLE_NOTHING, NULL);
    }
    assert_demangles("f", DEMANGLE_NAMES, NULL);
    assert_demangles("f", DEMANGLE_TYPE_CODES, "float");
}

static void a_name_that_doubles_at_every_step_stays_mangled(void **state)
{
    char name[512] = "_Z1f1pIiiE";

    (void)state;
    for (const char *level = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *level; level++)
        snprintf(name + strlen(name), 16, "S_IS%c_S%c_E", *level, *level);
    assert_demangles(name, DEMANGLE_NAMES, NULL);
    name[strlen("_Z1f1pIiiES_IS0_S0_E")] = '\0';
    assert_demangles(name, DEMANGLE_NAMES, "f(p<int, int>, p<p<int, int>, p<int, int> >)");
}

static void a_build_id_is_found_among_notes_of_either_alignment(void **state)
{
    enum {
        GNU = 'G' | 'N' << 8 | 'U' << 16
    };
    static const uint32_t narrow[] = {4, 4, NT_GNU_ABI_TAG, GNU, 0, 4, 4, NT_GNU_BUILD_ID, GNU, 7};
    static const uint32_t wide[] = {4, 4, NT_GNU_ABI_TAG, GNU, 0, 0, 4, 4, NT_GNU_BUILD_ID, GNU, 7};
    struct build_id ids[] = {
        build_id_from_notes((struct bytes){(const uint8_t *)narrow, sizeof(narrow)}, 4),
        build_id_from_notes((struct bytes){(const uint8_t *)wide, sizeof(wide)}, 8),
    };

    (void)state;
    for (size_t index = 0; index < COUNT_OF(ids); index++) {
        assert_int_equal(ids[index].size, 4);
        assert_int_equal(ids[index].bytes[0], 7);
    }
}

static void compress_tables(const char *path)
{
    int descriptor = open(path, O_RDWR);
    Elf *elf = elf_begin(descriptor, ELF_C_RDWR, NULL);
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        assert_non_null(elf_getdata(section, NULL));
        assert_non_null(gelf_getshdr(section, &header));
        if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_STRTAB)
            assert_int_equal(elf_compress(section, ELFCOMPRESS_ZLIB, ELF_CHF_FORCE), 1);
    }
    assert_true(elf_update(elf, ELF_C_WRITE) > 0);
    elf_end(elf);
    close(descriptor);
}

static void compressed_tables_give_their_symbols(void **state)
{
    char *folder = workspace_new(), *path = format_string("%s/object", folder);
    struct text output = {0};
    struct elf_file file;

    (void)state;
    assert_int_equal(workspace_run(folder, NULL, "echo 'nop; second: nop' | as -o object", &output),
                     0);
    elf_version(EV_CURRENT);
    compress_tables(path);
    assert_true(elf_file_open(&file, path, false));
    /* The second time, they are already expanded. */
    for (int round = 0; round < 2; round++) {
        struct elf_symbols symbols = elf_full_symbols(&file);
        GElf_Sym symbol;

        assert_string_equal(elf_symbol_at(&symbols, symbols.count - 1, &symbol), "second");
        assert_int_equal(symbol.st_value, 1);
    }
    elf_file_close(&file);
    text_free(&output);
    free(path);
    workspace_remove(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tree_stays_balanced_with_one_symbol_for_each_start),
        cmocka_unit_test(overlaps_resolve_alike_however_the_tree_is_built),
        cmocka_unit_test(aliases_are_ranked_as_perf_ranks_them),
        cmocka_unit_test(names_are_spelled_as_perf_spells_them),
        cmocka_unit_test(a_build_id_is_found_among_notes_of_either_alignment),
        cmocka_unit_test(compressed_tables_give_their_symbols),
        cmocka_unit_test(a_name_that_doubles_at_every_step_stays_mangled),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
