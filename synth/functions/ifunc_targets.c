#include "synth/functions/ifunc_targets.h"

#include "decoder/x86/x86.h"

#include <elf.h>

enum {
    RESOLVER_SIZE_LIMIT = 4096,
    OPCODE_ADD_TO_EAX = 0x05,
    OPCODE_ARITHMETIC = 0x81,
    OPCODE_LEA = 0x8d,
    OPCODE_MOV_TO_REGISTER = 0xb8,
    OPCODE_MOV = 0xc7,
};

struct resolver_scan {
    enum x86_mode mode;
    bool is_fixed;       /* the file runs at its own addresses, so constants may be addresses */
    uint64_t bias;       /* from an offset to such an address */
    uint64_t offset;     /* of the instruction */
    uint64_t got_offset; /* what 32-bit code counts addresses from */
    bool follows_call;
};

/* Whether the instruction puts an address in a register. `offset` is then where that is. */
static bool loads_address(struct resolver_scan *scan, const uint8_t *code, size_t length,
                          uint64_t *offset)
{
    bool has_rex = scan->mode == X86_MODE_64 && (*code & 0xf0) == 0x40;
    const uint8_t *opcode = code + has_rex;

    if (length < has_rex + 1 + sizeof(uint32_t))
        return false;

    uint64_t constant = (uint64_t)(int32_t)load_u32(code + length - sizeof(uint32_t));

    if (*opcode == OPCODE_LEA && (opcode[1] & 0xc7) == 0x05 && scan->mode == X86_MODE_64) {
        *offset = scan->offset + length + constant;
        return true;
    }
    if (*opcode == OPCODE_LEA && scan->got_offset) {
        *offset = scan->got_offset + constant;
        return true;
    }
    /* 32-bit code learns its own address from a call, and adds the distance to the GOT. */
    if (scan->mode == X86_MODE_32 && scan->follows_call && !scan->got_offset &&
        (*opcode == OPCODE_ARITHMETIC || *opcode == OPCODE_ADD_TO_EAX))
        scan->got_offset = scan->offset + constant;
    *offset = constant - scan->bias;
    return scan->is_fixed && (*opcode == OPCODE_MOV || (*opcode & ~7) == OPCODE_MOV_TO_REGISTER);
}

void ifunc_targets_add(ifunc_target_list *targets, const struct map *map,
                       const struct symbol *resolver)
{
    struct bytes file = dso_code(map->dso);
    uint64_t end = resolver->end < file.size ? resolver->end : file.size, offset;

    if (file.size < sizeof(Elf32_Ehdr))
        return;

    struct x86_instruction instruction;
    struct resolver_scan scan = {
        .mode = dso_is_64_bit(map->dso) ? X86_MODE_64 : X86_MODE_32,
        .is_fixed = load_u16(file.data + offsetof(Elf32_Ehdr, e_type)) == ET_EXEC,
        .bias = map_elf_address(map, map_address(map, 0)),
        .offset = resolver->start,
    };

    while (scan.offset < end && scan.offset - resolver->start < RESOLVER_SIZE_LIMIT &&
           x86_decode(file.data + scan.offset, end - scan.offset, scan.mode, &instruction)) {
        if (loads_address(&scan, file.data + scan.offset, instruction.length, &offset))
            VECTOR_PUSH(*targets, (struct ifunc_target){offset, resolver});
        scan.follows_call = instruction.operation == X86_CALL;
        scan.offset += instruction.length;
    }
}
