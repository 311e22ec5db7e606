/*
 * Small ELF files, written without an assembler: generated programs, and copies of kernel memory.
 */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/base/vector.h"

#include <stdbool.h>

#define ELF_BUILDER_PAGE_SIZE 4096U

struct elf_segment {
    uint64_t address;
    struct bytes code;
};

struct elf_function {
    const char *name;
    uint64_t address, size;
};

/* The first segment starts in the file's second page. With functions, it is also `.text`. */
struct elf_builder {
    uint16_t type; /* ET_* */
    bool is_32_bit;
    VECTOR(struct elf_segment) segments;
    VECTOR(struct elf_function) functions;
};

/* Also frees the vectors. */
void elf_builder_write(struct elf_builder *builder, const char *folder, const char *path);
