#include "decoder/flow/block.h"

#include "decoder/base/alloc.h"
#include "decoder/base/arena.h"
#include "decoder/base/bytes.h"
#include "decoder/base/table.h"
#include "decoder/flow/x86.h"

#include <pthread.h>

#define BLOCK_LENGTH_LIMIT 256
#define CODE_WINDOW 128
#define CACHE_LINE 64
#define BLOCKS_PER_SLAB 255

_Static_assert(sizeof(struct block) <= CACHE_LINE, "a block fits a cache line");

/* What perf's emulation of PTWRITE jumps over: UD2 and a name. */
static const char ptwrite_signature[16] = "\x0f\x0bperf,ptwrite  ";

struct span_entry {
    struct span_entry *next; /* of the same origin and offset, with another size */
    uint64_t size;
    uint32_t number;
};

struct block_cache {
    pthread_mutex_t lock;
    struct table spans;  /* by origin and offset */
    struct table blocks; /* by span number and start */
    struct arena block_memory, other_memory;
    struct block *spare;
    size_t spare_count;
    uint32_t span_count, generation;
    atomic_size_t size;
    /* Steps point to instructions, so these outlive the blocks. */
    struct table instructions;
    struct arena instruction_memory;
};

struct block_cache *block_cache_new(void)
{
    struct block_cache *cache = NEW(struct block_cache);

    /* It is held for a moment at a time, so waiting beats going to sleep. */
    cache->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    return cache;
}

void block_cache_clear(struct block_cache *cache)
{
    table_free(&cache->spans);
    table_free(&cache->blocks);
    arena_free(&cache->block_memory);
    arena_free(&cache->other_memory);
    cache->spare_count = 0;
    cache->generation++;
    atomic_store(&cache->size, 0);
}

void block_cache_free(struct block_cache *cache)
{
    block_cache_clear(cache);
    table_free(&cache->instructions);
    arena_free(&cache->instruction_memory);
    free(cache);
}

size_t block_cache_size(const struct block_cache *cache)
{
    return atomic_load_explicit(&cache->size, memory_order_relaxed);
}

void block_finder_refresh(struct block_finder *finder)
{
    if (finder->generation == finder->cache->generation)
        return;
    finder->generation = finder->cache->generation;
    memset(finder->slots, 0, sizeof(finder->slots));
}

static uint32_t span_number(struct block_cache *cache, const struct code_span *span)
{
    uintptr_t origin = (uintptr_t)span->origin;
    struct span_entry *first = table_get(&cache->spans, origin, span->origin_offset);
    struct span_entry *entry = first;

    while (entry && entry->size != span->end - span->start)
        entry = entry->next;
    if (!entry) {
        entry = ARENA_NEW(&cache->other_memory, struct span_entry);
        *entry = (struct span_entry){first, span->end - span->start, cache->span_count++};
        table_put(&cache->spans, origin, span->origin_offset, entry);
    }
    return entry->number;
}

static const struct instruction_bytes *intern(struct block_cache *cache, const uint8_t *bytes,
                                              uint8_t length)
{
    struct instruction_bytes wanted = {.length = length};

    memcpy(wanted.bytes, bytes, length);

    uint64_t key = load_u64(&wanted);
    uint64_t subkey = load_u64(wanted.bytes + 7);
    struct instruction_bytes *found = table_get(&cache->instructions, key, subkey);

    if (!found) {
        found = arena_copy(&cache->instruction_memory, &wanted, sizeof(wanted));
        table_put(&cache->instructions, key, subkey, found);
    }
    return found;
}

static uint16_t branch_flags(enum x86_operation operation)
{
    static const uint16_t flags[] = {
        [X86_CALL] = BRANCH_CALL,
        [X86_RETURN] = BRANCH_RETURN,
        [X86_CONDITIONAL_JUMP] = BRANCH_CONDITIONAL,
        [X86_LOOP] = BRANCH_CONDITIONAL,
        [X86_INT] = BRANCH_CALL | BRANCH_INTERRUPT,
        [X86_IRET] = BRANCH_RETURN | BRANCH_INTERRUPT,
        [X86_ERETS] = BRANCH_RETURN | BRANCH_INTERRUPT,
        [X86_ERETU] = BRANCH_RETURN | BRANCH_INTERRUPT,
        [X86_UIRET] = BRANCH_RETURN | BRANCH_INTERRUPT,
        [X86_SYSCALL] = BRANCH_CALL | BRANCH_SYSCALL,
        [X86_SYSRET] = BRANCH_RETURN | BRANCH_SYSCALL,
        [X86_VMENTRY] = BRANCH_CALL | BRANCH_VMENTRY,
    };

    return BRANCH_TAKEN | flags[operation];
}

static enum block_end block_end_of(const struct x86_instruction *branch)
{
    bool calls = branch->operation == X86_CALL;

    if (branch->target == X86_CONDITIONAL)
        return BLOCK_CONDITIONAL;
    /* A call to the next instruction only reads the IP, and is never returned from. */
    if (branch->target == X86_DIRECT)
        return calls && branch->displacement ? BLOCK_CALL : BLOCK_JUMP;
    if (branch->operation == X86_RETURN)
        return BLOCK_RETURN;
    return calls ? BLOCK_INDIRECT_CALL : BLOCK_INDIRECT;
}

/* A piece of a span, read ahead of the instruction being decoded. */
struct window {
    uint64_t ip;
    size_t size;
    uint8_t bytes[CODE_WINDOW];
};

/* At least an instruction and a signature, if the file has that much. */
static struct bytes window_at(struct window *window, const struct code_source *source,
                              const struct code_span *span, uint64_t ip)
{
    if (ip - window->ip + X86_MAX_LENGTH + sizeof(ptwrite_signature) > window->size) {
        window->ip = ip;
        window->size = source->read(span, ip, window->bytes, sizeof(window->bytes));
    }
    return (struct bytes){window->bytes + (ip - window->ip), window->size - (ip - window->ip)};
}

static void end_with_branch(struct block *block, const struct x86_instruction *branch,
                            struct bytes code)
{
    block->end = (uint8_t)block_end_of(branch);
    block->flags = branch_flags(branch->operation);
    block->displacement = branch->displacement;
    block->marks_ptwrite =
        branch->target == X86_DIRECT && branch->displacement == sizeof(ptwrite_signature) &&
        code.size >= branch->length + sizeof(ptwrite_signature) &&
        memcmp(code.data + branch->length, ptwrite_signature, sizeof(ptwrite_signature)) == 0;
}

/* Each block has one cache line. */
static struct block *new_block(struct block_cache *cache)
{
    if (!cache->spare_count) {
        uint8_t *memory = arena_allocate(&cache->block_memory, (BLOCKS_PER_SLAB + 1) * CACHE_LINE);

        cache->spare = (struct block *)(memory + -(uintptr_t)memory % CACHE_LINE);
        cache->spare_count = BLOCKS_PER_SLAB;
    }
    cache->spare_count--;
    return cache->spare++;
}

static struct block *decode_block(struct block_cache *cache, const struct code_source *source,
                                  const struct code_span *span, uint64_t ip)
{
    const struct instruction_bytes *instructions[BLOCK_LENGTH_LIMIT];
    struct block block = {.start = ip - span->start, .end = BLOCK_OPEN};
    struct window window;
    struct x86_instruction decoded;

    window.ip = ip;
    window.size = 0;
    while (block.end == BLOCK_OPEN && block.count < BLOCK_LENGTH_LIMIT && ip < span->end &&
           ip >= span->start) {
        struct bytes code = window_at(&window, source, span, ip);

        if (!x86_decode(code.data, code.size, span->is_64_bit ? X86_MODE_64 : X86_MODE_32,
                        &decoded))
            break;
        block.last = ip - span->start;
        block.last_instruction = intern(cache, code.data, decoded.length);
        block.last_length = decoded.length;
        instructions[block.count++] = block.last_instruction;
        if (decoded.target != X86_NO_BRANCH)
            end_with_branch(&block, &decoded, code);
        ip += decoded.length;
    }
    if (!block.count)
        return NULL;
    block.instructions =
        arena_copy(&cache->other_memory, instructions, block.count * sizeof(*instructions));
    return memcpy(new_block(cache), &block, sizeof(block));
}

struct block *block_cache_get(struct block_cache *cache, const struct code_source *source,
                              uint64_t ip, bool guest)
{
    struct code_span span;

    if (!ip || !source->find(source, ip, guest, &span))
        return NULL;
    pthread_mutex_lock(&cache->lock);

    uint32_t number = span_number(cache, &span);
    struct block *block = table_get(&cache->blocks, number, ip - span.start);

    if (!block) {
        block = decode_block(cache, source, &span, ip);
        if (block) {
            block->span = number;
            table_put(&cache->blocks, number, block->start, block);
        }
        atomic_store_explicit(&cache->size,
                              cache->block_memory.total + cache->other_memory.total +
                                  cache->blocks.capacity * sizeof(struct table_entry),
                              memory_order_relaxed);
    }
    pthread_mutex_unlock(&cache->lock);
    return block;
}

void block_cache_link(struct block_cache *cache, struct block *from, enum block_edge edge,
                      struct block *to)
{
    bool direct = edge == EDGE_TAKEN && block_is_direct(from);

    if (from->span != to->span || (direct && from->marks_ptwrite))
        return;
    pthread_mutex_lock(&cache->lock);
    /* Chains of direct branches are linked from their far end, so a loop is never closed. */
    if (!direct || !block_is_direct(to) || (to->chain && to->chain < BLOCK_CHAIN_LIMIT)) {
        if (direct)
            from->chain = (uint8_t)(to->chain + 1);
        atomic_store_explicit(&from->next[edge], to, memory_order_release);
    }
    pthread_mutex_unlock(&cache->lock);
}
