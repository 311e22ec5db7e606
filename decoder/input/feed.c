#include "decoder/input/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_SIZE ((size_t)1 << 20)

bool feed_open(struct feed *feed, int descriptor, const char *name, struct failure *failure)
{
    struct stat status;

    *feed = (struct feed){.name = copy_string(name), .descriptor = descriptor};
    if (fstat(descriptor, &status) != 0)
        return fail(failure, "%s: %s", name, strerror(errno));
    feed->streaming = !S_ISREG(status.st_mode);
    if (feed->streaming || status.st_size == 0)
        return true;
    feed->mapping = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (feed->mapping == MAP_FAILED) {
        feed->mapping = NULL;
        return fail(failure, "%s: cannot map it into memory: %s", name, strerror(errno));
    }
    feed->window = (struct bytes){feed->mapping, (size_t)status.st_size};
    return true;
}

void feed_open_memory(struct feed *feed, struct bytes bytes, const char *name)
{
    *feed = (struct feed){.name = copy_string(name), .descriptor = -1, .window = bytes};
}

void feed_close(struct feed *feed)
{
    if (feed->mapping)
        munmap(feed->mapping, feed->window.size);
    if (feed->descriptor >= 0)
        close(feed->descriptor);
    VECTOR_FREE(feed->buffer);
    free(feed->name);
}

static void drop_before(struct feed *feed, uint64_t offset)
{
    byte_vector *buffer = &feed->buffer;
    size_t dropped = offset - feed->base < buffer->count ? offset - feed->base : buffer->count;

    if (feed->hold || !dropped)
        return;
    buffer->count -= dropped;
    memmove(buffer->items, buffer->items + dropped, buffer->count);
    feed->base += dropped;
}

static bool read_more(struct feed *feed)
{
    struct pollfd request = {.fd = feed->descriptor, .events = POLLIN};
    byte_vector *buffer = &feed->buffer;
    ssize_t count;

    if (poll(&request, 1, feed->may_wait ? -1 : 0) == 0) {
        feed->may_wait = true;
        return false;
    }
    feed->may_wait = false;
    VECTOR_RESERVE(*buffer, READ_SIZE);
    count = read(feed->descriptor, buffer->items + buffer->count, READ_SIZE);
    if (count > 0) {
        buffer->count += (size_t)count;
    } else if (count == 0 || (errno != EINTR && errno != EAGAIN)) {
        feed->ended = true;
        feed->error = count ? errno : 0;
    }
    return true;
}

static struct bytes at_hand(const struct feed *feed, uint64_t offset, uint64_t size)
{
    size_t start = offset - feed->base;

    if (start >= feed->window.size)
        return (struct bytes){(const uint8_t *)"", 0};
    if (size > feed->window.size - start)
        size = feed->window.size - start;
    return (struct bytes){feed->window.data + start, size};
}

bool feed_get(struct feed *feed, uint64_t offset, uint64_t size, struct bytes *bytes)
{
    for (bool flowing = true;;) {
        *bytes = at_hand(feed, offset, size);
        if (bytes->size == size || !feed->streaming || feed->ended || !flowing)
            return flowing;
        drop_before(feed, offset);
        flowing = read_more(feed);
        feed->window = (struct bytes){feed->buffer.items, feed->buffer.count};
    }
}

struct bytes feed_wait(struct feed *feed, uint64_t offset, uint64_t size)
{
    struct bytes bytes;

    while (!feed_get(feed, offset, size, &bytes))
        continue;
    return bytes;
}

bool feed_peek(const struct feed *feed, uint64_t offset, void *into, size_t size)
{
    struct bytes bytes = at_hand(feed, offset, size);

    if (bytes.size < size)
        return false;
    if (feed->mapping)
        return pread(feed->descriptor, into, size, (off_t)offset) == (ssize_t)size;
    memcpy(into, bytes.data, size);
    return true;
}

bool feed_spool(struct feed *feed, struct failure *failure)
{
    struct feed pipe = *feed;
    FILE *file = tmpfile();
    bool done = file != NULL;

    pipe.hold = false;
    for (uint64_t offset = 0; done;) {
        struct bytes piece = feed_wait(&pipe, offset, READ_SIZE);

        if (!piece.size)
            break;
        done = fwrite(piece.data, piece.size, 1, file) == 1;
        offset += piece.size;
    }
    if (!done || pipe.error || fflush(file) != 0) {
        done = fail(failure, "%s: cannot copy it to a temporary file: %s", pipe.name,
                    strerror(pipe.error ? pipe.error : errno));
        *feed = pipe;
    } else {
        done = feed_open(feed, fcntl(fileno(file), F_DUPFD_CLOEXEC, 0), pipe.name, failure);
        feed_close(&pipe);
    }
    if (file)
        fclose(file);
    return done;
}

bool feed_holds(const struct feed *feed, struct bytes bytes)
{
    size_t start = (uintptr_t)bytes.data - (uintptr_t)feed->window.data;

    return !feed->streaming && start <= feed->window.size &&
           bytes.size <= feed->window.size - start;
}

void feed_release(const struct feed *feed, struct bytes bytes)
{
    size_t start, spare;

    if (!feed->mapping || !feed_holds(feed, bytes))
        return;
    start = (size_t)(bytes.data - feed->window.data);
    spare = start % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)feed->mapping + start - spare, bytes.size + spare, MADV_DONTNEED);
}
