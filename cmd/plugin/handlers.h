/*
 * Where a process's signal handlers begin. QEMU does not tell a plugin when it delivers a signal,
 * so delivery is inferred from arrival at one of these addresses.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    LAST_SIGNAL = 64,
    HANDLER_FILTER_SIZE = 4096,
};

struct handlers {
    _Atomic uint64_t addresses[LAST_SIGNAL + 1];
    atomic_bool blocks_itself[LAST_SIGNAL + 1];
    atomic_bool filter[HANDLER_FILTER_SIZE]; /* true where a handler's address has hashed */
};

static inline uint64_t handler_hash(uint64_t address)
{
    return (address ^ address >> 12) % HANDLER_FILTER_SIZE;
}

void handlers_set(struct handlers *handlers, uint64_t signal, uint64_t address, uint64_t flags);
/* Whether this thread may have come to the address by a signal. */
bool handlers_entered(const struct handlers *handlers, uint64_t address);

/* A quick test, which looks only at the low bits. Where it is false, so is the one above. */
static inline bool handlers_may_be_at(const struct handlers *handlers, uint64_t address)
{
    return atomic_load_explicit(&handlers->filter[handler_hash(address)], memory_order_relaxed);
}
