/* A thread's call stack, as the observers of the call-stack model (call_model.h) see it. */
#pragma once

#include "synth/functions/function.h"
#include "synth/sink/sample.h"
#include "synth/stacks/code_run.h"
#include "synth/stacks/untimed_steps.h"

struct call_model;

struct inlined_call;
struct inlined_code;
struct inlined_run;
struct observer_cache;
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
    FRAME_INLINED,   /* only on the stacks of synth/frames/frame_filter.h */
};

struct frame {
    struct cost entered;     /* the stack's `now` when it was pushed */
    void *data;              /* the observer's, from enter to leave */
    uint64_t observer_value; /* the observer's too, and kept while the frame is suspended */
    const struct function *function;
    uint64_t return_address; /* 0 if unknown */
    struct inlined_call
        *site; /* the inlined call that control last was in, if those are followed */
    struct code_region region; /* the part of the function where control last was */
    uint8_t kind;              /* enum frame_kind */
    bool called;               /* the trace holds the start of this call */

    /* The rest is the model's own. */
    bool resumed;           /* its stack was suspended, so `called_at` is valid */
    bool in_lazy_binding;   /* a PLT stub that has jumped to the dynamic linker */
    bool in_tail_loop;      /* reached by a cycle, or a long chain, of tail calls */
    bool awaits_sigreturn;  /* the code that a signal handler has returned to */
    uint16_t local_calls;   /* unreturned calls to places inside the function itself */
    bool is_trampoline;     /* the function that it jumps to replaces it */
    bool switches_stack;    /* it loads the stack pointer, so even its RET may leave the stack */
    uint64_t setjmp_return; /* where this frame last called setjmp */
    uint64_t local_return;  /* of the first local call */
    uint64_t return_hash;   /* of the return addresses above it, at the last stack switch */
    union {
        struct cost called_at;
        /* Of FRAME_INLINED, which is never resumed. */
        struct {
            const struct inlined_call *call;
            uint64_t host_start; /* tells apart the calls of the function that holds it */
        } inlined;
    };
};

/* When the call began. Its whole cost is the stack's `now` less this, even after a suspension. */
static inline struct cost call_start(const struct frame *frame)
{
    return frame->resumed ? frame->called_at : frame->entered;
}

/* What lies under a stack's outermost frame. */
enum stack_origin {
    ORIGIN_UNKNOWN,   /* callers that the trace has not shown; any other stack is complete */
    ORIGIN_KNOWN,     /* nothing: the thread, program or coroutine began there */
    ORIGIN_SCHEDULER, /* nothing: a stack switch called it, and will again */
};

/* It lives as long as the model. */
struct call_stack {
    const struct sample_context *context; /* of the latest steps */
    VECTOR(struct frame) frames;          /* outermost first; empty in a gap */
    struct cost now;                      /* instructions and cycles so far, and the time */
    /*
     * A segment is a part of a thread's trace that stays on one stack and has no gap. This number
     * is unique among all threads.
     */
    uint64_t segment;
    struct cost segment_start;
    enum stack_origin origin;
    uint32_t index; /* counts up from 0, in the order that threads first ran */
    void *data;     /* the observer's */

    /* The rest is the model's own. */
    struct call_model *model;
    uint64_t ticks;       /* of `now` */
    struct code_run next; /* where the next step begins, if the observer has a `run` */
    struct untimed_steps untimed;
    struct suspended_stack *inherited; /* from the parent, until the thread runs in user space */
    uint64_t trace_number;             /* of the last new trace */
    uint64_t gap_start;
    enum trace_error gap_error;
    bool in_gap;
    bool awaits_name;  /* the observer has yet to hear of the top frame, which an MNT may name */
    bool switched_out; /* another thread has had its CPU since its last step */
};

static inline bool is_outermost(const struct call_stack *stack, const struct frame *frame)
{
    return frame == stack->frames.items;
}

enum enter_reason {
    ENTER_CALLED,
    ENTER_JOINED, /* control is in the middle of the function, or its stack is resumed */
    /*
     * The outermost frame has just returned to this caller, which the trace had not shown. So it
     * has been on the stack for the whole segment, and its `entered` is the segment's start.
     */
    ENTER_DISCOVERED,
};

enum leave_reason {
    LEAVE_RETURNED,
    LEAVE_UNWOUND,   /* by longjmp, an exception or exec */
    LEAVE_SUSPENDED, /* the thread moves to another stack; the frame may be entered again */
    LEAVE_CUT,       /* by a gap or the end of the trace */
};

/* Trace that is missing. ERROR_NONE stands for the time between two snapshots. */
struct trace_gap {
    uint64_t start, end; /* nanoseconds */
    enum trace_error error;
};

/* All but `enter` and `leave` may be NULL. For those, `frame` is the last of the stack's frames. */
struct call_observer {
    void *self;
    void (*enter)(void *self, struct call_stack *stack, struct frame *frame, enum enter_reason why);
    void (*leave)(void *self, struct call_stack *stack, struct frame *frame, enum leave_reason why);
    /* A step that is more than a branch: an error, PTWRITE, a power event. `now` includes it. */
    void (*event)(void *self, struct call_stack *stack, const struct step *step);
    /* Called when a gap ends. */
    void (*gap)(void *self, struct call_stack *stack, const struct trace_gap *gap);
    /*
     * The top frame is about to run this code, at this cost. In a function whose inner jumps are
     * left out (see inner_jumps.h), only the cost is right. A `follow_fast` must call it too.
     */
    void (*run)(void *self, struct call_stack *stack, const struct code_run *code,
                struct cost cost);
    /* Takes the place of `run` for code with inlined calls. The top frame's `site` is its end. */
    void (*run_inlined)(void *self, struct call_stack *stack, struct inlined_run *run,
                        uint64_t start, struct cost cost);
    size_t run_data_size;       /* it gets so many bytes of its own beside each inlined run */
    void (*finish)(void *self); /* the inlined runs that it was given are about to be freed */
    /* Its observe_push() and observe_leaf_call() of fast_path.h, for when it is not in that loop.
     */
    void (*push)(void *self, struct call_stack *stack, struct frame *frame,
                 struct observer_cache *cache);
    bool (*leaf_call)(void *self, struct call_stack *stack, const struct frame *caller,
                      const struct observer_cache *cache, struct cost cost);
    /* The observer's own copy of the loop in fast_path.h. */
    const struct step *(*follow_fast)(void *self, struct call_stack *stack, const struct step *step,
                                      const struct step *end);
    /* With `run_inlined`: its copy of the loop in synth/frames/inlined_fast_path.h. */
    const struct step *(*follow_inlined)(void *self, struct inlined_code *code,
                                         struct call_stack *stack, const struct step *step,
                                         const struct step *end);
    bool ignores_time; /* and cycles. Then neither is interpolated */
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
