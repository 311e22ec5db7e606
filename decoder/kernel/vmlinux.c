/* A kernel from its ELF file. As in perf, each section but .text counts as a file of its own. */

#include "decoder/kernel/kernel_image.h"
#include "decoder/symbols/aliases.h"
#include "decoder/symbols/elf_symbols.h"

static uint64_t relocation(const struct elf_symbols *symbols,
                           const struct kernel_description *description)
{
    for (size_t index = 0; description->anchor && index < symbols->count; index++) {
        GElf_Sym symbol;

        if (strcmp(elf_symbol_at(symbols, index, &symbol), description->anchor) == 0)
            return symbol.st_value ? description->anchor_address - symbol.st_value : 0;
    }
    return 0;
}

static struct dso *file_of_section(struct dso *kernel, const char *section)
{
    if (strcmp(section, ".text") == 0)
        return kernel;

    struct dso *file = catalog_add(kernel->owner, DSO_KERNEL, kernel->path);

    file->printed_name = file->short_name =
        catalog_keep(kernel->owner->catalog, format_string("%s%s", kernel->short_name, section));
    file->whole = kernel;
    return file;
}

static struct dso *map_section(struct kernel_image *image, struct maps_pool *pool,
                               const struct elf_section *section, uint64_t moved_by)
{
    struct map map = {
        .start = section->header.sh_addr + moved_by,
        .end = range_end(section->header.sh_addr + moved_by, section->header.sh_size),
        .file_offset = section->header.sh_offset,
        .dso = file_of_section(image->file, section->name),
    };

    map.dso->elf_bias = section->header.sh_addr - section->header.sh_offset;
    map.dso->has_offset_symbols = true;
    maps_insert(pool, &image->space, &map);
    return map.dso;
}

bool kernel_image_read_vmlinux(struct kernel_image *image, struct maps_pool *pool,
                               const struct kernel_description *description)
{
    struct dso *kernel = image->file;
    const struct elf_file *vmlinux = &kernel->program;
    struct symbol_reader reader = {
        .holder = vmlinux, .layout = vmlinux, .table = elf_full_symbols(vmlinux)};
    uint64_t moved_by = relocation(&reader.table, description);
    struct table sections = {0};
    struct found_symbol found;

    while (symbol_reader_next(&reader, &found)) {
        struct dso *file = table_get(&sections, found.section_index, 0);

        if (!file) {
            file = map_section(image, pool, found.section, moved_by);
            table_put(&sections, found.section_index, 0, file);
        }
        add_symbol_at(file, found.symbol, found.symbol.start - file->elf_bias);
    }
    settle_aliases(&kernel->symbols, file_demangling(kernel));

    bool has_symbols = sections.count;

    table_free(&sections);
    return has_symbols;
}
