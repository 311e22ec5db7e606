#include "decoder/dso/dsos.h"

#include "decoder/files/host_file.h"

void dsos_free(struct dsos *dsos)
{
    table_free(&dsos->by_path);
    table_free(&dsos->recorded_ids);
    arena_free(&dsos->strings);
}

struct dso *dsos_add(struct dsos *dsos, enum dso_kind kind, const char *path)
{
    struct dso *dso = dso_new(dsos->setup, kind, path);

    dso->index = (uint32_t)dsos->all->count;
    dso->machine_pid = dsos->machine_pid;
    dso->root = dsos->root;
    VECTOR_PUSH(*dsos->all, dso);
    return dso;
}

static uint64_t key_of(enum dso_kind kind, const struct build_id *id)
{
    return hash_pair(kind, hash_bytes(id->bytes, id->size));
}

static struct dso *find(const struct dsos *dsos, enum dso_kind kind, const char *path,
                        const struct build_id *id)
{
    struct dso *dso = table_get_text(&dsos->by_path, key_of(kind, id), path);

    /* Two build-ids may have the same hash. */
    return dso && build_ids_equal(&dso->mapped_id, id) ? dso : NULL;
}

struct dso *dsos_find_or_add(struct dsos *dsos, enum dso_kind kind, const char *path,
                             const struct build_id *id)
{
    struct dso *dso = find(dsos, kind, path, id);

    if (dso)
        return dso;
    dso = dsos_add(dsos, kind, path);
    dso->mapped_id = *id;
    dso->status.recorded_id = id->size ? *id : dsos_recorded_id(dsos, path);
    table_put_text(&dsos->by_path, key_of(kind, id), dso->path, dso);
    return dso;
}

struct build_id dsos_recorded_id(const struct dsos *dsos, const char *path)
{
    const struct build_id *id = table_get_text(&dsos->recorded_ids, 0, path);

    return id ? *id : (struct build_id){0};
}

void dsos_note_recorded_id(struct dsos *dsos, const char *path, const struct build_id *id)
{
    table_put_text(&dsos->recorded_ids, 0, arena_copy_string(&dsos->strings, path),
                   arena_copy(&dsos->strings, id, sizeof(*id)));

    /* In a pipe, the build-id can come after the MMAP record. */
    struct dso *dso = find(dsos, starts_with(path, "[vdso") ? DSO_VDSO : DSO_PROGRAM, path,
                           &(struct build_id){0});

    if (!dso)
        return;
    pthread_mutex_lock(&dso->lock);
    if (!atomic_load(&dso->code_loaded))
        dso->status.recorded_id = *id;
    pthread_mutex_unlock(&dso->lock);
}
