#include "decoder/files/spill_arena.h"

#include "decoder/files/temporary_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

enum {
    HEAP_SIZE = 16 << 20,
    CHUNK_SIZE = 4 << 20,
};

static bool add_chunk(struct spill_arena *arena, struct failure *failure)
{
    off_t end = (off_t)arena->chunks.count * CHUNK_SIZE;

    if (!arena->file && !(arena->file = temporary_file(failure)))
        return false;
    /* Without its blocks, a full disk would show as SIGBUS. */
    if (posix_fallocate(fileno(arena->file), end, CHUNK_SIZE) != 0)
        return fail(failure, "no room for a temporary file");

    char *chunk =
        mmap(NULL, CHUNK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(arena->file), end);

    if (chunk == MAP_FAILED)
        return fail(failure, "cannot map a temporary file");
    for (size_t old = 0; old + 1 < arena->chunks.count; old++)
        madvise(arena->chunks.items[old], CHUNK_SIZE, MADV_DONTNEED);
    VECTOR_PUSH(arena->chunks, chunk);
    arena->room = CHUNK_SIZE;
    return true;
}

static bool file_has_room(struct spill_arena *arena, size_t size)
{
    struct failure failure;

    if (arena->heap.total < HEAP_SIZE || arena->file_failed || size > CHUNK_SIZE)
        return false;
    if (size <= arena->room || add_chunk(arena, &failure))
        return true;
    warn_user("%s; using more memory instead", failure.message);
    arena->file_failed = true;
    return false;
}

void *spill_arena_copy(struct spill_arena *arena, const void *data, size_t size)
{
    size_t aligned = (size + 7) & ~(size_t)7;

    if (!file_has_room(arena, aligned))
        return arena_copy(&arena->heap, data, size);

    char *copy = VECTOR_LAST(arena->chunks) + CHUNK_SIZE - arena->room;

    arena->room -= aligned;
    return memcpy(copy, data, size);
}

const char *spill_arena_copy_string(struct spill_arena *arena, const char *string)
{
    return spill_arena_copy(arena, string, strlen(string) + 1);
}

void spill_arena_free(struct spill_arena *arena)
{
    VECTOR_EACH (chunk, arena->chunks)
        munmap(*chunk, CHUNK_SIZE);
    VECTOR_FREE(arena->chunks);
    if (arena->file)
        fclose(arena->file);
    arena_free(&arena->heap);
    *arena = (struct spill_arena){0};
}
