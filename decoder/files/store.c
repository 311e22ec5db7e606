#include "decoder/files/store.h"

#include "decoder/files/temporary_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

enum {
    HEAP_SIZE = 16 << 20,
    CHUNK_SIZE = 4 << 20,
};

static bool add_chunk(struct store *store, struct failure *failure)
{
    off_t end = (off_t)store->chunks.count * CHUNK_SIZE;

    if (!store->file && !(store->file = temporary_file(failure)))
        return false;
    /* Without its blocks, a full disk would show as SIGBUS. */
    if (posix_fallocate(fileno(store->file), end, CHUNK_SIZE) != 0)
        return fail(failure, "no room for a temporary file");

    char *chunk =
        mmap(NULL, CHUNK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(store->file), end);

    if (chunk == MAP_FAILED)
        return fail(failure, "cannot map a temporary file");
    for (size_t old = 0; old + 1 < store->chunks.count; old++)
        madvise(store->chunks.items[old], CHUNK_SIZE, MADV_DONTNEED);
    VECTOR_PUSH(store->chunks, chunk);
    store->room = CHUNK_SIZE;
    return true;
}

static bool file_has_room(struct store *store, size_t size)
{
    struct failure failure;

    if (store->heap.total < HEAP_SIZE || store->file_failed || size > CHUNK_SIZE)
        return false;
    if (size <= store->room || add_chunk(store, &failure))
        return true;
    warn_user("%s; using more memory instead", failure.message);
    store->file_failed = true;
    return false;
}

void *store_copy(struct store *store, const void *data, size_t size)
{
    size_t aligned = (size + 7) & ~(size_t)7;

    if (!file_has_room(store, aligned))
        return arena_copy(&store->heap, data, size);

    char *copy = VECTOR_LAST(store->chunks) + CHUNK_SIZE - store->room;

    store->room -= aligned;
    return memcpy(copy, data, size);
}

const char *store_copy_string(struct store *store, const char *string)
{
    return store_copy(store, string, strlen(string) + 1);
}

void store_free(struct store *store)
{
    VECTOR_EACH (chunk, store->chunks)
        munmap(*chunk, CHUNK_SIZE);
    VECTOR_FREE(store->chunks);
    if (store->file)
        fclose(store->file);
    arena_free(&store->heap);
    *store = (struct store){0};
}
