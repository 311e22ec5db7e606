/* The bytes of instructions, each kept once, for steps to point to. Any thread may use it. */
#pragma once

#include "decoder/blocks/instruction.h"

#include <stddef.h>

struct instruction_pool;

struct instruction_pool *instruction_pool_new(void);
void instruction_pool_free(struct instruction_pool *pool);

/* Sets each of `kept` to the pool's copy of one of `wanted`, whose unused bytes are zero. */
void instruction_pool_keep(struct instruction_pool *pool, const struct instruction_bytes *wanted,
                           const struct instruction_bytes **kept, size_t count);
