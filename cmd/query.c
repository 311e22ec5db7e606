/* pttool query: what the packets alone say, without the code. */
#include "decoder/query/query.h"

#include "cmd/cli/packet_listing.h"
#include "decoder/perf_data/pt_config.h"
#include "decoder/time/clock.h"
#include "decoder/time/timebase.h"
#include "output/dump/query_text.h"

#include <inttypes.h>

struct query_run {
    struct packet_listing listing;
    unsigned tail;
    bool show_ticks, keep_calibration, no_errata;
    uint64_t errors, overflows;
};

/* The decoder of one queue. */
struct queue_decoder {
    struct query *query;
    char label[24];
    uint64_t reference;
    uint64_t end; /* the offset at which its latest buffer ends */
    bool started; /* --offset has been reached */
};

static struct query_options decoder_options(const struct query_run *run)
{
    const struct auxtrace_info_record *info = &run->listing.walk.info;
    struct query_options options = {
        .timing = {.ticks_numerator = (uint32_t)info->tsc_ctc_numerator,
                   .ticks_denominator = (uint32_t)info->tsc_ctc_denominator,
                   .mtc_shift = pt_config_mtc_shift(info, run->listing.walk.config),
                   .nominal_ratio = (uint8_t)info->max_non_turbo_ratio,
                   .keep_calibration = run->keep_calibration},
    };

    if (!run->no_errata)
        options.errata = errata_of_recording(recording_features(run->listing.walk.recording));
    return options;
}

static void print_items(struct query_run *run, const struct queue_decoder *decoder)
{
    const struct auxtrace_info_record *info = &run->listing.walk.info;
    struct timebase base = {info->time_zero, (uint32_t)info->time_multiplier,
                            (unsigned)info->time_shift};
    bool in_seconds = info->has_time_zero && base.multiplier && info->time_shift <= 32 &&
                      !run->show_ticks && !run->listing.walk.is_raw;
    struct time_scale scale = in_seconds ? timebase_scale(&base) : (struct time_scale){.whole = 1};
    enum query_time_format format = in_seconds ? QUERY_SECONDS : QUERY_TICKS;
    struct text *text = &run->listing.text;
    struct query_prefix prefix = {.label = decoder->label};
    const struct query_item *item;

    while (listing_print(&run->listing) && (item = query_next(decoder->query))) {
        size_t start = text->size;
        uint64_t time = item->time.ticks;

        run->listing.unread = decoder->end - item->offset;
        run->errors += item->kind == ITEM_ERROR;
        run->overflows += item->kind == ITEM_OVERFLOW;
        if (item->time.absolute)
            time = scale_ticks(&scale, decoder->reference ? clock_full_tsc(time, decoder->reference)
                                                          : time);
        query_prefix_text(text, &prefix, item->offset, time,
                          item->time.absolute ? format : QUERY_ELAPSED);
        query_item_text(text, start, item);
    }
    text_free(&prefix.text);
}

static void finish_decoder(struct query_run *run, const struct queue_decoder *decoder)
{
    query_finish(decoder->query);
    print_items(run, decoder);
}

/* How many bytes of `data`, which starts at `offset`, the options leave out. */
static size_t bytes_to_skip(const struct query_run *run, struct queue_decoder *decoder,
                            struct bytes data, uint64_t offset)
{
    uint64_t start = offset;

    query_feed(decoder->query, data, offset);
    if (run->tail) {
        start = offset + data.size;
        for (unsigned i = 0; i < run->tail && query_sync_backward(decoder->query, start); i++)
            start = query_offset(decoder->query);
    } else if (!decoder->started && run->listing.offset > offset) {
        decoder->started = query_sync_forward(decoder->query, run->listing.offset);
        start = decoder->started ? query_offset(decoder->query) : offset + data.size;
    }
    query_feed(decoder->query, (struct bytes){data.data, 0}, start);
    return (size_t)(start - offset);
}

static void query_buffer(void *self, const struct record *record, struct walk_queue *queue,
                         const struct aux_buffer *buffer)
{
    struct query_run *run = self;

    (void)record;
    if (!buffer || !buffer->data.size)
        return;

    struct queue_decoder *decoder = queue->state;
    struct bytes data = buffer->data;

    if (!decoder) {
        struct query_options options = decoder_options(run);

        decoder = queue->state = NEW(struct queue_decoder);
        decoder->query = query_new(&options);
        if (!run->show_ticks)
            client_mention_emulation(run->listing.client);
    } else if (!buffer->continues || run->tail) {
        finish_decoder(run, decoder);
    }
    decoder->reference = buffer->reference;
    decoder->end = buffer->position + data.size;
    if (!run->listing.walk.is_raw)
        snprintf(decoder->label, sizeof(decoder->label), queue->cpu < 0 ? "tid%-7d" : "cpu%-4d",
                 queue->cpu < 0 ? queue->tid : queue->cpu);

    for (size_t at = bytes_to_skip(run, decoder, data, buffer->position);
         at < data.size && !run->listing.output_failed; at += LISTING_SLICE_SIZE) {
        struct bytes slice = {data.data + at, data.size - at};

        slice.size = slice.size < LISTING_SLICE_SIZE ? slice.size : LISTING_SLICE_SIZE;
        query_feed(decoder->query, slice, buffer->position + at);
        print_items(run, decoder);
        recording_release(run->listing.walk.recording, slice);
    }
}

static bool query_queues(struct query_run *run, struct failure *failure)
{
    bool done = listing_run(&run->listing, query_buffer, run, failure);

    VECTOR_EACH (queue, run->listing.walk.queues) {
        struct queue_decoder *decoder = (*queue)->state;

        if (decoder) {
            finish_decoder(run, decoder);
            query_free(decoder->query);
            free(decoder);
        }
    }
    listing_end(&run->listing);
    return done &&
           (run->listing.walk.info.type == AUXTRACE_INTEL_PT ||
            fail(failure, "%s: holds no Intel PT trace", run->listing.client->pt->input.name));
}

static int query_input(struct query_run *run)
{
    struct client *client = run->listing.client;
    struct failure failure;

    if (run->tail && run->listing.offset) {
        fail(&failure, "--offset and --tail do not go together");
        return report_failure(&failure);
    }
    if (!client_open_records(client, &failure) || !query_queues(run, &failure))
        return report_failure(&failure);

    bool incomplete = run->errors || run->overflows;

    if (incomplete && !run->listing.output_failed) {
        fflush(stdout);
        fprintf(stderr, "pttool: %s: trace errors: %" PRIu64 ", overflows: %" PRIu64 "\n",
                client->pt->input.name, run->errors, run->overflows);
    }
    return client_verdict(client, incomplete);
}

#define FLAG(field) SETS_FLAG(struct query_run, field)

static const struct option_spec tail_specs[] = {
    {0, "tail", "N", "start N PSBs before the end of each buffer; 0 shows all",
     SETS_UNSIGNED(struct query_run, tail)},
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
    struct client client = client_new();
    struct query_run run = {.listing.client = &client};
    const struct option_group groups[] = {
        {"What to show", listing_specs, &run.listing},
        {NULL, tail_specs, &run},
        {"Decoding", query_specs, &run},
        RECORDING_GROUPS(&client),
        {0},
    };
    struct command_line line = {.command = &query_command, .groups = groups, .pt = client.pt};
    int status = options_parse(&line, argc, argv) ? query_input(&run) : line.status;

    client_close(&client);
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
