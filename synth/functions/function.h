/* Functions as profiles name them, and the interface through which a call stack finds them. */
#pragma once

#include "decoder/packet/mnt.h"
#include "decoder/process/view.h"

#include <stdbool.h>
#include <stdint.h>

/* What a function does to the stack beyond calling and returning. */
enum function_kind {
    FUNCTION_ORDINARY,
    FUNCTION_PLT_STUB,     /* the function that it jumps to replaces it */
    FUNCTION_RETURN_THUNK, /* holds the RET of the function that jumps to it */
    FUNCTION_SETJMP,       /* control may later come back to where it was called */
    FUNCTION_UNWINDER,     /* longjmp and the exception unwinder */
    FUNCTION_STACK_SWITCH, /* loads the stack pointer of another stack */
    FUNCTION_FIBER_START,  /* holds the code in which a new coroutine begins */
    FUNCTION_ENTRY_POINT,  /* the entry point of a program, or of a new thread in the kernel */
    FUNCTION_UNTRACED,     /* not code: stands for time spent outside the trace */
};

/* There is one for each function of each file, whatever processes and addresses it ran at. */
struct function {
    const char *name;      /* without parameters: "shop::price"; "libc.so.6+0x3ce30" if nameless */
    const char *signature; /* as `script` prints the symbol; the name where there is none */
    const char *file;      /* the recorded path, or "" */
    const char *file_name; /* its last part */
    const struct function *first_of_name; /* the first with this file and symbol; often itself */
    uint32_t index;                       /* counts up from 0 */
    enum function_kind kind;
    bool has_symbol;
    bool examined; /* its code has been read, for its kind and for `has_rep` */
    bool has_rep;  /* it is short, calls nothing, and has a REP MOVS or REP STOS */
};

/* Their functions take the first indexes, in this order. Named system calls come later. */
enum untraced_cause {
    UNTRACED_SYSTEM_CALL,
    UNTRACED_INTERRUPT,
    UNTRACED_OTHER,
    UNTRACED_WAITING, /* off the CPU, where the kernel is traced */
    UNTRACED_CAUSES,
};

/* A run of addresses that belong to one function, as found at one address among them. */
struct code_region {
    uint64_t start, size;
    const struct function *function;
    bool at_entry; /* that address is where the function begins */
    bool cold;     /* a .cold part; `function` is its owner's `first_of_name` */
    /*
     * Neither symbols nor unwind tables cover the region. It may hold many functions, and
     * `function` is the one that would begin at the address.
     */
    bool bounds_unknown;
    bool keeps_jumps;  /* so that each run of its code is known; see function_index_keep_jumps() */
    bool is_patchwork; /* generated code without a name, whose maps say nothing of its functions */
};

struct code_map {
    void *self;
    /* Never fails. False if nothing is mapped at the address, which may yet change. */
    bool (*find)(void *self, const struct view *view, uint64_t address, struct code_region *region);
    /* Where an exception lands that passes the call before `return_address`, or 0. */
    uint64_t (*landing_pad)(void *self, const struct view *view, uint64_t return_address);
    const struct function *untraced; /* one for each enum untraced_cause */
    /* The frame of a system call whose number is known, such as "[system call: poll]". */
    const struct function *(*system_call)(void *self, struct mnt call);
};

static inline bool region_holds(const struct code_region *region, uint64_t address)
{
    return address - region->start < region->size;
}

/* An address in the same function as `address`, and as far as possible one for all of it. */
static inline uint64_t function_address(const struct code_region *region, uint64_t address)
{
    return region->bounds_unknown || !region_holds(region, address) ? address : region->start;
}
