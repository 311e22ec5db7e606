/*
 * The files that an emulated process has mapped as code. A decoder reads code from those files,
 * so only code that is the same there can be traced.
 */
#pragma once

#include "cmd/plugin/sender.h"
#include "decoder/base/bytes.h"
#include "decoder/base/vector.h"

enum {
    PAGE_BYTES = 4096
};

struct code_range {
    uint64_t start, end;
    struct bytes file; /* what the file holds from `start` on; it may end early */
};

struct code_map {
    pthread_mutex_t lock;
    VECTOR(struct code_range) ranges; /* a later one hides those before it */
    uintptr_t guest_base;             /* the host's address of the guest's address 0 */
    _Atomic uint64_t changed_at;      /* on the modelled clock */
};

/* Notes the files that are mapped in a range of guest addresses, and tells the recorder. */
void code_map_add(struct code_map *map, struct sender *sender, uint64_t start, uint64_t end);
/* The same for the whole mapping around one address. */
void code_map_add_around(struct code_map *map, struct sender *sender, uint64_t address);
/* The same for every mapping of one file. */
void code_map_add_file(struct code_map *map, struct sender *sender, const char *path);
void code_map_remove(struct code_map *map, uint64_t start, uint64_t end);
bool code_map_covers(struct code_map *map, uint64_t start, uint64_t end);
/* Whether a decoder will find the bytes that are now at these guest addresses. */
bool code_map_matches(struct code_map *map, uint64_t start, uint64_t end);

/*
 * A thread must not run new code at a time before the record of its mapping. This moves its clock
 * past the last change, and to `cycles` at least.
 */
void code_map_resume(const struct code_map *map, struct sender *sender, enum entry_kind kind,
                     uint64_t cycles);
