/* Watches an emulated program's system calls for what a kernel would tell perf. */
#pragma once

#include "cmd/plugin/guest.h"

enum watched_call {
    CALL_OTHER,
    CALL_MMAP,
    CALL_MPROTECT,
    CALL_MUNMAP,
    CALL_SIGACTION,
    CALL_SIGRETURN,
    CALL_CLONE,
    CALL_FORK,
    CALL_EXECVE,
    CALL_EXECVEAT,
    CALL_PRCTL,
    CALL_NANOSLEEP,
    CALL_CLOCK_NANOSLEEP,
    CALL_CLOCK_NANOSLEEP_64, /* with a 64-bit time in a 32-bit program */
};

/* A call in progress. */
struct system_call {
    bool begun;
    enum watched_call kind;
    uint64_t arguments[4];
    uint64_t pointed_to[2]; /* the first two words of its structure, before it can change them */
};

void syscall_begin(struct system_call *call, int64_t number, struct guest_process *process,
                   struct sender *sender);
void syscall_end(const struct system_call *call, int64_t result, struct guest_process *process,
                 struct sender *sender);
