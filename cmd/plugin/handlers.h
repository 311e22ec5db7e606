/*
 * Where a process's signal handlers begin. QEMU does not tell a plugin when it delivers a signal,
 * so delivery is inferred from arrival at one of these addresses.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    LAST_SIGNAL = 64
};

struct handlers {
    _Atomic uint64_t addresses[LAST_SIGNAL + 1];
    atomic_bool blocks_itself[LAST_SIGNAL + 1];
};

void handlers_set(struct handlers *handlers, uint64_t signal, uint64_t address, uint64_t flags);
/* Whether this thread may have come to the address by a signal. */
bool handlers_entered(const struct handlers *handlers, uint64_t address);
