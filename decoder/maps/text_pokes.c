#include "decoder/maps/text_pokes.h"

#include "decoder/base/alloc.h"
#include "decoder/base/table.h"

#include <stdatomic.h>

#define LINE_SIZE 32
#define BUCKET_COUNT (1 << 16)

/* All that was written to an aligned run of bytes up to one version. Never changes. */
struct patched_line {
    const struct patched_line *older; /* in the same bucket */
    const struct dso *file;
    uint64_t number;
    uint32_t version;
    uint32_t written; /* a bit for each byte */
    uint8_t bytes[LINE_SIZE];
};

static size_t bucket_index(const struct dso *file, uint64_t number)
{
    return hash_pair(number, (uintptr_t)file) % BUCKET_COUNT;
}

static const struct patched_line *find_line(const struct patches *patches, uint32_t version,
                                            const struct dso *file, uint64_t number)
{
    const struct patched_line *line = atomic_load(&patches->buckets[bucket_index(file, number)]);

    while (line && (line->version > version || line->number != number || line->file != file))
        line = line->older;
    return line;
}

uint32_t patches_add(struct patches *patches, const struct dso *file, uint64_t offset,
                     struct bytes bytes)
{
    if (!patches->buckets)
        patches->buckets = allocate(BUCKET_COUNT, sizeof(*patches->buckets));
    patches->version++;
    for (size_t done = 0; done < bytes.size;) {
        uint64_t number = (offset + done) / LINE_SIZE;
        const struct patched_line *before = find_line(patches, patches->version, file, number);
        const struct patched_line *_Atomic *bucket = &patches->buckets[bucket_index(file, number)];
        struct patched_line line =
            before ? *before : (struct patched_line){.file = file, .number = number};

        line.version = patches->version;
        line.older = atomic_load(bucket);
        for (size_t at = (offset + done) % LINE_SIZE; at < LINE_SIZE && done < bytes.size; at++) {
            line.bytes[at] = bytes.data[done++];
            line.written |= UINT32_C(1) << at;
        }
        atomic_store(bucket, spill_arena_copy(&patches->store, &line, sizeof(line)));
    }
    return patches->version;
}

void patches_apply(const struct patches *patches, uint32_t version, const struct dso *file,
                   uint64_t offset, uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const struct patched_line *line =
            find_line(patches, version, file, (offset + done) / LINE_SIZE);

        for (size_t at = (offset + done) % LINE_SIZE; at < LINE_SIZE && done < size; at++, done++)
            if (line && line->written >> at & 1)
                bytes[done] = line->bytes[at];
    }
}

void patches_free(struct patches *patches)
{
    free(patches->buckets);
    spill_arena_free(&patches->store);
}
