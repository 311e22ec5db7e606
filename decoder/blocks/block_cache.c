#include "decoder/blocks/block_cache.h"

#include "decoder/base/arena.h"
#include "decoder/base/table.h"
#include "decoder/base/vector.h"
#include "decoder/blocks/block_decode.h"
#include "decoder/blocks/instruction_pool.h"

#include <pthread.h>
#include <string.h>

enum {
    PAGE_BYTES = 2048,
    BUCKET_BYTES = 32,
    SLAB_BYTES = 16 << 10,
};

_Static_assert(sizeof(struct block) == CACHE_LINE, "a block is a cache line");

struct span_entry {
    struct span_entry *next; /* of the same origin and offset, with another size or mode */
    struct code_span span;   /* the first that was seen */
    uint32_t number;
};

struct block_entry {
    struct block_entry *next; /* in its bucket */
    struct block *block;
    const struct instruction_bytes *instructions[];
};

/*
 * The blocks that start in PAGE_BYTES of a span. One table of all blocks would miss the processor's
 * cache at each lookup, and stop every thread as it grew.
 */
struct block_page {
    const struct span_entry *owner;
    uint64_t index;
    _Atomic(struct block_entry *) buckets[PAGE_BYTES / BUCKET_BYTES];
};

struct block_cache {
    uint32_t generation;
    bool all_bytes;
    struct instruction_bytes without_bytes[X86_SENDER_COUNT][X86_MAX_LENGTH + 1];
    struct instruction_pool *pool;
    atomic_size_t size;

    pthread_mutex_t lock; /* for what follows */
    struct table spans;   /* by origin and offset */
    struct table pages;   /* by span number and place in it */
    VECTOR(const struct span_entry *) numbered_spans;
    struct arena memory;
    struct arena lasting_memory; /* steps point to instructions, so these outlive the blocks */
};

struct block_cache *block_cache_new(bool all_bytes)
{
    struct block_cache *cache = NEW(struct block_cache);

    /* It is held for a moment at a time, so waiting beats going to sleep. */
    cache->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    cache->all_bytes = all_bytes;
    cache->pool = instruction_pool_new();
    for (size_t sender = 0; sender < X86_SENDER_COUNT; sender++)
        for (size_t length = 0; length <= X86_MAX_LENGTH; length++)
            cache->without_bytes[sender][length] =
                (struct instruction_bytes){.length = (uint8_t)length, .sender = (uint8_t)sender};
    return cache;
}

void block_cache_clear(struct block_cache *cache)
{
    table_free(&cache->spans);
    table_free(&cache->pages);
    VECTOR_FREE(cache->numbered_spans);
    arena_free(&cache->memory);
    cache->generation++;
    atomic_store(&cache->size, 0);
}

void block_cache_free(struct block_cache *cache)
{
    block_cache_clear(cache);
    instruction_pool_free(cache->pool);
    arena_free(&cache->lasting_memory);
    free(cache);
}

size_t block_cache_size(const struct block_cache *cache)
{
    return atomic_load_explicit(&cache->size, memory_order_relaxed);
}

void block_finder_refresh(struct block_finder *finder)
{
    struct block_cache *cache = finder->cache;

    if (finder->generation == cache->generation)
        return;
    memset(finder, 0, sizeof(*finder));
    finder->cache = cache;
    finder->generation = cache->generation;
}

/* Zeroed memory. A slab starts a cache line, and only a new one takes the lock. */
static void *slab_allocate(struct block_cache *cache, struct arena *arena, struct slab *slab,
                           size_t size)
{
    if (slab->left < size) {
        pthread_mutex_lock(&cache->lock);

        uint8_t *memory = arena_allocate(arena, SLAB_BYTES + CACHE_LINE);

        atomic_store_explicit(
            &cache->size, cache->memory.total + cache->pages.capacity * sizeof(struct table_entry),
            memory_order_relaxed);
        pthread_mutex_unlock(&cache->lock);
        *slab = (struct slab){memory + -(uintptr_t)memory % CACHE_LINE, SLAB_BYTES};
    }
    slab->left -= size;
    slab->next += size;
    return slab->next - size;
}

static bool same_code(const struct code_span *one, const struct code_span *other)
{
    return one->origin == other->origin && one->origin_offset == other->origin_offset &&
           one->end - one->start == other->end - other->start && one->mode == other->mode;
}

/* The lock is held. */
static const struct span_entry *entry_of_span(struct block_cache *cache,
                                              const struct code_span *span)
{
    uintptr_t origin = (uintptr_t)span->origin;
    struct span_entry *first = table_get(&cache->spans, origin, span->origin_offset);
    struct span_entry *entry = first;

    while (entry && !same_code(&entry->span, span))
        entry = entry->next;
    if (!entry) {
        entry = ARENA_NEW(&cache->memory, struct span_entry);
        *entry = (struct span_entry){first, *span, (uint32_t)cache->numbered_spans.count};
        VECTOR_PUSH(cache->numbered_spans, entry);
        table_put(&cache->spans, origin, span->origin_offset, entry);
    }
    return entry;
}

static struct block_page *find_shared_page(struct block_finder *finder,
                                           const struct code_span *span, uint64_t index)
{
    struct block_cache *cache = finder->cache;

    /* Made beforehand, so that no thread waits for another's page fault. */
    if (!finder->spare_page) {
        finder->spare_page =
            slab_allocate(cache, &cache->memory, &finder->entries, sizeof(struct block_page));
    }
    finder->spare_page->index = index;
    pthread_mutex_lock(&cache->lock);

    const struct span_entry *owner = entry_of_span(cache, span);
    struct block_page *page = table_get(&cache->pages, owner->number, index);

    if (!page) {
        page = finder->spare_page;
        page->owner = owner;
        finder->spare_page = NULL;
        table_put(&cache->pages, owner->number, index, page);
    }
    pthread_mutex_unlock(&cache->lock);
    return page;
}

static struct block_page *find_page(struct block_finder *finder, const struct code_span *span,
                                    uint64_t ip)
{
    uint64_t index = (ip - span->start) / PAGE_BYTES;
    struct block_page **recent = &finder->pages[ip / PAGE_BYTES % COUNT_OF(finder->pages)];

    if (!*recent || (*recent)->index != index || !same_code(&(*recent)->owner->span, span))
        *recent = find_shared_page(finder, span, index);
    return *recent;
}

/* Entries never change once they are in a bucket. */
static struct block *find_in_bucket(const struct block_entry *entry, uint64_t start)
{
    while (entry && entry->block->start != start)
        entry = entry->next;
    return entry ? entry->block : NULL;
}

/*
 * Steps point to instructions, so those are never freed. The pool stops them from piling up when
 * the cache is cleared and filled again. Until then few would be equal, and its lock is not worth
 * taking.
 */
static void keep_instructions(struct block_finder *finder, const struct decoded_block *fresh,
                              const struct instruction_bytes **kept)
{
    struct block_cache *cache = finder->cache;
    const struct instruction_bytes *wanted = fresh->instructions;
    size_t last = fresh->block.count - 1U;
    size_t first = cache->all_bytes ? 0 : last;

    for (size_t index = 0; index < first; index++)
        kept[index] = &cache->without_bytes[wanted[index].sender][wanted[index].length];
    if (cache->all_bytes || cache->generation)
        instruction_pool_keep(cache->pool, wanted + first, kept + first, last + 1 - first);
    else
        kept[last] = memcpy(
            slab_allocate(cache, &cache->lasting_memory, &finder->instructions, sizeof(*wanted)),
            &wanted[last], sizeof(*wanted));
}

static struct block_entry *make_entry(struct block_finder *finder,
                                      const struct decoded_block *fresh, uint32_t span)
{
    struct block_cache *cache = finder->cache;
    struct block *block = slab_allocate(cache, &cache->memory, &finder->blocks, sizeof(*block));
    struct block_entry *entry =
        slab_allocate(cache, &cache->memory, &finder->entries,
                      sizeof(*entry) + fresh->block.count * sizeof(*block->instructions));

    entry->block = memcpy(block, &fresh->block, sizeof(*block));
    keep_instructions(finder, fresh, entry->instructions);
    block->span = span;
    block->instructions = entry->instructions;
    block->last_instruction = entry->instructions[block->count - 1];
    return entry;
}

struct block *block_cache_get(struct block_finder *finder, const struct code_source *source,
                              const struct code_space *space, uint64_t ip)
{
    struct code_span span;
    struct decoded_block fresh;

    if (!ip || !source->find(source, ip, space->guest, &span))
        return NULL;
    if (space->mode != X86_MODE_UNKNOWN)
        span.mode = space->mode;

    uint64_t start = ip - span.start;
    struct block_page *page = find_page(finder, &span, ip);
    _Atomic(struct block_entry *) *bucket = &page->buckets[start % PAGE_BYTES / BUCKET_BYTES];
    struct block_entry *first = atomic_load(bucket);
    struct block *block = find_in_bucket(first, start);

    if (block || !block_decode(&fresh, source, &span, ip))
        return block;

    struct block_entry *entry = make_entry(finder, &fresh, page->owner->number);

    /* Another thread may have added the same block meanwhile, and then that one counts. */
    while (!block) {
        entry->next = first;
        block = atomic_compare_exchange_strong(bucket, &first, entry)
                    ? entry->block
                    : find_in_bucket(first, start);
    }
    return block;
}

const struct instruction_bytes *block_instruction(struct block_cache *cache,
                                                  const struct code_source *source,
                                                  const struct block *block, size_t index)
{
    if (cache->all_bytes || index + 1 == block->count)
        return block->instructions[index];

    struct instruction_bytes wanted = *block->instructions[index];
    const struct instruction_bytes *kept;
    uint64_t offset = block->start;

    for (size_t earlier = 0; earlier < index; earlier++)
        offset += block->instructions[earlier]->length;
    pthread_mutex_lock(&cache->lock);

    const struct code_span *span = &cache->numbered_spans.items[block->span]->span;

    pthread_mutex_unlock(&cache->lock);
    source->read(span, span->start + offset, wanted.bytes, wanted.length);
    wanted.mode = (uint8_t)span->mode;
    instruction_pool_keep(cache->pool, &wanted, &kept, 1);
    return kept;
}

/* Threads that race to make a link store the same values. */
void block_link(struct block *from, enum block_edge edge, struct block *to)
{
    bool direct = edge == EDGE_TAKEN && block_is_direct(from);
    uint8_t chain = atomic_load_explicit(&to->chain, memory_order_relaxed);

    /* Without a link, the fast path leaves a block to the state machine. */
    if (from->span != to->span || from->ends_function || (direct && from->emulates_ptwrite))
        return;
    /* Chains of direct branches are linked from their far end, so a loop is never closed. */
    if (direct && block_is_direct(to) && (!chain || chain >= BLOCK_CHAIN_LIMIT))
        return;
    if (direct)
        atomic_store_explicit(&from->chain, (uint8_t)(chain + 1), memory_order_relaxed);
    atomic_store_explicit(&from->next[edge], to, memory_order_release);
    if (direct && from->joins_path)
        atomic_store_explicit(&from->next[EDGE_FALL_THROUGH], to, memory_order_release);
}
