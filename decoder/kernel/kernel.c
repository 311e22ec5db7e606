#include "decoder/kernel/kernel.h"

#include "decoder/files/host_file.h"
#include "decoder/symbols/elf_symbols.h"

void kernel_free(struct kernel *kernel)
{
    VECTOR_EACH (image, kernel->images)
        kernel_image_free(*image);
    VECTOR_FREE(kernel->images);
    bpf_code_free(&kernel->bpf);
}

static const struct kernel_image *current_image(const struct kernel *kernel)
{
    return kernel->settled ? VECTOR_LAST(kernel->images) : NULL;
}

static bool is_kernel_name(const char *name)
{
    return starts_with(name, "[kernel.kallsyms") || starts_with(name, "[guest.kernel.kallsyms");
}

/*
 * "[snd_pcm]" for ".../snd-pcm.ko.xz", or NULL if the path is not a module's. The caller frees it.
 */
static char *module_name(const char *path)
{
    static const char *const endings[] = {".ko", ".ko.gz", ".ko.xz", ".ko.zst"};
    const char *base = path_last_part(path);
    size_t length = strlen(base);

    if (*base == '[')
        return is_kernel_name(base) ? NULL : copy_string(base);
    for (size_t index = 0; index < COUNT_OF(endings); index++) {
        size_t stem = length - strlen(endings[index]);

        if (length <= strlen(endings[index]) || strcmp(base + stem, endings[index]) != 0)
            continue;

        char *name = format_string("[%.*s]", (int)stem, base);

        for (char *dash = name; (dash = strchr(dash, '-'));)
            *dash = '_';
        return name;
    }
    return NULL;
}

void kernel_note_build_id(struct kernel *kernel, const struct build_id_record *record)
{
    char *module = module_name(record->path);

    /* Of several names for the kernel, perf prints the one that sorts first. */
    if (!module && (!kernel->listed_name || strcmp(record->path, kernel->listed_name) < 0))
        kernel->listed_name = arena_copy_string(&kernel->owner->catalog->strings, record->path);
    free(module);
}

static bool is_program_stub(const struct dso *file)
{
    return starts_with(file->path, "bpf_prog_");
}

/* Whether the image takes the place of a mapping that was recorded before it was loaded. */
static bool is_superseded(const struct kernel_image *image, const struct map *map)
{
    if (map->dso->kind == DSO_KERNEL)
        return true;
    if (image->file->core < 0)
        return false;
    return map->dso->kind == DSO_MODULE ||
           (!is_program_stub(map->dso) && maps_find(&image->space, map->start));
}

static struct kernel_description complete_description(const struct kernel *kernel)
{
    struct kernel_description description = kernel->description;

    if (kernel->listed_name)
        description.name = kernel->listed_name;
    if (!description.id.size)
        description.id = catalog_build_id(kernel->owner, description.name);
    description.search &= description.end != 0;
    return description;
}

const struct kernel_image *kernel_settle(struct kernel *kernel)
{
    if (kernel->settled)
        return current_image(kernel);

    struct kernel_description description = complete_description(kernel);
    struct kernel_image *image = kernel_image_load(kernel->owner, kernel->pool, &description);
    struct maps recorded = kernel->space;

    kernel->space = maps_fork(kernel->pool, &image->space);
    for (const struct map *map = maps_next(&recorded, 0); map; map = maps_next(&recorded, map->end))
        if (is_superseded(image, map))
            map->dso->is_needed = false;
        else
            maps_insert(kernel->pool, &kernel->space, map);
    VECTOR_PUSH(kernel->images, image);
    kernel->owner->kernel = image;
    kernel->settled = true;
    return image;
}

static void map_module(struct kernel *kernel, const struct mmap_record *record)
{
    struct dso *file = catalog_add(kernel->owner, DSO_MODULE, record->path);
    struct build_id listed_id = catalog_build_id(kernel->owner, record->path);
    char *name = module_name(record->path);

    if (name)
        file->short_name = catalog_keep(kernel->owner->catalog, name);
    /* perf prints the path of only those modules that the table of build-ids lists. */
    if (!listed_id.size)
        file->printed_name = file->short_name;
    file->mapped_id = record->build_id;
    file->status.recorded_id = record->build_id.size ? record->build_id : listed_id;
    file->address = record->start;
    file->is_needed = true;
    maps_insert(kernel->pool, &kernel->space,
                &(struct map){.start = record->start,
                              .end = range_end(record->start, record->size),
                              .dso = file,
                              .relocatable = true});
}

static void map_listed_module(void *self, const struct listed_module *module)
{
    map_module(self, &(struct mmap_record){
                         .start = module->start, .size = module->size, .path = module->name});
}

void kernel_map_listed_modules(struct kernel *kernel, const char *path)
{
    if (is_regular_file(path))
        kernel->description.modules = path;
    modules_read(path, map_listed_module, kernel);
}

/*
 * The record is named like "[kernel.kallsyms]_text", and has that symbol's address as its offset.
 */
static void describe_image(struct kernel *kernel, const struct mmap_record *record)
{
    struct kernel_description *description = &kernel->description;
    const char *bracket = strchr(record->path, ']');

    /* A kernel does not move while it runs. */
    if (kernel->settled && description->end)
        return;
    description->start = record->start;
    description->end =
        record->start || record->size ? range_end(record->start, record->size) : UINT64_MAX;
    description->id = record->build_id;
    description->anchor_address = record->file_offset;
    description->anchor = bracket && bracket[1] && record->file_offset
                              ? arena_copy_string(&kernel->owner->catalog->strings, bracket + 1)
                              : NULL;
    kernel->settled = false;
}

/* The record's offset is the address of the code that the trampoline is an alias of. */
static void map_entry_trampoline(struct kernel *kernel, const struct mmap_record *record)
{
    const struct kernel_image *image = kernel_settle(kernel);
    const struct map *original = maps_find(&image->space, record->file_offset);
    struct map alias = {
        .start = record->start,
        .end = range_end(record->start, record->size),
        .file_offset = original ? map_offset(original, record->file_offset) : record->file_offset,
        .dso = image->file,
    };

    if (image->file->core < 0)
        maps_insert(kernel->pool, &kernel->space, &alias);
}

void kernel_map(struct kernel *kernel, const struct mmap_record *record)
{
    const struct kernel_image *image = current_image(kernel);

    if (is_kernel_name(record->path))
        describe_image(kernel, record);
    else if (strcmp(record->path, ENTRY_TRAMPOLINE) == 0)
        map_entry_trampoline(kernel, record);
    else if ((*record->path == '/' || *record->path == '[') && (!image || image->file->core < 0))
        map_module(kernel, record);
}

static void map_stub(struct kernel *kernel, const struct ksymbol_record *record, struct bytes code)
{
    struct dso *file = catalog_add(kernel->owner, DSO_KSYMBOL, record->name);

    file->address = record->address;
    file->size = record->size;
    file->code = code;
    /* Out-of-line code starts as zeros, and text pokes then fill it in. */
    if (code.data || record->type == PERF_RECORD_KSYMBOL_TYPE_OOL)
        file->status.state = CODE_FOUND;
    add_symbol_at(
        file,
        (struct symbol){.end = record->size, .raw_name = file->path, .printed_name = file->path},
        0);
    maps_insert(kernel->pool, &kernel->space,
                &(struct map){.start = record->address,
                              .end = range_end(record->address, record->size),
                              .dso = file});
}

static void unmap_stub(struct kernel *kernel, const struct map *stub)
{
    const struct kernel_image *image = current_image(kernel);
    const struct map *below = image ? maps_find(&image->space, stub->start) : NULL;

    maps_remove(kernel->pool, &kernel->space, stub->start, stub->end);
    if (!below || below->end < stub->end)
        return;

    struct map uncovered = *below;

    uncovered.file_offset += stub->start - below->start;
    uncovered.start = stub->start;
    uncovered.end = stub->end;
    maps_insert(kernel->pool, &kernel->space, &uncovered);
}

void kernel_apply_ksymbol(struct kernel *kernel, const struct ksymbol_record *record)
{
    const struct map *old = maps_find(&kernel->space, record->address);
    struct bytes code = bpf_code_find(&kernel->bpf, record->address, record->size);

    if (record->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) {
        if (old && old->dso->kind == DSO_KSYMBOL)
            unmap_stub(kernel, old);
    } else if (!old || old->dso->core < 0 || code.data) {
        map_stub(kernel, record, code);
    }
}

void kernel_poke(struct kernel *kernel, const struct text_poke_record *record)
{
    kernel_settle(kernel);

    const struct map *old = maps_find(&kernel->space, record->address);

    if (!old || !record->new_bytes.size || dso_code_status(old->dso)->unopened)
        return;

    struct map patched = *old;

    patched.poke_count = patches_add(&kernel->owner->catalog->patches, old->dso,
                                     map_offset(old, record->address), record->new_bytes);
    maps_insert(kernel->pool, &kernel->space, &patched);
}
