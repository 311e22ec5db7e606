#include "output/script/script.h"

#include "decoder/base/worker_pool.h"
#include "output/dlfilter/dlfilter.h"
#include "output/sample/accessors.h"
#include "output/script/format.h"
#include "output/script/selector.h"
#include "output/text/disassembler.h"
#include "synth/sink/branch_run.h"

enum {
    /* Selected at a time, so that they fit the nearest cache. */
    SLICE_SAMPLES = 192,
    SIFTED_DETAIL_BYTES = 1 << 20,
};

struct script_output {
    struct output_format format;
    struct batch_writer *writer;
    struct selector *selector; /* NULL if every sample is wanted */
    struct dlfilter *filter;
    size_t selected;   /* samples at the start of the current batch that were kept */
    size_t batch_goal; /* how many it may keep */
    int descriptor;
    bool more_shards_follow;
    bool takes_loans;
    bool met_branch;
    bool kept_sample;
    bool failed;
    struct failure failure;
};

static bool wants_side_band(const struct script_options *options)
{
    return options->side_band || (script_chosen_fields(options) & FIELD(CGROUP));
}

void script_prepare_session(const struct script_options *options, struct session_options *session)
{
    session->want_ipc |= options->dlfilter || (script_chosen_fields(options) & FIELD(IPC));
    session->want_side_band |= wants_side_band(options);
    /* Several fields carry state from line to line, and the rest cost nothing to pass over. */
    session->want_earlier_shards = true;
    session->itrace.call_depth |=
        options->graph_functions ||
        (options->fields.classes[CLASS_HARDWARE].shown & FIELD(CALLINDENT));
}

unsigned script_jobs(const struct script_setup *setup)
{
    return setup->workers ? worker_pool_jobs(setup->workers) : 1;
}

static bool open_stages(struct script_output *output, const struct script_setup *setup,
                        struct failure *failure)
{
    const struct script_options *options = setup->options;

    if (options->format == FORMAT_JSON)
        output->format = json_format_new(setup);
    else if (options->format == FORMAT_STABLE)
        output->format = stable_format_new(setup);
    else if (!perf_format_new(&output->format, setup, failure))
        return false;
    if (script_chosen_fields(options) & (FIELD(DISASM) | FIELD(BRSTACKDISASM)) &&
        !disassembler_load(failure))
        return false;
    if (options->dlfilter) {
        struct dlfilter_setup filter = {
            options->dlfilter, options->dlfilter_arguments, options->dlfilter_argument_count,
            setup->recording,  options->show_kernel_path,
        };

        output->filter = dlfilter_open(&filter, failure);
        if (!output->filter)
            return false;
    }
    if (!setup->selection && !options->graph_functions && !output->filter &&
        !wants_side_band(options))
        return true;
    output->selector = selector_new(setup, output->filter, failure);
    return output->selector != NULL;
}

/* Returns 0, or the errno of writing what the filter printed last. */
static int free_output(struct script_output *output)
{
    struct text printed = {0};

    if (output->selector)
        selector_free(output->selector);
    if (output->filter)
        printed = dlfilter_close(output->filter);

    int error = write_fully(output->descriptor, printed.data,
                            output->more_shards_follow ? 0 : printed.size);

    text_free(&printed);
    output->format.free(output->format.batches.self);
    free(output);
    return error;
}

struct script_output *script_output_new(const struct script_setup *setup, struct failure *failure)
{
    struct script_output *output = NEW(struct script_output);

    output->descriptor = setup->descriptor;
    output->more_shards_follow = setup->more_shards_follow;
    if (!open_stages(output, setup, failure)) {
        free_output(output);
        return NULL;
    }
    /* Nothing may need to see each sample in order before the stamper does. */
    output->takes_loans = !output->selector && setup->options->format != FORMAT_STABLE &&
                          setup->options->time_origin == TIME_ABSOLUTE &&
                          !(script_chosen_fields(setup->options) & FIELD(CALLINDENT));
    output->writer = batch_writer_new(&output->format.batches, setup->workers, setup->descriptor);
    return output;
}

static bool prepare_format(struct script_output *output, const struct sample_batch *batch)
{
    const struct output_format *format = &output->format;

    if (format->prepare &&
        !format->prepare(format->batches.self, batch, output->writer, &output->failure))
        output->failed = true;
    return !output->failed;
}

/* After a failure, the batch holds only what was selected before it. */
static void select_new_samples(struct script_output *output, struct sample_batch *batch)
{
    if (output->failed || !prepare_format(output, batch))
        batch->count = output->selected;
    else if (output->selector && output->selected < batch->count)
        output->failed =
            !selector_apply(output->selector, batch, output->selected, &output->failure);
    output->selected = batch->count;
}

static void offer_slice(const struct script_output *output, struct sample_batch *batch)
{
    size_t sliced = batch->count + SLICE_SAMPLES;

    batch->capacity = sliced < output->batch_goal ? sliced : output->batch_goal;
}

static void sift(void *self, struct sample_batch *full)
{
    struct script_output *output = self;

    select_new_samples(output, full);
    if (!output->failed && full->count < output->batch_goal * 7 / 8 &&
        full->details.total < SIFTED_DETAIL_BYTES)
        offer_slice(output, full);
    else
        full->capacity = full->count;
}

static void screen(void *self, struct sample_batch *batch, struct branch_run *run)
{
    struct script_output *output = self;

    /* The format settles its columns at the first sample, even one that is dropped. */
    if (!output->met_branch)
        output->met_branch = branch_run_cast(run, batch);
    select_new_samples(output, batch);
    if (!output->failed)
        output->failed = !selector_screen(output->selector, batch, run, &output->failure);
    output->selected = batch->count;
    if (output->failed || batch->capacity < batch->count ||
        batch->details.total >= SIFTED_DETAIL_BYTES)
        batch->capacity = batch->count;
}

static struct sample_batch *exchange(void *self, struct sample_batch *filled)
{
    struct script_output *output = self;

    if (filled)
        select_new_samples(output, filled);
    if (output->failed && !output->selected)
        return NULL;
    for (size_t index = 0; filled && !output->kept_sample && index < filled->count; index++)
        output->kept_sample = is_sample(&filled->samples[index]);

    struct sample_batch *empty = batch_writer_exchange(output->writer, filled);

    output->selected = 0;
    if (empty && output->selector) {
        /* What a filter prints about a sample takes the place of another. */
        output->batch_goal = output->filter ? empty->capacity / 2 : empty->capacity;
        offer_slice(output, empty);
    }
    return output->failed ? NULL : empty;
}

static bool drain(void *self)
{
    struct script_output *output = self;

    return batch_writer_drain(output->writer) && !output->failed;
}

struct sample_sink script_output_sink(struct script_output *output)
{
    return (struct sample_sink){
        .self = output,
        .exchange = exchange,
        .drain = drain,
        .sift = output->selector ? sift : NULL,
        .screen = output->selector && selector_can_screen(output->selector) ? screen : NULL,
        .takes_loans = output->takes_loans,
    };
}

bool script_output_selected_nothing(const struct script_output *output)
{
    return output->selector && !output->kept_sample;
}

bool script_output_finish(struct script_output *output, struct failure *failure)
{
    const struct output_format *format = &output->format;

    /* Fields that do not suit an event are an error even if it had no samples. */
    if (!output->failed)
        prepare_format(output, &(struct sample_batch){0});

    bool done = batch_writer_finish(output->writer, failure);

    if (done && output->failed)
        *failure = output->failure;
    done = done && !output->failed &&
           (!format->flush || format->flush(format->batches.self, output->descriptor, failure));

    int error = free_output(output);

    return done && check_output_error(error, failure);
}
