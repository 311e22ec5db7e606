#include "decoder/files/paged_file.h"

#include "decoder/base/alloc.h"
#include "decoder/base/bytes.h"
#include "decoder/base/failure.h"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    SLOT_COUNT = 4096,
};

struct page {
    uint64_t number;
    size_t size;
    uint8_t bytes[PAGE_BYTES];
};

struct paged_file {
    int descriptor;
    const char *path;
    uint64_t size;        /* when it was opened; 0 for a file of /proc */
    pthread_mutex_t lock; /* for the pages */
    struct page *slots[SLOT_COUNT];
};

struct paged_file *paged_file_new(int descriptor, const char *path)
{
    struct paged_file *file = NEW(struct paged_file);
    struct stat status;

    file->descriptor = descriptor;
    file->path = path;
    if (fstat(descriptor, &status) == 0 && status.st_blocks)
        file->size = (uint64_t)status.st_size;
    /* It is held for a moment at a time, so waiting beats going to sleep. */
    file->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    return file;
}

void paged_file_free(struct paged_file *file)
{
    if (!file)
        return;
    for (size_t slot = 0; slot < SLOT_COUNT; slot++)
        free(file->slots[slot]);
    pthread_mutex_destroy(&file->lock);
    close(file->descriptor);
    free(file);
}

static const struct page *page_of(struct paged_file *file, uint64_t number)
{
    struct page **slot = &file->slots[number % SLOT_COUNT];

    if (!*slot)
        *slot = reallocate(NULL, 1, sizeof(**slot));
    else if ((*slot)->number == number)
        return *slot;

    uint64_t offset = number * PAGE_BYTES;
    ssize_t count = pread(file->descriptor, (*slot)->bytes, PAGE_BYTES, (off_t)offset);

    if (count >= 0 && count < PAGE_BYTES && offset + (size_t)count < file->size)
        abandon_read("%s: it was truncated while it was being read", file->path);
    (*slot)->number = number;
    (*slot)->size = count < 0 ? 0 : (size_t)count;
    return *slot;
}

size_t paged_file_read(struct paged_file *file, uint64_t offset, void *buffer, size_t size)
{
    size_t done = 0;

    pthread_mutex_lock(&file->lock);
    while (done < size) {
        const struct page *page = page_of(file, (offset + done) / PAGE_BYTES);
        size_t at = (offset + done) % PAGE_BYTES;

        if (at >= page->size)
            break;

        size_t count = page->size - at < size - done ? page->size - at : size - done;

        memcpy((uint8_t *)buffer + done, page->bytes + at, count);
        done += count;
    }
    pthread_mutex_unlock(&file->lock);
    return done;
}
