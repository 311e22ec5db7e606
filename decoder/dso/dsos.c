#include "decoder/dso/dsos.h"

#include "decoder/base/host.h"
#include "decoder/dso/debuginfod.h"
#include "decoder/dso/srccode.h"
#include "decoder/dwarf/debug_info.h"
#include "decoder/files/host_file.h"

#include <sys/utsname.h>
#include <unistd.h>

static const char *keep_in(struct arena *arena, char *string)
{
    const char *kept = arena_copy_string(arena, string);

    free(string);
    return kept;
}

const char *catalog_keep(struct catalog *catalog, char *string)
{
    return keep_in(&catalog->strings, string);
}

const char *file_keep(struct dso *file, char *string)
{
    return keep_in(&file->strings, string);
}

static char *default_build_id_directory(const char *symfs)
{
    const char *chosen = current_host()->build_id_directory;

    if (symfs && *symfs)
        return path_under(symfs, ".debug");
    /* That is perf's name for no cache. */
    return copy_string(chosen ? chosen : "/dev/null");
}

void catalog_note_release(struct catalog *catalog, const char *release)
{
    struct utsname host;

    catalog->same_release = !release || (uname(&host) == 0 && strcmp(host.release, release) == 0);
}

void catalog_init(struct catalog *catalog, const struct dso_options *options)
{
    *catalog = (struct catalog){.options = *options, .texts = source_texts_new()};
    if (!options->build_id_directory)
        catalog->options.build_id_directory =
            catalog_keep(catalog, default_build_id_directory(options->symfs));
    if (!options->symfs || strcmp(options->symfs, "/") == 0)
        catalog->options.symfs = "";
    if (!options->pack)
        catalog->debuginfod = debuginfod_open();
}

static void file_free(struct dso *file)
{
    line_index_free(file->lines);
    symbol_tree_free(&file->symbols);
    symbol_tree_free(&file->all_symbols);
    elf_file_close(&file->mini_debug);
    elf_file_close(&file->debug);
    elf_file_close(&file->program);
    if (file->core >= 0)
        close(file->core);
    VECTOR_FREE(file->searched);
    arena_free(&file->strings);
    pthread_mutex_destroy(&file->lock);
    free(file);
}

void catalog_free(struct catalog *catalog)
{
    VECTOR_EACH (file, catalog->files)
        file_free(*file);
    VECTOR_FREE(catalog->files);
    table_free(&catalog->files_by_name);
    table_free(&catalog->recorded_ids);
    patches_free(&catalog->patches);
    debuginfod_close(catalog->debuginfod);
    source_texts_free(catalog->texts);
    arena_free(&catalog->strings);
}

struct dso *catalog_add(struct file_owner *owner, enum dso_kind kind, const char *path)
{
    struct catalog *catalog = owner->catalog;
    struct dso *file = NEW(struct dso);

    file->owner = owner;
    file->index = (uint32_t)catalog->files.count;
    file->kind = kind;
    file->printed_name = file->path = arena_copy_string(&catalog->strings, path);
    file->short_name = path_last_part(file->path);
    file->core = -1;
    file->status.state = CODE_MISSING;
    pthread_mutex_init(&file->lock, NULL);
    VECTOR_PUSH(catalog->files, file);
    return file;
}

static uint64_t file_key(const struct file_owner *owner, enum dso_kind kind,
                         const struct build_id *id)
{
    return hash_pair((uintptr_t)owner + kind, hash_bytes(id->bytes, id->size));
}

static struct dso *find_file(const struct file_owner *owner, enum dso_kind kind, const char *path,
                             const struct build_id *id)
{
    struct dso *file =
        table_get_text(&owner->catalog->files_by_name, file_key(owner, kind, id), path);

    /* Two build ids may have one hash. */
    return file && build_ids_equal(&file->mapped_id, id) ? file : NULL;
}

struct dso *catalog_file(struct file_owner *owner, enum dso_kind kind, const char *path,
                         const struct build_id *id)
{
    struct dso *file = find_file(owner, kind, path, id);

    if (file)
        return file;
    file = catalog_add(owner, kind, path);
    file->mapped_id = *id;
    file->status.recorded_id = id->size ? *id : catalog_build_id(owner, path);
    table_put_text(&owner->catalog->files_by_name, file_key(owner, kind, id), file->path, file);
    return file;
}

struct build_id catalog_build_id(const struct file_owner *owner, const char *path)
{
    const struct build_id *id =
        table_get_text(&owner->catalog->recorded_ids, (uintptr_t)owner, path);

    return id ? *id : (struct build_id){0};
}

void catalog_note_build_id(struct file_owner *owner, const char *path, const struct build_id *id)
{
    struct catalog *catalog = owner->catalog;

    table_put_text(&catalog->recorded_ids, (uintptr_t)owner,
                   arena_copy_string(&catalog->strings, path),
                   arena_copy(&catalog->strings, id, sizeof(*id)));

    /* In a pipe, the id can follow the mapping. */
    struct dso *file = find_file(owner, starts_with(path, "[vdso") ? DSO_VDSO : DSO_PROGRAM, path,
                                 &(struct build_id){0});

    if (!file)
        return;
    pthread_mutex_lock(&file->lock);
    if (!atomic_load(&file->code_loaded))
        file->status.recorded_id = *id;
    pthread_mutex_unlock(&file->lock);
}
