#include "output/script/script.h"

#include "output/dlfilter/dlfilter.h"
#include "output/sample/accessors.h"
#include "output/script/format.h"
#include "output/script/sample_filter.h"
#include "output/text/disassembler.h"

/* Half of a batch is kept free, since what a dlfilter prints takes the place of a sample. */
#define DLFILTER_BATCH (BATCH_LIMIT / 2)

struct script_output {
    struct output_format format;
    struct batch_writer *writer;
    struct sample_filter *sample_filter; /* NULL if the selection alone decides */
    struct dlfilter *dlfilter;
    int descriptor;
    bool more_shards_follow;
    bool takes_steps;
    bool selects;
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
    session->itrace.call_depth |=
        options->graph_functions ||
        (options->fields.classes[CLASS_HARDWARE].shown & FIELD(CALLINDENT));
}

bool script_carries_state(const struct script_options *options)
{
    return options->dlfilter || options->graph_functions || options->format == FORMAT_STABLE ||
           options->time_origin != TIME_ABSOLUTE ||
           script_chosen_fields(options) & (FIELD(CALLINDENT) | FIELD(SRCCODE));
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

        output->dlfilter = dlfilter_open(&filter, failure);
        if (!output->dlfilter)
            return false;
    }
    if (!options->graph_functions && !output->dlfilter && !wants_side_band(options))
        return true;
    output->sample_filter = sample_filter_new(setup, output->dlfilter, failure);
    return output->sample_filter != NULL;
}

/* Returns 0, or the errno of writing what the filter printed last. */
static int free_output(struct script_output *output)
{
    struct text printed = {0};

    if (output->sample_filter)
        sample_filter_free(output->sample_filter);
    if (output->dlfilter)
        printed = dlfilter_close(output->dlfilter);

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
    output->selects = setup->selection || output->sample_filter;
    /* Lines can come straight from steps if nothing has to see each sample in order. */
    output->takes_steps = output->dlfilter ||
                          (!output->sample_filter && setup->options->time_origin == TIME_ABSOLUTE &&
                           !(script_chosen_fields(setup->options) & FIELD(CALLINDENT)));
    output->writer = batch_writer_new(&output->format.batches, setup->workers, setup->descriptor,
                                      setup->bytes_written);
    return output;
}

static bool prepare_format(struct script_output *output, const struct batch *batch)
{
    const struct output_format *format = &output->format;

    if (!format->prepare(format->batches.self, batch, output->writer, &output->failure))
        output->failed = true;
    return !output->failed;
}

static bool consume(void *self, struct batch *batch)
{
    struct script_output *output = self;

    if (!prepare_format(output, batch))
        return false;
    /* After a failure, the batch holds what was kept before it. */
    if (output->sample_filter)
        output->failed = !sample_filter_apply(output->sample_filter, batch, &output->failure);
    output->kept_sample |= batch->step_count > 0;
    for (size_t index = 0; !output->kept_sample && index < batch->count; index++)
        output->kept_sample = is_sample(&batch->samples[index]);

    bool written = batch_writer_consume(output->writer, batch);

    if (output->dlfilter && batch->capacity > DLFILTER_BATCH)
        batch->capacity = DLFILTER_BATCH;
    return written && !output->failed;
}

static bool drain(void *self)
{
    struct script_output *output = self;

    return batch_writer_drain(output->writer) && !output->failed;
}

struct sink script_output_sink(struct script_output *output)
{
    return (struct sink){
        .self = output,
        .consume = consume,
        .drain = drain,
        .input = output->takes_steps ? SINK_SAMPLES_OR_STEPS : SINK_SAMPLES,
        .capacity = SMALLEST_BATCH,
        .selects_itself = output->dlfilter != NULL,
        .counts_ipc = output->dlfilter != NULL,
    };
}

bool script_output_selected_nothing(const struct script_output *output)
{
    return output->selects && !output->kept_sample;
}

bool script_output_finish(struct script_output *output, struct failure *failure)
{
    const struct output_format *format = &output->format;

    /* Fields that do not suit an event are an error even if it had no samples. */
    if (!output->failed)
        prepare_format(output, &(struct batch){0});

    bool done = batch_writer_finish(output->writer, failure);

    if (done && output->failed)
        *failure = output->failure;
    done = done && !output->failed &&
           (!format->flush || format->flush(format->batches.self, output->descriptor, failure));

    int error = free_output(output);

    return done && check_output_error(error, failure);
}
