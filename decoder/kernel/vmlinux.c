#include "decoder/kernel/vmlinux.h"

#include "decoder/symbols/aliases.h"
#include "decoder/symbols/elf_symbols.h"

static uint64_t find_kaslr_offset(const struct elf_symbols *symbols,
                                  const struct kernel_description *description)
{
    for (size_t index = 0; description->ref_symbol && index < symbols->count; index++) {
        GElf_Sym symbol;

        if (strcmp(elf_symbol_at(symbols, index, &symbol), description->ref_symbol) == 0)
            return symbol.st_value ? description->ref_address - symbol.st_value : 0;
    }
    return 0;
}

static struct dso *dso_of_section(const struct kernel_loader *loader, const char *section)
{
    struct dso *kernel = loader->image->dso;

    if (strcmp(section, ".text") == 0)
        return kernel;

    struct dso *dso = dsos_add(loader->dsos, DSO_KERNEL, kernel->path);

    dso->printed_name = dso->short_name = arena_take_string(
        &loader->dsos->strings, format_string("%s%s", kernel->short_name, section));
    dso->vmlinux = kernel;
    return dso;
}

static struct dso *map_section(const struct kernel_loader *loader,
                               const struct elf_section *section, uint64_t kaslr_offset)
{
    struct map map = {
        .start = section->header.sh_addr + kaslr_offset,
        .end = range_end(section->header.sh_addr + kaslr_offset, section->header.sh_size),
        .file_offset = section->header.sh_offset,
        .dso = dso_of_section(loader, section->name),
    };

    map.dso->elf_bias = section->header.sh_addr - section->header.sh_offset;
    map.dso->has_offset_symbols = true;
    maps_insert(loader->pool, &loader->image->maps, &map);
    return map.dso;
}

bool kernel_read_vmlinux(const struct kernel_loader *loader)
{
    struct dso *kernel = loader->image->dso;
    const struct elf_file *vmlinux = &kernel->program;
    struct symbol_reader reader = {
        .names = vmlinux, .layout = vmlinux, .table = elf_full_symbols(vmlinux)};
    uint64_t kaslr_offset = find_kaslr_offset(&reader.table, loader->description);
    struct table sections = {0};
    struct found_symbol found;

    while (symbol_reader_next(&reader, &found)) {
        struct dso *dso = table_get(&sections, found.section_index, 0);

        if (!dso) {
            dso = map_section(loader, found.section, kaslr_offset);
            table_put(&sections, found.section_index, 0, dso);
        }
        symbol_tree_defer(&dso->symbols, found.symbol, found.symbol.start - dso->elf_bias);
    }
    TABLE_EACH (entry, &sections)
        symbol_tree_link(&((struct dso *)entry->value)->symbols);
    merge_aliases(&kernel->symbols);

    bool has_symbols = sections.count;

    table_free(&sections);
    return has_symbols;
}
