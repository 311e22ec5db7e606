/*
 * libpttool decodes Intel Processor Trace. library.md in the manual has an example and the options.
 *
 * A handle is used in this order: pttool_new(), pttool_set() for each option, pttool_open(), one
 * pttool_read_steps() or pttool_read_samples(), and pttool_close(). Addresses can be looked up from
 * the first callback until the handle is closed.
 *
 * Failures. A call that fails returns false, and pttool_error() says why. An error in the trace is
 * no failure: it is a step or a sample, and decoding goes on after it.
 *
 * Threads. One thread at a time may use a handle, and it need not always be the same thread.
 * Handles share nothing, so several threads may each use their own.
 *
 * Lifetimes. The library copies the strings that it is given. What it hands out is its own, and is
 * valid until pttool_close() unless its comment gives a shorter life. No pointer may be NULL unless
 * its comment says so.
 *
 * Growth. Later versions may add calls, options, enumerators and flag bits, and fields at the end
 * of any struct but pttool_step and pttool_branch. So never allocate the other structs, and ignore
 * values that you do not know.
 */
#ifndef PTTOOL_H
#define PTTOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The version of this header. */
#define PTTOOL_VERSION "0.1.0"

/* The version of the library that is running. The string is static. */
const char *pttool_version(void);

/* ---- Opening and closing ---- */

/* One input, with its options. */
struct pttool;

/* Never returns NULL: see pttool_on_out_of_memory(). */
struct pttool *pttool_new(void);

/*
 * Sets an option, as --NAME=VALUE does on the command line of `pttool script` or `perf script`.
 * `value` is NULL for an option that takes none. A later value replaces an earlier one, except that
 * "itrace", "elf" and "raw" add up. "no-NAME" undoes a switch, a number, a path or a list.
 *
 * Fails on an unknown name, on a bad value and once pttool_open() has been called. The handle stays
 * usable. Paths, and the lists that select, are checked only by pttool_open().
 */
bool pttool_set(struct pttool *pt, const char *name, const char *value);

/*
 * Opens a perf.data file, directory or pipe, or a pack; with the option "pt", a raw trace. The path
 * "-" is standard input. A handle opens once, and after a failure can only be closed.
 *
 * Files are mapped into memory, so one that shrinks while it is open raises SIGBUS. A pack takes a
 * descriptor for each file in it, so a large one may need a higher RLIMIT_NOFILE.
 */
bool pttool_open(struct pttool *pt, const char *path);

/*
 * Why the latest call that failed did: one printable line, without a newline. It is empty if none
 * has failed. The next failure overwrites it.
 */
const char *pttool_error(const struct pttool *pt);

/* Frees the handle and ends its threads. `pt` may be NULL. Not for use in the handle's callbacks.
 */
void pttool_close(struct pttool *pt);

/* ---- Handlers ---- */

/*
 * Gets each warning, such as that a recording was cut short, as one printable line that is valid
 * during the call. It is called on any thread, but one at a time, and must not use the handle.
 * Without a handler, warnings are dropped. Set it before pttool_open(); it may be NULL.
 */
void pttool_on_warning(struct pttool *pt, void (*handler)(void *user, const char *message),
                       void *user);

/*
 * Is told now and then how many bytes are done: of a pack while it is opened, then of the input
 * while it is read. `total` is 0 for a pipe. It is called on the thread that opens or reads, and
 * must not use the handle. Set it before pttool_open(); it may be NULL.
 */
void pttool_on_progress(struct pttool *pt,
                        void (*handler)(void *user, uint64_t done, uint64_t total), void *user);

/*
 * Is called, on any thread, when memory runs out. It should end the process: if it returns, or is
 * NULL, the library calls abort(). It serves the whole process, so set it before any handle exists.
 */
void pttool_on_out_of_memory(void (*handler)(void));

/* ---- What steps and samples share ---- */

/* A thread's memory maps at one moment, in which addresses are looked up. It never changes. */
struct pttool_context;

/* What kind of branch it is. These are perf's bits, with the letters of its `flags` field. */
enum pttool_flag {
    PTTOOL_BRANCH = 1 << 0,              /* b: it was taken */
    PTTOOL_CALL = 1 << 1,                /* c: also a system call, an interrupt or a VM entry */
    PTTOOL_RETURN = 1 << 2,              /* r: also SYSRET and IRET */
    PTTOOL_CONDITIONAL = 1 << 3,         /* o */
    PTTOOL_SYSCALL = 1 << 4,             /* s: a system call, or the return from one */
    PTTOOL_ASYNC = 1 << 5,               /* y: no instruction made it */
    PTTOOL_INTERRUPT = 1 << 6,           /* i: an interrupt, or the return from one */
    PTTOOL_TX_ABORT = 1 << 7,            /* A: a transaction aborted */
    PTTOOL_TRACE_BEGIN = 1 << 8,         /* B: the source of the branch was not traced */
    PTTOOL_TRACE_END = 1 << 9,           /* E: its target is not traced */
    PTTOOL_IN_TX = 1 << 10,              /* x: inside a transaction */
    PTTOOL_VMENTRY = 1 << 11,            /* g */
    PTTOOL_VMEXIT = 1 << 12,             /* h */
    PTTOOL_INTERRUPTS_OFF = 1 << 13,     /* D: needs Event Trace */
    PTTOOL_INTERRUPTS_TOGGLED = 1 << 14, /* t: needs Event Trace */
};

/* Why part of the trace is missing. The numbers are the "code" of perf's trace errors. */
enum pttool_trace_error {
    PTTOOL_NO_ERROR = 0,
    PTTOOL_ERROR_INTERNAL = 2,
    PTTOOL_ERROR_BAD_PACKET = 3,
    PTTOOL_ERROR_NO_CODE = 5,  /* the file that ran was not found */
    PTTOOL_ERROR_MISMATCH = 6, /* the packets do not fit the code */
    PTTOOL_ERROR_OVERFLOW = 7, /* the processor dropped packets */
    PTTOOL_ERROR_LOST = 8,     /* the kernel's buffer was full */
    PTTOOL_ERROR_UNKNOWN = 9,
    PTTOOL_ERROR_ENDLESS_LOOP = 10,
    PTTOOL_ERROR_BROKEN_PTWRITE = 11,
};

/* ---- Steps: the decoder's own output, at its own speed ---- */

/* A step can be several of these, or none. */
enum pttool_step_kind {
    PTTOOL_STEP_BRANCH = 1 << 0,  /* control went from `from` to `to` */
    PTTOOL_STEP_PTWRITE = 1 << 3, /* see pttool_step_ptwrite() */
    PTTOOL_STEP_ERROR = 1 << 13,  /* see pttool_step_error(); `from` is where, or 0 */
};

/* One thing that the trace shows. Steps come in arrays, so this struct never grows. */
struct pttool_step {
    uint64_t from;         /* the address of the instruction; 0 where the trace begins */
    uint64_t to;           /* the target of a branch; 0 if that is unknown */
    uint64_t ticks;        /* the time on the TSC's scale: see pttool_nanoseconds() */
    uint64_t instructions; /* that ran since the last step from the same trace, this one included */
    uint64_t cycles;       /* since that step; 0 without the option "cycles" */
    const void *reserved[2];
    uint32_t kinds; /* enum pttool_step_kind */
    uint16_t flags; /* enum pttool_flag; they describe a branch only with PTTOOL_STEP_BRANCH */
};

/* Consecutive steps of one thread on one CPU. */
struct pttool_batch {
    const struct pttool_step *steps; /* in the decoder's own memory; valid during the callback */
    size_t count;                    /* at least 1 */
    const struct pttool_context *context;
    const char *comm;      /* the name of the thread */
    int32_t pid, tid, cpu; /* each is -1 if unknown */
};

/*
 * Decodes the trace, and calls `callback` with each batch, in order of time. It is called on this
 * thread, and may look up addresses. The batch is valid until it returns. Returning false stops the
 * reading, which is no failure.
 *
 * Every taken branch and every error is a step. If "itrace" is set, the decoder skips most
 * branches that it does not ask for: "c" gives calls, much faster. Some others still come, so test
 * the flags. The options "symbols" and "dsos" do not apply to steps.
 *
 * Fails if the handle is not open or has been read, if the input holds no Intel PT, and if the
 * input is damaged, once all that precedes the damage has been delivered.
 */
bool pttool_read_steps(struct pttool *pt,
                       bool (*callback)(void *user, const struct pttool_batch *batch), void *user);

/* These take a step of the current batch, not a copy that outlives the callback. */
/* PTTOOL_NO_ERROR unless the step has PTTOOL_STEP_ERROR. */
enum pttool_trace_error pttool_step_error(const struct pttool_step *step);
/* The operand of the PTWRITE; 0 unless the step has PTTOOL_STEP_PTWRITE. */
uint64_t pttool_step_ptwrite(const struct pttool_step *step);

/* A step's `ticks` on perf's clock, once reading has begun. 0 in a trace without time. */
uint64_t pttool_nanoseconds(const struct pttool *pt, uint64_t ticks);

/* ---- Samples: what `perf script` prints ---- */

/* An entry of a branch stack, laid out as the kernel's perf_branch_entry. It never grows. */
struct pttool_branch {
    uint64_t from, to;
    uint64_t flags; /* the bit fields of perf_branch_entry */
};

/* A sample or a trace error. What it lacks is 0 or NULL. */
struct pttool_sample {
    const char *event; /* perf's name for it, such as "branches:u"; NULL for a trace error */
    enum pttool_trace_error error;
    uint32_t flags; /* enum pttool_flag */
    const struct pttool_context *context;
    const char *comm;      /* the name of the thread */
    int32_t pid, tid, cpu; /* each is -1 if unknown */
    uint64_t time;         /* nanoseconds on perf's clock */
    uint64_t ip;           /* the address of the instruction */
    uint64_t addr;         /* the target of a branch, or the address of data */
    uint64_t period;       /* how many of the event it stands for */
    /* With the option "cycles": the counts since the last sample of this event that had them. */
    uint64_t instructions, cycles;

    /* The arrays below are valid during the callback. */
    const uint64_t *callchain; /* innermost first, with perf's PERF_CONTEXT_ markers */
    size_t callchain_count;
    const struct pttool_branch *branch_stack; /* newest first */
    size_t branch_stack_count;
    const void *raw; /* of a PTWRITE, power or other PT event: perf's payload, maybe unaligned */
    size_t raw_size;
};

/*
 * Calls `callback` with each sample and trace error that `pttool script` would print with the same
 * options, in the same order: those that "itrace" asks for, and those that were recorded. It is
 * called on this thread, and may look up addresses. The sample is valid until it returns. Returning
 * false stops the reading, which is no failure.
 *
 * Fails if the handle is not open or has been read, and if the input is damaged, once all that
 * precedes the damage has been delivered.
 */
bool pttool_read_samples(struct pttool *pt,
                         bool (*callback)(void *user, const struct pttool_sample *sample),
                         void *user);

/* ---- Looking up an address ---- */

/*
 * If the process runs out of descriptors for the files, lookups find nothing from then on, and
 * pttool_error() says why. A reading that is under way fails when its callback returns.
 */

/* What lies at an address, as perf names it. The strings are as the recording or file has them. */
struct pttool_location {
    const char *symbol;     /* demangled unless "no-demangle" is set; NULL if there is none */
    uint64_t symbol_offset; /* from the start of the symbol; 0 without one */
    /*
     * For indexing an array: the handle numbers symbols from 1, as it first meets them. A symbol
     * has one number in all processes. 0 if there is no symbol.
     */
    size_t symbol_id;
    const char *file;     /* perf's `dso` field: mostly a path; NULL if nothing is mapped there */
    uint64_t file_offset; /* 0 without a file; the address itself in memory that no file backs */
};

/*
 * Looks up a user or kernel address in a context of this handle. Never returns NULL. The struct is
 * valid until the next pttool_look_up(), and its strings until pttool_close(). Recent answers are
 * cached, so it is cheap enough to call for every step. If a file cannot be opened for want of
 * descriptors, its symbols are missing, and a read that is under way fails.
 */
const struct pttool_location *
pttool_look_up(struct pttool *pt, const struct pttool_context *context, uint64_t address);

/*
 * Returns the path of the source file that the DWARF gives for the address, and sets `line`. If
 * there is none, returns NULL and sets it to 0. Much slower than pttool_look_up().
 */
const char *pttool_source_line(struct pttool *pt, const struct pttool_context *context,
                               uint64_t address, uint32_t *line);

#ifdef __cplusplus
}
#endif

#endif
