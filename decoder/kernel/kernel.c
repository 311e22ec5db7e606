#include "decoder/kernel/kernel.h"

#include "decoder/files/host_file.h"
#include "decoder/kernel/kernel_search.h"

void kernel_free(struct kernel *kernel)
{
    VECTOR_EACH (image, kernel->images)
        kernel_image_free(*image);
    VECTOR_FREE(kernel->images);
    bpf_code_free(&kernel->bpf);
    text_pokes_free(&kernel->pokes);
}

static const struct kernel_image *current_image(const struct kernel *kernel)
{
    return kernel->is_loaded ? VECTOR_LAST(kernel->images) : NULL;
}

static bool is_kernel_name(const char *name)
{
    return starts_with(name, "[kernel.kallsyms") || starts_with(name, "[guest.kernel.kallsyms");
}

/* "[snd_pcm]" for ".../snd-pcm.ko.xz"; NULL if it is no module. The caller frees it. */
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
        kernel->listed_name = arena_copy_string(&kernel->dsos->strings, record->path);
    free(module);
}

static bool is_bpf_program(const struct dso *dso)
{
    return starts_with(dso->path, "bpf_prog_");
}

/* Whether the image replaces a map that was recorded before the image was loaded. */
static bool is_replaced_by(const struct kernel_image *image, const struct map *map)
{
    if (map->dso->kind == DSO_KERNEL)
        return true;
    if (!image->dso->kcore)
        return false;
    return map->dso->kind == DSO_MODULE ||
           (!is_bpf_program(map->dso) && maps_find(&image->maps, map->start));
}

/* A module without a file takes its names from the image, and a ksymbol takes its code from it. */
static void set_fallback(const struct kernel *kernel, struct dso *dso)
{
    if (!kernel->images.count || (dso->kind != DSO_MODULE && dso->kind != DSO_KSYMBOL))
        return;

    const struct kernel_image *image = VECTOR_LAST(kernel->images);
    const struct map *map = maps_find(&image->maps, dso->address);

    pthread_mutex_lock(&dso->lock);
    dso->kallsyms = &image->kallsyms;
    dso->container = map ? map->dso : NULL;
    dso->container_offset = map ? map_offset(map, dso->address) : 0;
    pthread_mutex_unlock(&dso->lock);
}

static struct kernel_description complete_description(const struct kernel *kernel)
{
    struct kernel_description description = kernel->description;

    if (kernel->listed_name)
        description.name = kernel->listed_name;
    if (!description.id.size)
        description.id = dsos_recorded_id(kernel->dsos, description.name);
    description.search &= description.end != 0;
    return description;
}

const struct kernel_image *kernel_load(struct kernel *kernel)
{
    if (kernel->is_loaded)
        return current_image(kernel);

    struct kernel_description description = complete_description(kernel);
    struct kernel_image *image = kernel_image_load(kernel->dsos, kernel->pool, &description);
    struct maps recorded = kernel->maps;

    kernel->maps = maps_fork(kernel->pool, &image->maps);
    for (const struct map *map = maps_next(&recorded, 0); map; map = maps_next(&recorded, map->end))
        if (is_replaced_by(image, map))
            map->dso->is_needed = false;
        else
            maps_insert(kernel->pool, &kernel->maps, map);
    VECTOR_PUSH(kernel->images, image);
    VECTOR_EACH (dso, *kernel->dsos->all)
        if ((*dso)->machine_pid == kernel->dsos->machine_pid)
            set_fallback(kernel, *dso);
    kernel->is_loaded = true;
    return image;
}

static void map_module(struct kernel *kernel, const struct mmap_record *record)
{
    struct dso *dso = dsos_add(kernel->dsos, DSO_MODULE, record->path);
    struct build_id listed_id = dsos_recorded_id(kernel->dsos, record->path);
    char *name = module_name(record->path);

    if (name)
        dso->short_name = arena_take_string(&kernel->dsos->strings, name);
    /* perf prints the path of only those modules that the table of build-ids lists. */
    if (!listed_id.size)
        dso->printed_name = dso->short_name;
    dso->mapped_id = record->build_id;
    dso->status.recorded_id = record->build_id.size ? record->build_id : listed_id;
    dso->address = record->start;
    dso->is_needed = true;
    set_fallback(kernel, dso);
    maps_insert(kernel->pool, &kernel->maps,
                &(struct map){.start = record->start,
                              .end = range_end(record->start, record->size),
                              .dso = dso,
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

/* The record is named like "[kernel.kallsyms]_text". Its offset is that symbol's address. */
static void describe_image(struct kernel *kernel, const struct mmap_record *record)
{
    struct kernel_description *description = &kernel->description;
    const char *bracket = strchr(record->path, ']');

    /* A kernel does not move while it runs. */
    if (kernel->is_loaded && description->end)
        return;
    description->start = record->start;
    description->end =
        record->start || record->size ? range_end(record->start, record->size) : UINT64_MAX;
    description->id = record->build_id;
    description->ref_address = record->file_offset;
    description->ref_symbol = bracket && bracket[1] && record->file_offset
                                  ? arena_copy_string(&kernel->dsos->strings, bracket + 1)
                                  : NULL;
    kernel->is_loaded = false;
}

/* The record's offset is the address of the code that the trampoline duplicates. */
static void map_entry_trampoline(struct kernel *kernel, const struct mmap_record *record)
{
    const struct kernel_image *image = kernel_load(kernel);
    const struct map *original = maps_find(&image->maps, record->file_offset);
    struct map alias = {
        .start = record->start,
        .end = range_end(record->start, record->size),
        .file_offset = original ? map_offset(original, record->file_offset) : record->file_offset,
        .dso = image->dso,
    };

    if (!image->dso->kcore)
        maps_insert(kernel->pool, &kernel->maps, &alias);
}

void kernel_apply_mmap(struct kernel *kernel, const struct mmap_record *record)
{
    const struct kernel_image *image = current_image(kernel);

    if (is_kernel_name(record->path))
        describe_image(kernel, record);
    else if (strcmp(record->path, ENTRY_TRAMPOLINE) == 0)
        map_entry_trampoline(kernel, record);
    else if ((*record->path == '/' || *record->path == '[') && (!image || !image->dso->kcore))
        map_module(kernel, record);
}

static void map_ksymbol(struct kernel *kernel, const struct ksymbol_record *record,
                        struct bytes code)
{
    struct dso *dso = dsos_add(kernel->dsos, DSO_KSYMBOL, record->name);

    dso->address = record->address;
    dso->size = record->size;
    dso->code = code;
    set_fallback(kernel, dso);
    /* Out-of-line code starts as zeros, and text pokes then fill it in. */
    if (code.data || record->type == PERF_RECORD_KSYMBOL_TYPE_OOL)
        dso->status.state = CODE_FOUND;
    symbol_tree_add_at(
        &dso->symbols,
        (struct symbol){.end = record->size, .raw_name = dso->path, .printed_name = dso->path}, 0);
    maps_insert(kernel->pool, &kernel->maps,
                &(struct map){.start = record->address,
                              .end = range_end(record->address, record->size),
                              .dso = dso});
}

/* If the ksymbol hid a part of the image, that part is mapped again. */
static void unmap_ksymbol(struct kernel *kernel, const struct map *ksymbol)
{
    const struct kernel_image *image = current_image(kernel);
    const struct map *below = image ? maps_find(&image->maps, ksymbol->start) : NULL;

    maps_remove(kernel->pool, &kernel->maps, ksymbol->start, ksymbol->end);
    if (!below || below->end < ksymbol->end)
        return;

    struct map uncovered = *below;

    uncovered.file_offset += ksymbol->start - below->start;
    uncovered.start = ksymbol->start;
    uncovered.end = ksymbol->end;
    maps_insert(kernel->pool, &kernel->maps, &uncovered);
}

void kernel_apply_ksymbol(struct kernel *kernel, const struct ksymbol_record *record)
{
    const struct map *old = maps_find(&kernel->maps, record->address);
    struct bytes code = bpf_code_find(&kernel->bpf, record->address, record->size);

    if (record->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) {
        if (old && old->dso->kind == DSO_KSYMBOL)
            unmap_ksymbol(kernel, old);
    } else if (!old || !old->dso->kcore || code.data) {
        map_ksymbol(kernel, record, code);
    }
}

void kernel_apply_text_poke(struct kernel *kernel, const struct text_poke_record *record)
{
    kernel_load(kernel);

    const struct map *old = maps_find(&kernel->maps, record->address);

    if (!old || !record->new_bytes.size || dso_code_status(old->dso)->unopened)
        return;

    struct map patched = *old;

    patched.pokes = &kernel->pokes;
    patched.poke_count = text_pokes_add(&kernel->pokes, old->dso, map_offset(old, record->address),
                                        record->new_bytes);
    maps_insert(kernel->pool, &kernel->maps, &patched);
}

uint64_t kernel_symbol_address(struct kernel *kernel, const char *name, bool any_binding)
{
    const struct kernel_image *image = kernel_load(kernel);
    /* Decoding needs a few addresses, and perhaps no other symbol. */
    uint64_t listed =
        image->dso->kcore
            ? kallsyms_find_early(image->dso->paths[DSO_FILE_SYMBOL_LIST], name, any_binding)
            : 0;

    if (listed && maps_find(&image->maps, listed))
        return listed;

    size_t count;
    const struct symbol *symbols = dso_symbols(image->dso, &count);

    for (size_t index = 0; index < count; index++) {
        const struct symbol *symbol = &symbols[index];

        if ((!any_binding && symbol->binding != STB_GLOBAL) || strcmp(symbol->raw_name, name) != 0)
            continue;
        for (const struct map *map = maps_next(&image->maps, 0); map;
             map = maps_next(&image->maps, map->end)) {
            uint64_t address = map_address(map, symbol->start);

            if (map->dso == image->dso && address >= map->start && address < map->end)
                return address;
        }
    }
    return 0;
}
