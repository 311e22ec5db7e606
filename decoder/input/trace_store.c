#include "decoder/input/trace_store.h"

#include "decoder/files/temporary_file.h"
#include "decoder/input/byte_source.h"

#include <errno.h>
#include <sys/mman.h>

#define COPY_BUDGET ((size_t)16 << 20)
#define COPY_OVERHEAD 64 /* of the allocator and the table */
#define SMALLEST_FILE ((size_t)64 << 20)

struct trace_store *trace_store_new(void)
{
    struct trace_store *store = NEW(struct trace_store);

    pthread_mutex_init(&store->lock, NULL);
    return store;
}

static void stop_growing(struct trace_store *store)
{
    if (store->growing)
        fclose(store->growing);
    store->growing = NULL;
}

void trace_store_free(struct trace_store *store)
{
    stop_growing(store);
    VECTOR_EACH (file, store->files)
        munmap(file->mapping, file->size);
    VECTOR_FREE(store->files);
    table_free_with_values(&store->copies);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

static struct stored_file *file_of(const struct trace_store *store, struct bytes data)
{
    VECTOR_EACH (file, store->files)
        if (data.size && (uintptr_t)data.data - (uintptr_t)file->mapping < file->size)
            return file;
    return NULL;
}

static void give_up_files(struct trace_store *store)
{
    warn_user("%s: cannot keep trace in a temporary file: %s; using more memory instead",
              temporary_folder(), strerror(errno));
    store->lacks_files = true;
    stop_growing(store);
}

FILE *trace_store_begin_file(struct trace_store *store)
{
    FILE *file = store->lacks_files ? NULL : temporary_file_in(temporary_folder(), 0600);

    if (!file && !store->lacks_files)
        give_up_files(store);
    return file;
}

/* The size may lie past the end of the file, which then grows into it. */
static bool map_file(struct trace_store *store, FILE *file, size_t size)
{
    void *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, fileno(file), 0);

    if (mapping == MAP_FAILED)
        return false;
    pthread_mutex_lock(&store->lock);
    VECTOR_PUSH(store->files, (struct stored_file){mapping, size, 0});
    pthread_mutex_unlock(&store->lock);
    return true;
}

bool trace_store_keep_file(struct trace_store *store, FILE *file, struct bytes *data)
{
    size_t size = (size_t)ftello(file);

    *data = (struct bytes){(const uint8_t *)"", 0};
    if (!size)
        return true;
    stop_growing(store);
    if (fflush(file) != 0 || !map_file(store, file, size))
        return false;
    VECTOR_LAST(store->files).held = size;
    *data = (struct bytes){VECTOR_LAST(store->files).mapping, size};
    return true;
}

/* Each file is larger than all that is held already, so that there are few to search. */
static bool make_room(struct trace_store *store, size_t size)
{
    if (store->growing && size <= VECTOR_LAST(store->files).size - store->grown)
        return true;
    stop_growing(store);
    store->growing = trace_store_begin_file(store);
    store->grown = 0;
    VECTOR_EACH (file, store->files)
        size += file->held;
    return store->growing && map_file(store, store->growing, size + SMALLEST_FILE);
}

static const uint8_t *copy_to_file(struct trace_store *store, struct bytes data)
{
    if (!make_room(store, data.size) || fwrite(data.data, data.size, 1, store->growing) != 1 ||
        fflush(store->growing) != 0) {
        if (!store->lacks_files)
            give_up_files(store);
        return NULL;
    }

    struct stored_file *file = &VECTOR_LAST(store->files);

    file->held += data.size;
    store->grown += data.size;
    return file->mapping + store->grown - data.size;
}

static const uint8_t *copy_to_heap(struct trace_store *store, struct bytes data)
{
    void *copy = memcpy(reallocate(NULL, data.size, 1), data.data, data.size);

    table_put(&store->copies, (uintptr_t)copy, 0, copy);
    store->copied += data.size + COPY_OVERHEAD;
    return copy;
}

struct bytes trace_store_keep(struct trace_store *store, struct bytes data)
{
    if (file_of(store, data))
        return data;

    const uint8_t *copy =
        store->copied + data.size > COPY_BUDGET ? copy_to_file(store, data) : NULL;

    return (struct bytes){copy ? copy : copy_to_heap(store, data), data.size};
}

void trace_store_release(struct trace_store *store, struct bytes data)
{
    pthread_mutex_lock(&store->lock);
    if (file_of(store, data))
        store->released += data.size + FAULT_SIZE;
    if (store->released >= RELEASE_INTERVAL) {
        store->released = 0;
        VECTOR_EACH (file, store->files)
            madvise(file->mapping, file->size, MADV_DONTNEED);
    }
    pthread_mutex_unlock(&store->lock);
}

void trace_store_discard(struct trace_store *store, struct bytes data)
{
    void *copy = table_get(&store->copies, (uintptr_t)data.data, 0);
    struct stored_file *file = file_of(store, data);

    if (copy) {
        table_remove(&store->copies, (uintptr_t)copy, 0);
        store->copied -= data.size + COPY_OVERHEAD;
        free(copy);
    }
    if (!file || (file->held -= data.size))
        return;
    if (file == &VECTOR_LAST(store->files))
        stop_growing(store);
    pthread_mutex_lock(&store->lock);
    munmap(file->mapping, file->size);
    memmove(file, file + 1, (size_t)(&VECTOR_LAST(store->files) - file) * sizeof(*file));
    store->files.count--;
    pthread_mutex_unlock(&store->lock);
}
