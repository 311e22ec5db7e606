#include "decoder/image/plt.h"

#include <inttypes.h>
#include <limits.h>

/* The entries of one section, by the address of the slot that they fill. */
struct relocations {
    VECTOR(GElf_Rela) entries;
    struct elf_symbols symbols;
};

static int compare_slots(const void *one, const void *other)
{
    uint64_t first = ((const GElf_Rela *)one)->r_offset;
    uint64_t second = ((const GElf_Rela *)other)->r_offset;

    return COMPARE(first, second);
}

static struct relocations read_relocations(const struct elf_file *program,
                                           struct elf_section section)
{
    struct relocations relocations = {
        .symbols = elf_symbols_of(program, elf_section_at(program, section.header.sh_link))};
    Elf_Data *data = relocations.symbols.count ? elf_getdata(section.handle, NULL) : NULL;
    GElf_Rela with_addend;
    GElf_Rel plain;

    for (int index = 0; data && index < INT_MAX; index++) {
        if (gelf_getrela(data, index, &with_addend))
            VECTOR_PUSH(relocations.entries, with_addend);
        else if (gelf_getrel(data, index, &plain))
            VECTOR_PUSH(relocations.entries, (GElf_Rela){plain.r_offset, plain.r_info, 0});
        else
            break;
    }
    return relocations;
}

static void sort_by_slot(struct relocations *relocations)
{
    VECTOR_SORT(relocations->entries, compare_slots);
}

static const char *target_name(const struct relocations *relocations, const GElf_Rela *relocation)
{
    GElf_Sym symbol;

    return elf_symbol_at(&relocations->symbols, GELF_R_SYM(relocation->r_info), &symbol);
}

static void add_stub(struct image_file *file, uint64_t offset, uint64_t size, const char *name)
{
    struct symbol stub = {
        .start = offset,
        .end = offset + size,
        .raw_name = *name ? name : file_keep(file, format_string("offset_%#" PRIx64, offset)),
        .file = file,
        .binding = STB_GLOBAL,
        .type = STT_FUNC,
        .is_plt = true,
    };

    symbol_tree_add(&file->symbols, &stub);
}

/* The slot that a stub jumps through, counted from the stub: [endbr64] [bnd] jmp *slot(%rip). */
static bool slot_distance(struct bytes code, uint64_t at, uint32_t *distance)
{
    uint64_t start = at;

    if (at + 4 <= code.size && memcmp(code.data + at, "\xf3\x0f\x1e\xfa", 4) == 0)
        at += 4;
    if (at < code.size && code.data[at] == 0xf2)
        at++;
    if (at + 6 > code.size || memcmp(code.data + at, "\xff\x25", 2) != 0)
        return false;
    *distance = (uint32_t)(at + 6 - start) + load_u32(code.data + at + 2);
    return true;
}

static void add_got_stubs(struct image_file *file, const struct elf_file *program)
{
    struct elf_section section = elf_section_named(program, ".plt.got");
    struct bytes code = elf_section_bytes(&section);
    uint64_t size = section.header.sh_entsize;
    struct relocations relocations = {0};
    size_t named = 0;

    if (size < 8 || size > code.size)
        return;
    if (program->header.e_machine == EM_X86_64)
        relocations = read_relocations(program, elf_section_named(program, ".rela.dyn"));
    VECTOR_EACH (entry, relocations.entries)
        if (GELF_R_SYM(entry->r_info))
            relocations.entries.items[named++] = *entry;
    relocations.entries.count = named;
    sort_by_slot(&relocations);
    for (uint64_t at = 0; at < code.size; at += size) {
        uint64_t offset = section.header.sh_offset + at;
        const GElf_Rela *found = NULL;
        uint32_t distance;

        /* perf takes the offset for the address, so only position-independent files get names. */
        if (named && slot_distance(code, at, &distance))
            found = bsearch(&(GElf_Rela){.r_offset = offset + distance}, relocations.entries.items,
                            named, sizeof(GElf_Rela), compare_slots);
        add_stub(file, offset, size, found ? target_name(&relocations, found) : "");
    }
    VECTOR_FREE(relocations.entries);
}

/* A slot that an ifunc of the same file fills has no symbol, only the resolver's address. */
static const char *resolver_name(const struct image_file *file, const struct elf_file *program,
                                 const GElf_Rela *relocation)
{
    uint64_t offset;

    if (program->header.e_machine != EM_X86_64 ||
        GELF_R_TYPE(relocation->r_info) != R_X86_64_IRELATIVE ||
        !elf_offset_of(program, (uint64_t)relocation->r_addend, &offset))
        return "";

    const struct symbol *symbol = symbol_tree_find(&file->symbols, offset);

    return symbol && symbol->start == offset && symbol->is_resolver ? symbol->raw_name : "";
}

static uint64_t stub_size(const struct elf_section *section)
{
    if (section->header.sh_entsize == 8 || section->header.sh_entsize == 16)
        return section->header.sh_entsize;
    return section->header.sh_addralign == 8 ? 8 : 16;
}

/* Adds a symbol for what comes before the first stub, and returns its index. */
static size_t add_header(struct image_file *file, uint64_t offset, uint64_t size)
{
    struct symbol *before = symbol_tree_find(&file->symbols, offset);

    /* _init has no size, and so has been stretched over the stubs. */
    if (before && before->start < offset)
        before->end = offset;
    add_stub(file, offset, size, ".plt");
    VECTOR_LAST(file->symbols.symbols).printed_name = ".plt";
    return file->symbols.symbols.count - 1;
}

void add_plt_symbols(struct image_file *file, const struct elf_file *program)
{
    struct elf_section lazy = elf_section_named(program, ".plt");
    struct elf_section second = elf_section_named(program, ".plt.sec");
    struct elf_section table = elf_section_named(program, ".rela.plt");

    if (!lazy.handle)
        return;

    const struct elf_section *stubs = second.handle ? &second : &lazy;
    uint64_t size = stub_size(stubs), offset = stubs->header.sh_offset;
    size_t header =
        add_header(file, lazy.header.sh_offset, second.handle ? lazy.header.sh_size : size);
    struct relocations relocations =
        read_relocations(program, table.handle ? table : elf_section_named(program, ".rel.plt"));

    add_got_stubs(file, program);
    sort_by_slot(&relocations);
    /* In a static program, the stubs fill the section. */
    if (!second.handle && relocations.entries.count * size == lazy.header.sh_size)
        symbol_tree_remove(&file->symbols, &file->symbols.symbols.items[header]);
    else if (!second.handle)
        offset += size;
    VECTOR_EACH (relocation, relocations.entries) {
        const char *name = target_name(&relocations, relocation);

        add_stub(file, offset, size, *name ? name : resolver_name(file, program, relocation));
        offset += size;
    }
    VECTOR_FREE(relocations.entries);
}
