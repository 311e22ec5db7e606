/*
 * The call stack of each thread, rebuilt from the decoder's steps, for every analysis. The trace
 * holds no stack pointer, so the model goes by return addresses; Documentation/call-stacks.md
 * has the rules. Every instruction runs under exactly one frame, and every frame that is entered
 * is left, so what an observer adds up equals what ran.
 */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/vector.h"
#include "synth/functions/function.h"
#include "synth/sink/sample.h"

struct call_model;
struct session;
struct suspended_stack;

/* A deeper stack is cut as if by a gap, and its callers are found again as they are returned to. */
enum {
    CALL_STACK_DEPTH_LIMIT = 1 << 16
};

struct cost {
    uint64_t instructions, cycles, nanoseconds;
};

static inline struct cost cost_plus(struct cost left, struct cost right)
{
    return (struct cost){left.instructions + right.instructions, left.cycles + right.cycles,
                         left.nanoseconds + right.nanoseconds};
}

static inline struct cost cost_minus(struct cost left, struct cost right)
{
    return (struct cost){left.instructions - right.instructions, left.cycles - right.cycles,
                         left.nanoseconds - right.nanoseconds};
}

enum frame_kind {
    FRAME_CALL,
    FRAME_TAIL_CALL, /* returns together with the frame below */
    FRAME_INTERRUPT, /* a signal handler, an interrupt, a system call, or a call from outside */
    FRAME_UNTRACED,  /* on top while the thread is outside the trace; holds no instructions */
};

struct frame {
    struct cost entered;     /* the stack's `now` when the frame came on */
    void *data;              /* the observer's, from enter to leave */
    uint64_t observer_value; /* the observer's too, and kept while the frame is suspended */
    const struct function *function;
    uint64_t return_address;   /* 0 if unknown */
    struct code_region region; /* the part of the function where control last was */
    uint8_t kind;              /* enum frame_kind */
    bool called;               /* the trace holds the start of this call */

    /* The rest is the model's own. */
    bool resumed;           /* with its stack, so that `called_at` holds */
    bool in_lazy_binding;   /* a stub on its way to the dynamic linker, which forwards in turn */
    bool in_tail_loop;      /* reached by tail calls that go round */
    bool awaits_sigreturn;  /* a signal handler that has returned to the kernel's trampoline */
    uint16_t local_calls;   /* unreturned calls to places inside the function itself */
    bool is_trampoline;     /* gives way to the function that it jumps to */
    bool switches_stack;    /* it is a switcher's, so even its RET may go to another stack */
    uint64_t setjmp_return; /* where this frame last called setjmp */
    uint64_t local_return;  /* of the first local call */
    uint64_t return_hash;   /* a hash of the return addresses above it at the last switch */
    struct cost called_at;
};

/* The stack's `now` less this spans the whole call, even if it was resumed. */
static inline struct cost call_start(const struct frame *frame)
{
    return frame->resumed ? frame->called_at : frame->entered;
}

/* What lies under a stack's outermost frame. */
enum stack_origin {
    ORIGIN_UNKNOWN,   /* callers that the trace has not shown; any other stack is complete */
    ORIGIN_KNOWN,     /* nothing: the thread, program or coroutine began there */
    ORIGIN_SCHEDULER, /* nothing: a switcher called it, and will call it afresh the next time */
};

/* A thread's totals at one step. */
struct reading {
    uint64_t instructions, cycles, ticks;
};

/* The steps since the last reading of the clock, whose time only the next reading will tell. */
struct untimed_steps {
    VECTOR(struct step) steps;
    /* Copies of what the first steps point to, which was valid for only one call. */
    VECTOR(struct instruction_bytes) instructions;
    struct arena details;
    struct reading last_reading, latest; /* the second is at the last step, held or dropped */
    uint64_t latest_ip;
    /* This many steps, if any, make a slow interval. The rest may yet show the REP behind it. */
    size_t slow_count;
    struct reading slow_reading, slow_end; /* they differ once it has taken in that REP */
    bool in_use;
};

/* One thread's. It lives as long as the model. */
struct call_stack {
    const struct sample_context *context; /* of the latest steps */
    VECTOR(struct frame) frames;          /* outermost first; empty in a gap */
    struct cost now;                      /* instructions and cycles so far, and the time */
    /* A stretch is trace on one stack without a gap. Its number is unique among all threads. */
    uint64_t segment;
    struct cost segment_start;
    enum stack_origin origin;
    uint32_t index; /* counts up from 0, in the order that threads first ran */
    void *data;     /* the observer's */

    /* The rest is the model's own. */
    struct call_model *model;
    uint64_t ticks; /* of `now` */
    struct untimed_steps untimed;
    uint64_t unusual_ticks; /* of `ticks`: before the first step, outside the trace, or in stalls */
    struct suspended_stack *inherited; /* from the parent, until the thread runs in user space */
    uint64_t trace_number;             /* of the last new trace */
    uint64_t gap_start;
    enum trace_fault gap_fault;
    bool in_gap;
    bool switched_out; /* another thread has had its CPU since its last step */
};

/* The time that the trace itself gives the current step, which is what --time goes by. */
uint64_t last_reading(const struct call_stack *stack);

static inline bool is_outermost(const struct call_stack *stack, const struct frame *frame)
{
    return frame == stack->frames.items;
}

enum enter_reason {
    ENTER_CALLED,
    ENTER_JOINED, /* control is in the middle of the function, or its stack is resumed */
    /*
     * The outermost frame has just returned, to this one. So it has been under the whole stretch,
     * and its `entered` is the stretch's start.
     */
    ENTER_DISCOVERED,
};

enum leave_reason {
    LEAVE_RETURNED,
    LEAVE_UNWOUND,   /* by longjmp, an exception or exec */
    LEAVE_SUSPENDED, /* the thread moves to another stack; the frame may be entered again */
    LEAVE_CUT,       /* by a gap or the end of the trace */
};

/* Trace that is missing. FAULT_NONE stands for the time between two snapshots. */
struct trace_gap {
    uint64_t start, end; /* nanoseconds */
    enum trace_fault fault;
};

/* Any function may be NULL. For enter and leave, `frame` is the last of the stack's frames. */
struct call_observer {
    void *self;
    void (*enter)(void *self, struct call_stack *stack, struct frame *frame, enum enter_reason why);
    void (*leave)(void *self, struct call_stack *stack, struct frame *frame, enum leave_reason why);
    /* A step that is more than a branch: an error, PTWRITE, a power event. `now` includes it. */
    void (*event)(void *self, struct call_stack *stack, const struct step *step);
    /* Told when the gap is over. */
    void (*gap)(void *self, struct call_stack *stack, const struct trace_gap *gap);
    /* A faster shortcut, from usual_steps.h. Returns the first step that it has not followed. */
    const struct step *(*follow_fast)(struct call_model *model, struct call_stack *stack,
                                      const struct step *step, const struct step *end);
    bool ignores_time; /* and cycles, which then mean nothing */
};

/* These two tell threads apart. Each CPU has an idle thread of its own, and an unknown one. */
static inline uint64_t context_thread_key(const struct sample_context *context)
{
    return (uint64_t)(uint32_t)context->machine_pid << 32 | (uint32_t)context->tid;
}

static inline uint64_t context_cpu_key(const struct sample_context *context)
{
    return context->tid > 0 ? 0 : (uint32_t)context->cpu;
}

/* The session turns ticks into time. Without one, a tick is a nanosecond. */
struct call_model *call_model_new(struct code_map code, const struct session *session,
                                  struct call_observer observer);
void call_model_free(struct call_model *model);

/* The stack of the context's thread. */
struct call_stack *call_model_stack(struct call_model *model, const struct sample_context *context);
/*
 * Takes a thread's steps in order, in runs of any length. Unless time is ignored, the observer
 * hears of a step only once the clock has been read after it.
 */
void call_model_follow(struct call_model *model, struct call_stack *stack, const struct step *steps,
                       size_t count);
/*
 * At a FORK record, which comes while the parent is inside the system call. A process starts with a
 * copy of its parent's stack, and a thread in the function that made it.
 */
void call_model_note_fork(struct call_model *model, const struct thread *thread,
                          const struct thread *child);
/* Empties the stack, for when some of the thread's steps are left out on purpose. */
void call_model_skip(struct call_model *model, struct call_stack *stack);
/* Leaves every frame of every thread. */
void call_model_finish(struct call_model *model);
