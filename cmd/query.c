#include "decoder/query/query.h"

#include "cmd/trace_walk.h"
#include "decoder/input/recording.h"
#include "decoder/perf_data/pt_config.h"
#include "decoder/time/clock.h"
#include "decoder/time/timebase.h"
#include "output/dump/query_text.h"

#include <inttypes.h>

struct query_request {
    struct walk_options walk;
    unsigned tail;
    bool show_ticks, keep_calibration, no_errata;
};

struct query_run {
    const struct query_request *request;
    struct trace_walk walk;
    uint64_t errors, overflows;
};

/* The decoder of one queue. */
struct lane {
    struct query *query;
    char label[24];
    uint64_t reference;
    uint64_t end; /* the offset at which its latest piece ends */
    bool started; /* --offset has been reached */
};

static struct query_options decoder_options(const struct query_run *run)
{
    const struct auxtrace_info_record *info = &run->walk.info;
    struct query_options options = {
        .timing = {.ticks_numerator = (uint32_t)info->tsc_ctc_numerator,
                   .ticks_denominator = (uint32_t)info->tsc_ctc_denominator,
                   .mtc_shift = pt_config_mtc_shift(info, run->walk.config),
                   .nominal_ratio = (uint8_t)info->max_non_turbo_ratio,
                   .keep_calibration = run->request->keep_calibration},
    };

    if (!run->request->no_errata)
        options.errata = errata_of_recording(recording_features(run->walk.source->recording));
    return options;
}

static void time_text(struct query_run *run, const struct lane *lane, struct query_time time)
{
    const struct auxtrace_info_record *info = &run->walk.info;
    struct timebase base = {info->time_zero, (uint32_t)info->time_multiplier,
                            (unsigned)info->time_shift};
    bool convertible = info->has_time_zero && base.multiplier && info->time_shift <= 32;
    struct text *text = &run->walk.text;
    uint64_t ticks = lane->reference ? clock_full_tsc(time.ticks, lane->reference) : time.ticks;

    if (!time.absolute) {
        /* Until the first TSC, timing packets can only say how much has passed. */
        char elapsed[24] = "-";

        if (time.ticks)
            snprintf(elapsed, sizeof(elapsed), "+%" PRIu64, time.ticks);
        text_padded(text, elapsed, 16);
    } else if (run->request->show_ticks || run->walk.source->raw || !convertible) {
        text_unsigned(text, ticks, 16);
    } else {
        text_seconds(text, timebase_nanoseconds(&base, ticks), 6, 9);
    }
}

static void print_items(struct query_run *run, const struct lane *lane)
{
    struct text *text = &run->walk.text;
    struct query_item item;

    while (trace_walk_print(&run->walk) && query_next(lane->query, &item)) {
        run->walk.unread = lane->end - item.offset;
        run->errors += item.kind == ITEM_ERROR;
        run->overflows += item.kind == ITEM_OVERFLOW;
        text_string(text, lane->label);
        text_hex(text, item.offset, 9);
        text_char(text, ' ');
        time_text(run, lane, item.time);
        text_string(text, "  ");
        query_item_text(text, &item);
        text_char(text, '\n');
    }
}

static void finish_lane(struct query_run *run, const struct lane *lane)
{
    query_finish(lane->query);
    print_items(run, lane);
}

/* How many bytes of `data`, which starts at `offset`, the options leave out. */
static size_t bytes_to_skip(const struct query_request *request, struct lane *lane,
                            struct bytes data, uint64_t offset)
{
    uint64_t start = offset;

    query_feed(lane->query, data, offset);
    if (request->tail) {
        start = offset + data.size;
        for (unsigned i = 0; i < request->tail && query_sync_backward(lane->query, start); i++)
            start = query_offset(lane->query);
    } else if (!lane->started && request->walk.offset > offset) {
        lane->started = query_sync_forward(lane->query, request->walk.offset);
        start = lane->started ? query_offset(lane->query) : offset + data.size;
    }
    query_feed(lane->query, (struct bytes){data.data, 0}, start);
    return (size_t)(start - offset);
}

static void query_piece(void *self, const struct record *record, struct walk_queue *queue,
                        const struct aux_buffer *piece)
{
    struct query_run *run = self;

    (void)record;
    if (!piece || !piece->data.size)
        return;

    struct lane *lane = queue->state;
    struct bytes data = piece->data;

    if (!lane) {
        struct query_options options = decoder_options(run);

        lane = queue->state = NEW(struct lane);
        lane->query = query_new(&options);
        if (!run->request->show_ticks)
            source_mention_emulation(run->walk.source);
    } else if (!piece->continues || run->request->tail) {
        finish_lane(run, lane);
    }
    lane->reference = piece->reference;
    lane->end = piece->position + data.size;
    if (!run->walk.source->raw)
        snprintf(lane->label, sizeof(lane->label), queue->cpu < 0 ? "tid%-7d" : "cpu%-4d",
                 queue->cpu < 0 ? queue->tid : queue->cpu);

    for (size_t at = bytes_to_skip(run->request, lane, data, piece->position);
         at < data.size && !run->walk.output_failed; at += WALK_SLICE_SIZE) {
        struct bytes slice = {data.data + at, data.size - at};

        slice.size = slice.size < WALK_SLICE_SIZE ? slice.size : WALK_SLICE_SIZE;
        query_feed(lane->query, slice, piece->position + at);
        print_items(run, lane);
        recording_release(run->walk.source->recording, slice);
    }
}

static bool query_source(struct query_run *run, struct failure *failure)
{
    bool done = trace_walk_run(&run->walk, query_piece, run, failure);

    VECTOR_EACH (queue, run->walk.queues) {
        struct lane *lane = (*queue)->state;

        if (lane) {
            finish_lane(run, lane);
            query_free(lane->query);
            free(lane);
        }
    }
    trace_walk_end(&run->walk);
    return done && (run->walk.info.type == AUXTRACE_INTEL_PT ||
                    fail(failure, "%s: holds no Intel PT trace", run->walk.source->name));
}

static int query_input(const struct source_options *input, const struct query_request *request)
{
    struct source source = {0};
    struct failure failure;
    struct query_run run = {
        .request = request,
        .walk = {.source = &source, .options = &request->walk},
    };
    bool done = (!request->tail || !request->walk.offset ||
                 fail(&failure, "--offset and --tail do not go together")) &&
                source_open_recording(&source, input, &failure) && query_source(&run, &failure);
    bool incomplete = run.errors || run.overflows;

    if (done && incomplete && !run.walk.output_failed) {
        fflush(stdout);
        fprintf(stderr, "pttool: %s: trace errors: %" PRIu64 ", overflows: %" PRIu64 "\n",
                source.name, run.errors, run.overflows);
    }

    int status = done ? source_verdict(&source, incomplete) : report_failure(&failure);

    source_close(&source);
    return status;
}

#define FLAG(field) SETS_FLAG(struct query_request, field)

static const struct option_spec tail_specs[] = {
    {0, "tail", "N", "start N PSBs before the end of each buffer; 0 shows all",
     SETS_UNSIGNED(struct query_request, tail)},
    {0},
};

static const struct option_spec query_specs[] = {
    {0, "tsc", NULL, "show time in TSC ticks, not in seconds", FLAG(show_ticks)},
    {0, "keep-calibration", NULL, "keep the length of a cycle over an overflow",
     FLAG(keep_calibration)},
    {0, "no-errata", NULL, "do not work around the processor's errata", FLAG(no_errata)},
    {0},
};

extern const struct command query_command;

static int run_query(int argc, char **argv)
{
    struct source_options input = {0};
    struct query_request request = {0};
    const struct option_group groups[] = {
        {"What to show", walk_specs, &request.walk},
        {NULL, tail_specs, &request},
        {"Decoding", query_specs, &request},
        RECORDING_GROUPS(&input),
        {0},
    };
    struct command_line line = {.command = &query_command, .groups = groups};
    int status = options_parse(&line, argc, argv) ? query_input(&input, &request) : line.status;

    source_options_free(&input);
    return status;
}

const struct command query_command = {
    .name = "query",
    .summary = "show branch outcomes and events from packets alone",
    .help = "usage: pttool query [-i FILE | --pt FILE] [OPTION...]\n"
            "\n"
            "  pttool query | grep -v taken                    only targets and events\n"
            "  pttool query --tail 1                           how each snapshot ends\n"
            "  pttool query --pt trace.bin --cpu-model 6/94    a raw trace from a Skylake\n",
    .run = run_query,
};
