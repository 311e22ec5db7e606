/* Cuts runs of code where they pass from one inlined function to another. */
#pragma once

#include "decoder/base/table.h"
#include "decoder/maps/map.h"
#include "synth/stacks/call_stack.h"

struct function_index;
struct inlined_ranges;

/* One place where a function is inlined. NULL stands for the function that holds them all. */
struct inlined_call {
    struct inlined_call *caller;
    const struct function *function;
    void *data;     /* the observer's */
    uint32_t depth; /* 1 if `caller` is NULL */
    uint32_t entry; /* the low bits of the ELF address at which a call begins, or 0 */
    uint8_t marks;  /* of its function and its callers' */
};

/* Instructions in a row that belong to one inlined call. */
struct code_piece {
    struct inlined_call *call;
    uint32_t address; /* the low bits of its ELF address */
    uint16_t instructions;
    uint16_t continued; /* a jump came to it from inside the calls up to this depth */
};

/* A run of code in a function that has inlined ones. */
struct inlined_run {
    /* What every pass reads comes first. */
    uint64_t cached_place; /* with `cached_maps_id`: where the cache last found it */
    uint32_t cached_maps_id, shape;
    struct inlined_call *last;
    const struct inlined_call *after; /* a call that this variant is known to follow */
    uint32_t number;                  /* counts up in the order that runs were found */
    bool starts_at_entry;
    uint8_t marks; /* of all its calls */

    struct inlined_run *variant; /* the same code, where its first piece is `continued` otherwise */
    uint32_t start;              /* the low bits of the ELF address of its code_run */
    uint32_t piece_count;
    struct code_piece pieces[];
};

/* The observer's `run_data_size` bytes lie just before each run, and start as zeros. */
static inline void *data_of_run(struct inlined_run *run, size_t size)
{
    return (char *)run - size;
}

static inline uint32_t depth_of_call(const struct inlined_call *call)
{
    return call ? call->depth : 0;
}

static inline const struct inlined_call *common_caller(const struct inlined_call *one,
                                                       const struct inlined_call *other)
{
    while (one != other && one && other)
        if (one->depth > other->depth)
            one = one->caller;
        else
            other = other->caller;
    return one == other ? one : NULL;
}

/* For the piece's call or one of its callers. A loop that leads back to the entry begins none. */
static inline bool piece_begins_call(const struct code_piece *piece,
                                     const struct inlined_call *call)
{
    return call->entry == piece->address && call->depth > piece->continued;
}

static inline uint32_t instructions_of_run(const struct inlined_run *run)
{
    return run->shape >> PATH_BITS;
}

/*
 * The part of the run's `amount` that its first `instructions` have. `rounding` is less than the
 * run's count of instructions. At 0 the part is rounded down, and at the most it is rounded up.
 */
static inline uint64_t part_of_run(const struct inlined_run *run, uint64_t amount,
                                   uint64_t instructions, uint32_t rounding)
{
    uint64_t all = instructions_of_run(run);

    return amount / all * instructions + (amount % all * instructions + rounding) / all;
}

static inline struct cost cost_in_run(const struct inlined_run *run, struct cost cost,
                                      uint64_t instructions, uint32_t rounding)
{
    return (struct cost){part_of_run(run, cost.instructions, instructions, rounding),
                         part_of_run(run, cost.cycles, instructions, rounding),
                         part_of_run(run, cost.nanoseconds, instructions, rounding)};
}

enum {
    RUN_CACHE_BITS = 15
};

/* Gives each inlined function that runs some bits, which mean something only to `self`. */
struct function_marker {
    void *self;
    uint8_t (*marks_of)(void *self, const struct function *function);
};

/* Zero all but the first two to start. */
struct inlined_code {
    struct function_index *functions;
    size_t run_data_size;
    struct function_marker marker; /* may be zeros */
    struct arena arena;
    struct table calls, runs;
    uint32_t run_count;
    struct inlined_run *cache[1 << RUN_CACHE_BITS];
};

void inlined_code_free(struct inlined_code *code);

/* Those of the function at the address. NULL if nothing is inlined in it. */
const struct inlined_ranges *inlined_ranges_at(const struct map *map, uint64_t address);
/* Whether the function at the address has inlined ones. Any thread may ask. */
bool has_inlined_code(const struct map *map, uint64_t address);
struct inlined_call *inlined_call_at(struct inlined_code *code, const struct view *view,
                                     uint64_t address);

ALWAYS_INLINE struct inlined_run **run_slot(struct inlined_code *code, uint64_t place,
                                            uint64_t shape)
{
    return &code->cache[(place + (shape << 20)) * 0x9e3779b97f4a7c15 >> (64 - RUN_CACHE_BITS)];
}

/* `top` is the frame that runs it next. NULL if the code is unknown. */
struct inlined_run *find_inlined_run(struct inlined_code *code, const struct view *view,
                                     const struct code_run *ran, const struct frame *top);

/* The variant of the run, or of a later one in its list, that follows a jump from `after`. */
struct inlined_run *variant_after(struct inlined_run *run, const struct inlined_call *after);

/* As find_inlined_run(), if the cache has it; else NULL. `after` is the frame's `site`. */
ALWAYS_INLINE struct inlined_run *cached_inlined_run(struct inlined_code *code, uint32_t maps_id,
                                                     uint64_t place, uint64_t shape,
                                                     const struct inlined_call *after)
{
    struct inlined_run *run = *run_slot(code, place, shape);

    if (UNLIKELY(!run || run->cached_place != place || run->shape != shape ||
                 run->cached_maps_id != maps_id))
        return NULL;
    return run->starts_at_entry && run->after != after ? variant_after(run, after) : run;
}
