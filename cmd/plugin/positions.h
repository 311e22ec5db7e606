/* Describes the instructions of a block to the recorder. */
#pragma once

#include "cmd/plugin/channel.h"
#include "decoder/x86/x86.h"

/* For the instruction number `index`, from 0, which lies `offset` bytes into its block. */
struct block_position position_of(const uint8_t *block, size_t offset, size_t size, size_t index,
                                  enum x86_mode mode);

/* True for the commonest instructions that never fault, whose position need not be noted. */
bool cannot_fault(const uint8_t *bytes, size_t size, enum x86_mode mode);
