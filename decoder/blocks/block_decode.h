/* Decodes the code of one block. This needs no lock, so threads do it side by side. */
#pragma once

#include "decoder/blocks/block.h"
#include "decoder/blocks/code.h"

#define BLOCK_LENGTH_LIMIT 256

struct decoded_block {
    struct block block; /* without its span, links and instructions */
    struct instruction_bytes instructions[BLOCK_LENGTH_LIMIT];
};

/* False if no instruction is known at `ip`. */
bool block_decode(struct decoded_block *fresh, const struct code_source *source,
                  const struct code_span *span, uint64_t ip);
