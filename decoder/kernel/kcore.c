#include "decoder/kernel/kcore.h"

#include "decoder/files/host_file.h"

#include <unistd.h>

static struct map segment_map(struct dso *dso, const GElf_Phdr *segment)
{
    uint64_t size = segment->p_filesz < segment->p_memsz ? segment->p_filesz : segment->p_memsz;

    return (struct map){
        .start = segment->p_vaddr,
        .end = range_end(segment->p_vaddr, segment->p_flags & PF_R ? size : 0),
        .file_offset = segment->p_offset,
        .dso = dso,
    };
}

static bool map_kcore(struct kernel_image *image, struct maps_pool *pool, const char *path,
                      uint64_t text)
{
    struct dso *dso = image->dso;
    struct map smallest = {0};
    struct elf_file headers;
    int descriptor = open_regular_file(path);

    elf_file_open_headers(&headers, descriptor);
    VECTOR_EACH (segment, headers.segments) {
        struct map map = segment_map(dso, segment);

        maps_insert(pool, &image->maps, &map);
        if (map.start <= text && text < map.end &&
            (!smallest.dso || map.end - map.start <= smallest.end - smallest.start))
            smallest = map;
    }
    /* Segments may overlap. Of those that have the text, only the smallest can be read. */
    maps_insert(pool, &image->maps, &smallest);
    if (image->maps.root) {
        dso->kcore = paged_file_new(descriptor, path);
        dso->is_32_bit = headers.header.e_ident[EI_CLASS] == ELFCLASS32;
    } else if (descriptor >= 0) {
        close(descriptor);
    }
    elf_file_close(&headers);
    return dso->kcore;
}

/* Runs when a symbol is first wanted, on any thread. */
static void read_kcore_symbols(const struct kernel_image *image)
{
    struct symbol_tree *tree = &image->dso->symbols;
    struct kallsyms kallsyms = {0};
    struct kallsyms_reader reader = {.kallsyms = &kallsyms, .aliases = &kallsyms.strings};

    kallsyms_read(&kallsyms, image->dso->paths[DSO_FILE_SYMBOL_LIST]);
    for (struct symbol symbol; kallsyms_next(&reader, &symbol);) {
        const struct map *map = maps_find(&image->maps, symbol.start);

        if (!map)
            continue;
        if (symbol.end > map->end)
            symbol.end = map->end;
        symbol_tree_add_at(tree, symbol, map_offset(map, symbol.start));
    }
    tree->arena = kallsyms.strings;
    VECTOR_FREE(kallsyms.lines);
}

/* Without code, the kernel is taken to reach from its first symbol to its last. */
static void map_names_only(struct kernel_image *image, struct maps_pool *pool,
                           uint64_t kaslr_offset)
{
    struct map map = {.start = UINT64_MAX, .dso = image->dso, .absolute = true};
    struct kallsyms_reader reader = {&image->kallsyms, "", &image->kallsyms.strings, 0};

    kallsyms_read(&image->kallsyms, image->dso->paths[DSO_FILE_SYMBOL_LIST]);
    for (struct symbol symbol; kallsyms_next(&reader, &symbol);) {
        if (strcmp(symbol.raw_name, ENTRY_TRAMPOLINE) == 0)
            continue;
        symbol_tree_add_at(&image->dso->symbols, symbol, symbol.start + kaslr_offset);
        if (map.start > symbol.start + kaslr_offset)
            map.start = symbol.start + kaslr_offset;
        map.end = symbol.end + kaslr_offset;
    }
    maps_insert(pool, &image->maps, &map);
    image->dso->is_kallsyms_only = true;
}

bool kernel_read_kallsyms(const struct kernel_loader *loader, const char *kallsyms,
                          const char *kcore)
{
    const struct kernel_description *description = loader->description;
    struct kernel_image *image = loader->image;
    struct dso *dso = image->dso;
    uint64_t listed =
        description->ref_symbol ? kallsyms_address(kallsyms, description->ref_symbol) : 0;
    uint64_t kaslr_offset = listed ? description->ref_address - listed : 0;

    VECTOR_PUSH(dso->searched, kallsyms);
    if ((description->ref_symbol && !listed) || !kallsyms_is_usable(kallsyms))
        return false;
    elf_file_close(&dso->program);
    dso->paths[DSO_FILE_CODE] = NULL;
    dso->paths[DSO_FILE_SYMBOL_LIST] = dso->status.path = kallsyms;
    dso->status.state = CODE_NAMES_ONLY;
    if (kcore)
        VECTOR_PUSH(dso->searched, kcore);
    /* If KASLR put the kernel elsewhere, this kcore is from another boot and has the wrong code. */
    if (kcore && !kaslr_offset &&
        map_kcore(image, loader->pool, kcore, kallsyms_address(kallsyms, "_stext"))) {
        dso->paths[DSO_FILE_KCORE] = dso->status.path = kcore;
        dso->status.state = CODE_FOUND;
        dso->has_offset_symbols = true;
        dso->read_symbols = read_kcore_symbols;
        dso->image = image;
    } else {
        map_names_only(image, loader->pool, kaslr_offset);
    }
    return true;
}
