/*
 * Mends a fault of QEMU 7.2: it starts a 64-bit signal handler with the stack 8 bytes off the
 * alignment that the ABI promises. The handler's first aligned SSE access to its stack then kills
 * the program, as happens in printf() and pthread_cancel().
 */
#pragma once

#include "cmd/plugin/guest.h"

/* How QEMU's state of an x86-64 processor begins. */
struct guest_registers {
    uint64_t rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi;
};

/*
 * Those versions offer plugins no registers. But on an x86-64 host their generated code keeps the
 * address in %rbp, which a callback saves first in its frame. For use in a block's callback itself.
 */
#ifdef __x86_64__
#define CALLING_GUEST_REGISTERS() (*(struct guest_registers **)__builtin_frame_address(0))
#else
#define CALLING_GUEST_REGISTERS() NULL
#endif

/* At the start of a handler. Does nothing unless the registers show a fresh, misaligned frame. */
void signal_frame_align(const struct guest_process *process, struct guest_registers *registers);
