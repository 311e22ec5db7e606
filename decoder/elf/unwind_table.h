/*
 * What an ELF file's exception tables say about its functions: where each begins and ends, which
 * stripping does not remove, and where an exception lands. Addresses are the file's own.
 */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/base/vector.h"

#include <stdbool.h>

struct unwind_entry {
    uint64_t start, end;
    uint64_t call_sites; /* the address of the function's table of them, or 0 */
};

struct loaded_bytes {
    struct bytes bytes;
    uint64_t address;
};

struct unwind_table {
    VECTOR(struct unwind_entry) entries; /* by start */
    VECTOR(struct loaded_bytes) segments;
    uint64_t program_entry;
    size_t pointer_size;
};

/* `bytes` must outlive the table. What is not ELF, or is damaged, gives fewer entries or none. */
void unwind_table_read(struct unwind_table *table, struct bytes bytes);
void unwind_table_free(struct unwind_table *table);

/* The entry that holds the address; if none does, false and the space between its neighbours. */
bool unwind_table_find(const struct unwind_table *table, uint64_t address,
                       struct unwind_entry *entry);
/* Where an exception lands that passes the instruction at `address`, or 0. */
uint64_t unwind_table_landing_pad(const struct unwind_table *table, uint64_t address);
