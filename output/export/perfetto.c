/* A timeline for Perfetto: which tracks it has, and what goes on them as the trace is decoded. */
#include "decoder/base/arena.h"
#include "decoder/base/table.h"
#include "output/export/export.h"
#include "output/export/perfetto_file.h"
#include "output/report/parts.h"

#include <inttypes.h>

/* Those from TRACK_OF_FREQUENCY on belong to a CPU, or to a thread if no CPU was recorded. */
enum track_kind {
    TRACK_OF_PROCESS,
    TRACK_OF_GAPS,
    TRACK_OF_PTWRITES,
    TRACK_OF_FREQUENCY,
    TRACK_OF_SLEEP_STATE,
    TRACK_OF_POWER_EVENTS,
};

enum name_state {
    NAME_UNSEEN,
    NAME_HIDDEN,
    NAME_INTERNED,
};

/* Perfetto drops the begin of a slice that lies deeper, and gives its end to the caller's slice. */
enum {
    VIEWER_DEPTH_LIMIT = 512,
    CALL_DEPTH_LIMIT = 500, /* leaves room for callers that are found late */
};

struct thread_track {
    uint64_t uuid;
    const char *comm;
    uint64_t stretch;
    uint64_t free_since;      /* when the previous stretch ended */
    uint64_t latest;          /* of any slice's end */
    uint64_t outermost_begin; /* in this stretch */
    unsigned depth, deepest;  /* of slices; the second in this stretch */
};

struct timeline {
    const struct analysis *analysis;
    struct perfetto_file file;
    struct arena arena;
    struct table tracks;
    uint64_t track_count;
    VECTOR(uint8_t) names; /* enum name_state, by function */
    bool too_deep;
};

/* A trace without time is laid out at one instruction a nanosecond. */
static uint64_t time_of(const struct call_stack *stack)
{
    return stack->now.nanoseconds ? stack->now.nanoseconds : stack->now.instructions;
}

/* Gives the track a number, and says whether it has only now got one. */
static bool claim_track(struct timeline *timeline, enum track_kind kind, uint64_t owner,
                        uint64_t *uuid)
{
    uint64_t *known = table_get(&timeline->tracks, kind, owner);
    bool is_new = !known;

    if (is_new) {
        known = ARENA_NEW(&timeline->arena, uint64_t);
        *known = ++timeline->track_count;
        table_put(&timeline->tracks, kind, owner, known);
    }
    *uuid = *known;
    return is_new;
}

static void describe_thread(struct timeline *timeline, const struct call_stack *stack,
                            const struct thread_track *thread)
{
    const struct sample_context *context = stack->context;
    const char *comm = thread->comm ? thread->comm : "";
    uint64_t pid = (uint64_t)(context->pid > 0 ? context->pid : context->tid), uuid;

    /* Perfetto would take every CPU's idle thread for one, and a guest's threads for the host's. */
    if (context->tid <= 0 || context->machine_pid) {
        char *name =
            format_string("%s %" PRId32 " on CPU %" PRId32, comm, context->tid, context->cpu);

        perfetto_track(&timeline->file, thread->uuid, name, 0, false);
        free(name);
        return;
    }
    if (claim_track(timeline, TRACK_OF_PROCESS, pid, &uuid) || pid == (uint64_t)context->tid)
        perfetto_process(&timeline->file, uuid, pid, comm);
    perfetto_thread(&timeline->file, thread->uuid, pid, (uint64_t)context->tid, comm);
}

static struct thread_track *thread_of(struct timeline *timeline, struct call_stack *stack)
{
    struct thread_track *thread = stack->data;

    if (thread && thread->comm == stack->context->view.comm)
        return thread;
    if (!thread) {
        thread = stack->data = ARENA_NEW(&timeline->arena, struct thread_track);
        thread->uuid = ++timeline->track_count;
    }
    thread->comm = stack->context->view.comm;
    describe_thread(timeline, stack, thread);
    return thread;
}

static uint64_t side_track(struct timeline *timeline, struct call_stack *stack,
                           enum track_kind kind)
{
    static const char *const names[] = {
        [TRACK_OF_GAPS] = "gaps",
        [TRACK_OF_PTWRITES] = "PTWRITE",
        [TRACK_OF_FREQUENCY] = "frequency (MHz)",
        [TRACK_OF_SLEEP_STATE] = "C-state",
        [TRACK_OF_POWER_EVENTS] = "power events",
    };
    int32_t cpu = kind >= TRACK_OF_FREQUENCY ? stack->context->cpu : -1;
    uint64_t parent = cpu < 0 ? thread_of(timeline, stack)->uuid : 0, uuid;

    if (claim_track(timeline, kind, parent << 32 | (uint32_t)cpu, &uuid))
        perfetto_track(&timeline->file, uuid,
                       parent ? names[kind]
                              : phrase_of("CPU %" PRId32 " %s", cpu, names[kind]).text,
                       parent, kind == TRACK_OF_FREQUENCY || kind == TRACK_OF_SLEEP_STATE);
    return uuid;
}

/* A PLT stub would only double the slices of every library call. */
static bool is_shown(struct timeline *timeline, const struct frame *frame)
{
    const struct function *function = frame->function;

    while (timeline->names.count <= function->index)
        VECTOR_PUSH(timeline->names, NAME_UNSEEN);

    uint8_t *state = &timeline->names.items[function->index];

    if (*state == NAME_UNSEEN) {
        bool shown = function->role != ROLE_STUB && analysis_keeps_frame(timeline->analysis, frame);

        *state = shown ? NAME_INTERNED : NAME_HIDDEN;
        if (shown)
            perfetto_intern(&timeline->file, function->index + 1, function->name);
    }
    return *state == NAME_INTERNED;
}

static void enter(void *self, struct call_stack *stack, struct frame *frame, enum enter_reason why)
{
    struct timeline *timeline = self;
    struct thread_track *thread = thread_of(timeline, stack);
    uint64_t time = time_of(stack);

    if (thread->stretch != stack->stretch) {
        thread->stretch = stack->stretch;
        thread->free_since = thread->latest;
        thread->outermost_begin = time;
        thread->deepest = 0;
    }
    frame->data = NULL;
    if (!is_shown(timeline, frame))
        return;
    if (thread->depth == CALL_DEPTH_LIMIT) {
        timeline->too_deep = true;
        return;
    }
    /* Perfetto sorts by time, so a caller found late can still go round all that it called. */
    if (why == ENTER_DISCOVERED && thread->outermost_begin > thread->free_since + 1 &&
        thread->deepest < VIEWER_DEPTH_LIMIT) {
        time = --thread->outermost_begin;
        thread->deepest++;
    }
    if (++thread->depth > thread->deepest)
        thread->deepest = thread->depth;
    frame->data = thread; /* it has a slice */
    perfetto_begin_interned(&timeline->file, thread->uuid, time, frame->function->index + 1);
}

static void leave(void *self, struct call_stack *stack, struct frame *frame, enum leave_reason why)
{
    struct timeline *timeline = self;
    struct thread_track *thread = stack->data;

    (void)why;
    thread->latest = time_of(stack);
    if (frame->data) {
        thread->depth--;
        perfetto_end(&timeline->file, thread->uuid, thread->latest);
    }
}

static void put_gap(void *self, struct call_stack *stack, const struct trace_gap *gap)
{
    struct timeline *timeline = self;
    uint64_t track = side_track(timeline, stack, TRACK_OF_GAPS), end = time_of(stack);
    char *name = format_string("gap: %s", loss_reason(gap->fault));

    perfetto_begin(&timeline->file, track, end - (gap->end - gap->start), name);
    perfetto_end(&timeline->file, track, end);
    free(name);
}

static void put_counter(struct timeline *timeline, struct call_stack *stack, enum track_kind kind,
                        uint64_t value)
{
    perfetto_counter(&timeline->file, side_track(timeline, stack, kind), time_of(stack), value);
}

static void put_instant(struct timeline *timeline, struct call_stack *stack, enum track_kind kind,
                        const char *name, const uint64_t *value)
{
    perfetto_instant(&timeline->file, side_track(timeline, stack, kind), time_of(stack), name,
                     value);
}

static void put_event(void *self, struct call_stack *stack, const struct step *step)
{
    struct timeline *timeline = self;
    const struct step_detail *detail = step->detail;

    if (step->kinds & STEP_PTWRITE)
        put_instant(timeline, stack, TRACK_OF_PTWRITES,
                    phrase_of("ptwrite 0x%" PRIx64, detail->ptwrite).text, &detail->ptwrite);
    if (step->kinds & STEP_CBR) {
        uint64_t kilohertz = session_timing(timeline->analysis->session).kilohertz_per_cbr;

        put_counter(timeline, stack, TRACK_OF_FREQUENCY,
                    ((detail->cbr & 0xffU) * kilohertz + 500) / 1000);
    }
    if (step->kinds & STEP_MWAIT)
        put_instant(timeline, stack, TRACK_OF_POWER_EVENTS, "mwait", &detail->mwait);
    if (step->kinds & STEP_POWER_ENTRY) {
        put_instant(timeline, stack, TRACK_OF_POWER_EVENTS, "pwre", &detail->power_entry);
        /* The packet counts as MWAIT does: 0 is C1, and 15 is C0. */
        put_counter(timeline, stack, TRACK_OF_SLEEP_STATE, ((detail->power_entry >> 12) + 1) & 0xf);
    }
    if (step->kinds & STEP_EXECUTION_STOP)
        put_instant(timeline, stack, TRACK_OF_POWER_EVENTS, "exstop", NULL);
    if (step->kinds & STEP_POWER_EXIT) {
        put_instant(timeline, stack, TRACK_OF_POWER_EVENTS, "pwrx", &detail->power_exit);
        put_counter(timeline, stack, TRACK_OF_SLEEP_STATE, 0);
    }
}

static bool write_perfetto(const struct export_job *job, struct failure *failure)
{
    struct timeline timeline = {.analysis = job->analysis, .file = perfetto_open(job)};
    bool followed = analysis_follow_calls(
        job->analysis, (struct call_observer){&timeline, enter, leave, put_event, put_gap},
        failure);

    if (followed && !session_timing(job->analysis->session).timed)
        warn_user("%s: the trace has no time, so each instruction is shown as 1 ns",
                  job->analysis->name);
    if (followed && timeline.too_deep)
        warn_user("%s: calls more than %d deep are left out, as Perfetto cannot show them",
                  job->analysis->name, CALL_DEPTH_LIMIT);
    perfetto_close(&timeline.file);
    table_free(&timeline.tracks);
    arena_free(&timeline.arena);
    VECTOR_FREE(timeline.names);
    return followed;
}

const struct export_format perfetto_format = {
    .is_binary = true, .is_timeline = true, .write = write_perfetto};
