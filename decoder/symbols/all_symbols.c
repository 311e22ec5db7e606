#include "decoder/symbols/all_symbols.h"

#include "decoder/symbols/aliases.h"
#include "decoder/symbols/elf_symbols.h"
#include "decoder/symbols/go_table.h"
#include "decoder/symbols/plt.h"

static void add_go_function(void *self, const struct go_function *function)
{
    struct dso *file = self;
    uint64_t offset;

    if (elf_offset_of(&file->program, function->start, &offset))
        symbol_tree_add(&file->all_symbols, &(struct symbol){
                                                .start = offset,
                                                .end = offset + (function->end - function->start),
                                                .raw_name = function->name,
                                                .file = file,
                                                .binding = STB_LOCAL,
                                                .type = STT_FUNC,
                                            });
}

/* MiniDebugInfo: a compressed ELF file, with the symbols that .dynsym lacks. */
static void add_mini_debug_symbols(struct dso *file)
{
    struct elf_section section = elf_section_named(&file->program, ".gnu_debugdata");
    char *shown = format_string("%s(.gnu_debugdata)", file->path);

    if (elf_file_open_compressed(&file->mini_debug, elf_section_bytes(&section), shown))
        add_table_symbols(file, &file->all_symbols, &file->mini_debug, &file->program, ".symtab");
    free(shown);
}

/* `function` is the last before the symbol that was no such label, or NULL. */
static bool is_inner_label(const struct symbol *symbol, const struct symbol *function)
{
    return symbol->type == STT_NOTYPE && symbol->binding == STB_LOCAL && function &&
           function->type == STT_FUNC && symbol->start < function->end;
}

static bool has_inner_label(const struct symbol_tree *tree)
{
    for (size_t index = 1; index < tree->symbols.count; index++)
        if (is_inner_label(&tree->symbols.items[index], &tree->symbols.items[index - 1]))
            return true;
    return false;
}

/* Assembly leaves labels inside functions, and so does a switch in 32-bit code. */
static void make_labels_aliases(struct dso *file)
{
    struct symbol_tree *tree = &file->all_symbols;

    VECTOR_EACH (symbol, file->symbols.symbols) {
        struct symbol *function = tree->root ? &VECTOR_LAST(tree->symbols) : NULL;

        if (!is_inner_label(symbol, function)) {
            symbol_tree_add(tree, symbol);
            continue;
        }
        /* In front, since the rest of the list is perf's too. */
        for (const struct symbol *label = symbol; label; label = label->alias) {
            struct symbol *copy = arena_copy(&tree->aliases, label, sizeof(*label));

            copy->alias = function->alias;
            function->alias = copy;
        }
    }
}

void read_more_symbols(struct dso *file)
{
    const struct elf_file *program = file_trusted_program(file);

    if (file->kind != DSO_PROGRAM || !program)
        return;
    if (file->debug.elf || elf_full_symbols(program).count) {
        if (has_inner_label(&file->symbols))
            make_labels_aliases(file);
        return;
    }
    go_table_read(program, add_go_function, file);
    add_mini_debug_symbols(file);
    /* Where perf has no symbol at all, it does not name the PLT entries either. */
    if (!file->all_symbols.root && file->symbols.root)
        return;
    add_table_symbols(file, &file->all_symbols, program, program, ".dynsym");
    settle_aliases(&file->all_symbols, file_demangling(file));
    add_plt_symbols(file, &file->all_symbols, program);
    symbol_tree_compact(&file->all_symbols);
}
