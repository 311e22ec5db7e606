/* A kernel from a copy of its kallsyms, with code if there is a kcore to go with it. */

#include "decoder/files/host_file.h"
#include "decoder/kernel/kernel_image.h"
#include "decoder/symbols/elf_symbols.h"

#include <sys/stat.h>
#include <unistd.h>

/* Above any eBPF program, and a bound on what a KSYMBOL record can make us allocate. */
#define STUB_SIZE_LIMIT (16 << 20)

static struct map segment_mapping(struct dso *file, const GElf_Phdr *segment)
{
    uint64_t size = segment->p_filesz < segment->p_memsz ? segment->p_filesz : segment->p_memsz;

    return (struct map){
        .start = segment->p_vaddr,
        .end = range_end(segment->p_vaddr, segment->p_flags & PF_R ? size : 0),
        .file_offset = segment->p_offset,
        .dso = file,
    };
}

static bool map_core(struct kernel_image *image, struct maps_pool *pool, const char *path,
                     uint64_t text)
{
    struct dso *file = image->file;
    struct map smallest = {0};
    struct elf_file core;
    int descriptor = open_regular_file(path);

    elf_file_open_headers(&core, descriptor);
    VECTOR_EACH (segment, core.segments) {
        struct map map = segment_mapping(file, segment);

        maps_insert(pool, &image->space, &map);
        if (map.start <= text && text < map.end &&
            (!smallest.dso || map.end - map.start <= smallest.end - smallest.start))
            smallest = map;
    }
    /* Where segments overlap, only the tightest around the text can be read. */
    maps_insert(pool, &image->space, &smallest);
    if (image->space.root) {
        struct stat status;

        file->core = descriptor;
        if (fstat(descriptor, &status) == 0 && status.st_blocks)
            file->core_size = (uint64_t)status.st_size;
        file->is_32_bit = core.header.e_ident[EI_CLASS] == ELFCLASS32;
    } else if (descriptor >= 0) {
        close(descriptor);
    }
    elf_file_close(&core);
    return file->core >= 0;
}

static void name_core(struct kernel_image *image)
{
    VECTOR_EACH (listed, image->kallsyms.symbols) {
        struct symbol symbol = listed->symbol;
        const struct map *map = maps_find(&image->space, symbol.start);

        if (!map)
            continue;
        if (symbol.end > map->end)
            symbol.end = map->end;
        add_symbol_at(image->file, symbol, map_offset(map, symbol.start));
    }
    image->file->has_offset_symbols = true;
    VECTOR_FREE(image->kallsyms.symbols);
}

/* Without code, the kernel is taken to reach from its first symbol to its last. */
static void name_kernel_alone(struct kernel_image *image, struct maps_pool *pool, uint64_t moved_by)
{
    struct map map = {.start = UINT64_MAX, .dso = image->file, .absolute = true};

    VECTOR_EACH (listed, image->kallsyms.symbols) {
        const struct symbol *symbol = &listed->symbol;

        if (*listed->module || strcmp(symbol->raw_name, ENTRY_TRAMPOLINE) == 0)
            continue;
        add_symbol_at(image->file, *symbol, symbol->start + moved_by);
        if (map.start > symbol->start + moved_by)
            map.start = symbol->start + moved_by;
        map.end = symbol->end + moved_by;
    }
    maps_insert(pool, &image->space, &map);
    image->file->is_listing = true;
}

bool kernel_image_read_kallsyms(struct kernel_image *image, struct maps_pool *pool,
                                const struct kernel_description *description, const char *kallsyms,
                                const char *kcore)
{
    struct dso *file = image->file;
    uint64_t anchor = description->anchor ? kallsyms_address(kallsyms, description->anchor) : 0;
    uint64_t moved_by = anchor ? description->anchor_address - anchor : 0;

    VECTOR_PUSH(file->searched, kallsyms);
    if ((description->anchor && !anchor) || !kallsyms_read(&image->kallsyms, kallsyms))
        return false;
    elf_file_close(&file->program);
    file->origins[DSO_FILE_CODE] = NULL;
    file->origins[DSO_FILE_SYMBOL_LIST] = file->status.path = kallsyms;
    file->status.state = CODE_NAMES_ONLY;
    if (kcore)
        VECTOR_PUSH(file->searched, kcore);
    /* The memory of another boot holds other addresses. */
    if (kcore && !moved_by && map_core(image, pool, kcore, kallsyms_address(kallsyms, "_stext"))) {
        file->origins[DSO_FILE_KCORE] = file->status.path = kcore;
        file->status.state = CODE_FOUND;
        name_core(image);
    } else {
        name_kernel_alone(image, pool, moved_by);
    }
    return true;
}

void kernel_image_name_module(struct dso *module)
{
    const struct kernel_image *image = module->owner->kernel;

    if (!image)
        return;
    VECTOR_EACH (listed, image->kallsyms.symbols)
        if (*listed->module && strcmp(listed->module, module->short_name) == 0)
            add_symbol_at(module, listed->symbol,
                          listed->symbol.start - module->address + module->text_offset);
}

void kernel_image_fill_stub(struct dso *stub)
{
    const struct kernel_image *image = stub->owner->kernel;
    const struct map *map = image ? maps_find(&image->space, stub->address) : NULL;
    bool starts_blank = stub->status.state == CODE_FOUND;

    if (stub->code.data || stub->size > STUB_SIZE_LIMIT || !(starts_blank || map))
        return;

    uint8_t *code = arena_allocate(&stub->strings, stub->size);
    size_t size = starts_blank ? stub->size : map_read(map, stub->address, code, stub->size);

    if (size) {
        stub->code = (struct bytes){code, size};
        stub->status.state = CODE_FOUND;
    }
}
