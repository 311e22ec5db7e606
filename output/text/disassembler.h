/* x86 instructions as AT&T text, through capstone. Any thread may use one. */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/base/failure.h"

#include <stdbool.h>

struct disassembler;

struct disassembly {
    char mnemonic[32], operands[160];
    size_t length;
    bool has_immediate; /* as its only operand: mostly the target of a branch */
    uint64_t immediate;
};

/* Must come before disassemble(). Linking capstone would double the time that it takes to start. */
bool disassembler_load(struct failure *failure);

struct disassembler *disassembler_new(void);
void disassembler_free(struct disassembler *disassembler);
/* False if capstone does not know the instruction at the start of `code`. */
bool disassemble(struct disassembler *disassembler, struct bytes code, uint64_t address,
                 bool is_64_bit, struct disassembly *result);
