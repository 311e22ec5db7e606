#include "decoder/maps/text_pokes.h"

#include "decoder/base/alloc.h"
#include "decoder/base/table.h"

#include <stdatomic.h>

#define LINE_SIZE 32
#define BUCKET_COUNT (1 << 16)
#define NEIGHBOURS 1024

/* What the first `count` pokes wrote to one aligned run of LINE_SIZE bytes. Never changes. */
struct poked_line {
    const struct poked_line *older; /* in the same bucket */
    const struct dso *dso;
    uint64_t number;
    uint32_t count;
    uint32_t written; /* a bit for each byte */
    uint8_t bytes[LINE_SIZE];
};

/* A read spans several lines, so neighbours have buckets side by side. */
static size_t bucket_index(const struct dso *dso, uint64_t number)
{
    return (hash_pair(number / NEIGHBOURS, (uintptr_t)dso) + number) % BUCKET_COUNT;
}

static const struct poked_line *find_line(const struct text_pokes *pokes, uint32_t count,
                                          const struct dso *dso, uint64_t number)
{
    const struct poked_line *line = atomic_load(&pokes->buckets[bucket_index(dso, number)]);

    while (line && (line->count > count || line->number != number || line->dso != dso))
        line = line->older;
    return line;
}

uint32_t text_pokes_add(struct text_pokes *pokes, const struct dso *dso, uint64_t offset,
                        struct bytes bytes)
{
    if (!pokes->buckets)
        pokes->buckets = allocate(BUCKET_COUNT, sizeof(*pokes->buckets));
    pokes->count++;
    for (size_t done = 0; done < bytes.size;) {
        uint64_t number = (offset + done) / LINE_SIZE;
        const struct poked_line *before = find_line(pokes, pokes->count, dso, number);
        const struct poked_line *_Atomic *bucket = &pokes->buckets[bucket_index(dso, number)];
        struct poked_line line =
            before ? *before : (struct poked_line){.dso = dso, .number = number};

        line.count = pokes->count;
        line.older = atomic_load(bucket);
        for (size_t at = (offset + done) % LINE_SIZE; at < LINE_SIZE && done < bytes.size; at++) {
            line.bytes[at] = bytes.data[done++];
            line.written |= UINT32_C(1) << at;
        }
        atomic_store(bucket, spill_arena_copy(&pokes->store, &line, sizeof(line)));
    }
    return pokes->count;
}

void text_pokes_apply(const struct text_pokes *pokes, uint32_t count, const struct dso *dso,
                      uint64_t offset, uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += LINE_SIZE - (offset + done) % LINE_SIZE) {
        const struct poked_line *line = find_line(pokes, count, dso, (offset + done) / LINE_SIZE);
        size_t at = (offset + done) % LINE_SIZE;

        for (size_t to = done; line && at < LINE_SIZE && to < size; at++, to++)
            if (line->written >> at & 1)
                bytes[to] = line->bytes[at];
    }
}

void text_pokes_free(struct text_pokes *pokes)
{
    free(pokes->buckets);
    spill_arena_free(&pokes->store);
}
