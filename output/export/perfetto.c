/* A timeline in Perfetto's own format: track events, written as the trace is decoded. */
#include "decoder/base/arena.h"
#include "decoder/base/table.h"
#include "output/export/export.h"
#include "output/export/perfetto_schema.h"
#include "output/export/protobuf.h"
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

enum {
    FLUSH_SIZE = 1 << 16
};

struct thread_track {
    uint64_t uuid;
    const char *comm;
    uint64_t stretch;
    uint64_t free_since;      /* when the previous stretch ended */
    uint64_t latest;          /* of any slice's end */
    uint64_t outermost_begin; /* in this stretch */
};

struct timeline {
    const struct export_job *job;
    struct text out;
    struct arena arena;
    struct table tracks;
    uint64_t track_count;
    VECTOR(uint8_t) names; /* enum name_state, by function */
};

/* A trace without time is laid out at one instruction a nanosecond. */
static uint64_t time_of(const struct call_stack *stack)
{
    return stack->now.nanoseconds ? stack->now.nanoseconds : stack->now.instructions;
}

static size_t open_packet(struct timeline *timeline)
{
    if (timeline->out.size >= FLUSH_SIZE)
        export_flush(timeline->job, &timeline->out);

    size_t packet = proto_open(&timeline->out, TRACE_PACKET);

    proto_number(&timeline->out, PACKET_SEQUENCE, 1);
    return packet;
}

/* A packet and the message in it, both open. */
struct opened {
    size_t packet, message;
};

static void close_both(struct timeline *timeline, struct opened opened)
{
    proto_close(&timeline->out, opened.message);
    proto_close(&timeline->out, opened.packet);
}

static struct opened open_track(struct timeline *timeline, uint64_t uuid)
{
    struct opened opened = {.packet = open_packet(timeline)};

    opened.message = proto_open(&timeline->out, PACKET_TRACK_DESCRIPTOR);
    proto_number(&timeline->out, TRACK_UUID, uuid);
    return opened;
}

static struct opened open_event(struct timeline *timeline, uint64_t track, uint64_t time,
                                enum event_type type, bool uses_interned_name)
{
    struct text *out = &timeline->out;
    struct opened opened = {.packet = open_packet(timeline)};

    proto_number(out, PACKET_TIMESTAMP, time);
    if (uses_interned_name)
        proto_number(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);
    opened.message = proto_open(out, PACKET_TRACK_EVENT);
    proto_number(out, EVENT_TYPE, type);
    proto_number(out, EVENT_TRACK, track);
    return opened;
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
    struct text *out = &timeline->out;
    const char *comm = thread->comm ? thread->comm : "";
    uint64_t pid = (uint64_t)(context->pid > 0 ? context->pid : context->tid), uuid;

    /* Perfetto would take every CPU's idle thread for one, and a guest's threads for the host's. */
    if (context->tid <= 0 || context->machine_pid) {
        struct opened opened = open_track(timeline, thread->uuid);
        char *name =
            format_string("%s %" PRId32 " on CPU %" PRId32, comm, context->tid, context->cpu);

        proto_string(out, TRACK_NAME, name);
        free(name);
        close_both(timeline, opened);
        return;
    }
    if (claim_track(timeline, TRACK_OF_PROCESS, pid, &uuid) || pid == (uint64_t)context->tid) {
        struct opened opened = open_track(timeline, uuid);
        size_t process = proto_open(out, TRACK_PROCESS);

        proto_number(out, PROCESS_PID, pid);
        proto_string(out, PROCESS_NAME, comm);
        proto_close(out, process);
        close_both(timeline, opened);
    }

    struct opened opened = open_track(timeline, thread->uuid);
    size_t descriptor = proto_open(out, TRACK_THREAD);

    proto_number(out, THREAD_PID, pid);
    proto_number(out, THREAD_TID, (uint64_t)context->tid);
    proto_string(out, THREAD_NAME, comm);
    proto_close(out, descriptor);
    close_both(timeline, opened);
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

    if (!claim_track(timeline, kind, parent << 32 | (uint32_t)cpu, &uuid))
        return uuid;

    struct text *out = &timeline->out;
    struct opened opened = open_track(timeline, uuid);

    proto_string(out, TRACK_NAME,
                 parent ? names[kind] : phrase_of("CPU %" PRId32 " %s", cpu, names[kind]).text);
    if (parent)
        proto_number(out, TRACK_PARENT, parent);
    if (kind == TRACK_OF_FREQUENCY || kind == TRACK_OF_SLEEP_STATE)
        proto_close(out, proto_open(out, TRACK_COUNTER));
    close_both(timeline, opened);
    return uuid;
}

static void intern_name(struct timeline *timeline, const struct function *function)
{
    struct text *out = &timeline->out;
    struct opened opened = {.packet = open_packet(timeline)};

    proto_number(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);
    opened.message = proto_open(out, PACKET_INTERNED_DATA);

    size_t name = proto_open(out, INTERNED_EVENT_NAMES);

    proto_number(out, INTERNED_ID, function->index + 1);
    proto_string(out, INTERNED_NAME, function->name);
    proto_close(out, name);
    close_both(timeline, opened);
}

/* A PLT stub would only double the slices of every library call. */
static bool is_shown(struct timeline *timeline, const struct frame *frame)
{
    const struct function *function = frame->function;

    while (timeline->names.count <= function->index)
        VECTOR_PUSH(timeline->names, NAME_UNSEEN);

    uint8_t *state = &timeline->names.items[function->index];

    if (*state == NAME_UNSEEN) {
        bool shown =
            function->role != ROLE_STUB && analysis_keeps_frame(timeline->job->analysis, frame);

        *state = shown ? NAME_INTERNED : NAME_HIDDEN;
        if (shown)
            intern_name(timeline, function);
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
    }
    if (!is_shown(timeline, frame))
        return;
    /* Perfetto sorts by time, so a caller found late can still go round all that it called. */
    if (why == ENTER_DISCOVERED && thread->outermost_begin > thread->free_since + 1)
        time = --thread->outermost_begin;

    struct opened opened = open_event(timeline, thread->uuid, time, SLICE_BEGIN, true);

    proto_number(&timeline->out, EVENT_NAME_ID, frame->function->index + 1);
    close_both(timeline, opened);
}

static void leave(void *self, struct call_stack *stack, struct frame *frame, enum leave_reason why)
{
    struct timeline *timeline = self;
    struct thread_track *thread = stack->data;

    (void)why;
    thread->latest = time_of(stack);
    if (is_shown(timeline, frame))
        close_both(timeline, open_event(timeline, thread->uuid, thread->latest, SLICE_END, false));
}

static void put_gap(void *self, struct call_stack *stack, const struct trace_gap *gap)
{
    struct timeline *timeline = self;
    uint64_t track = side_track(timeline, stack, TRACK_OF_GAPS), end = time_of(stack);
    struct opened opened =
        open_event(timeline, track, end - (gap->end - gap->start), SLICE_BEGIN, false);
    char *name = format_string("gap: %s", loss_reason(gap->fault));

    proto_string(&timeline->out, EVENT_NAME, name);
    free(name);
    close_both(timeline, opened);
    close_both(timeline, open_event(timeline, track, end, SLICE_END, false));
}

static void put_counter(struct timeline *timeline, struct call_stack *stack, enum track_kind kind,
                        uint64_t value)
{
    struct opened opened =
        open_event(timeline, side_track(timeline, stack, kind), time_of(stack), COUNTER, false);

    proto_number(&timeline->out, EVENT_COUNTER_VALUE, value);
    close_both(timeline, opened);
}

static void put_instant(struct timeline *timeline, struct call_stack *stack, enum track_kind kind,
                        const char *name, const uint64_t *value)
{
    struct text *out = &timeline->out;
    struct opened opened =
        open_event(timeline, side_track(timeline, stack, kind), time_of(stack), INSTANT, false);

    proto_string(out, EVENT_NAME, name);
    if (value) {
        size_t annotation = proto_open(out, EVENT_ANNOTATION);

        proto_string(out, ANNOTATION_NAME, "value");
        proto_number(out, ANNOTATION_POINTER, *value);
        proto_close(out, annotation);
    }
    close_both(timeline, opened);
}

static void put_event(void *self, struct call_stack *stack, const struct step *step)
{
    struct timeline *timeline = self;
    const struct step_detail *detail = step->detail;

    if (step->kinds & STEP_PTWRITE)
        put_instant(timeline, stack, TRACK_OF_PTWRITES,
                    phrase_of("ptwrite 0x%" PRIx64, detail->ptwrite).text, &detail->ptwrite);
    if (step->kinds & STEP_CBR) {
        uint64_t kilohertz = session_timing(timeline->job->analysis->session).kilohertz_per_cbr;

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
    struct timeline timeline = {.job = job};
    size_t first = open_packet(&timeline);

    proto_number(&timeline.out, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
    proto_close(&timeline.out, first);

    bool followed = analysis_follow_calls(
        job->analysis, (struct call_observer){&timeline, enter, leave, put_event, put_gap},
        failure);

    if (followed && !session_timing(job->analysis->session).timed)
        warn_user("%s: the trace has no time, so each instruction is shown as 1 ns",
                  job->analysis->name);
    export_flush(job, &timeline.out);
    text_free(&timeline.out);
    table_free(&timeline.tracks);
    arena_free(&timeline.arena);
    VECTOR_FREE(timeline.names);
    return followed;
}

const struct export_format perfetto_format = {
    .is_binary = true, .is_timeline = true, .write = write_perfetto};
