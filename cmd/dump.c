#include "cmd/dump.h"

#include "decoder/input/recording.h"
#include "decoder/packet/psb.h"
#include "output/dump/packet_text.h"
#include "output/dump/record_dump.h"

struct dump {
    const struct dump_options *options;
    struct trace_walk walk;
    bool started; /* the offsets have been reached */
};

/* Where in the buffer the dump begins: at a PSB if an offset lies inside, at its size if beyond. */
static size_t first_position(const struct dump *dump, const struct record *record,
                             const struct walk_queue *queue, const struct aux_buffer *piece)
{
    struct bytes buffer = piece->recorded;
    const uint8_t *end = buffer.data + buffer.size;
    uint64_t offset = dump->options->walk.offset, file_offset = dump->options->file_offset;
    uint64_t data_offset = record->offset + record->raw.size, skip = 0;

    if (offset > piece->position)
        skip = offset - piece->position < buffer.size
                   ? offset - piece->position + buffer.size - piece->data.size
                   : buffer.size;
    if (file_offset > data_offset && file_offset - data_offset > skip)
        skip = file_offset - data_offset;
    /* An offset inside an earlier buffer may still be waiting for its PSB. */
    if (skip == 0 && (!offset || queue->state))
        return 0;

    const uint8_t *psb = skip < buffer.size ? psb_find_first(buffer.data + skip, end) : NULL;

    return (size_t)((psb ? psb_align(psb, end) : end) - buffer.data);
}

static void dump_packets(struct dump *dump, const struct aux_buffer *piece, size_t position)
{
    struct trace_walk *walk = &dump->walk;
    struct bytes data = piece->recorded;
    enum packet_context context = CONTEXT_NO_BLOCK;
    uint64_t base = walk->source->raw ? piece->position : 0;

    if (!walk->source->raw)
        text_printf(&walk->text, ". ... Intel Processor Trace data: size %zu bytes\n", data.size);
    for (size_t released = position; position < data.size && trace_walk_print(walk);) {
        position += packet_dump_line(&walk->text, base + position, data.data + position,
                                     data.data + data.size, &context);
        walk->unread = data.size - position;
        if (position - released >= WALK_SLICE_SIZE) {
            recording_release(walk->source->recording,
                              (struct bytes){data.data + released, position - released});
            released = position;
        }
    }
}

static void dump_record(void *self, const struct record *record, struct walk_queue *queue,
                        const struct aux_buffer *piece)
{
    struct dump *dump = self;
    const struct dump_options *options = dump->options;
    size_t position = piece ? first_position(dump, record, queue, piece) : 0;

    if (piece && position > 0 && position == piece->recorded.size)
        return;
    if (!piece &&
        (record->offset < options->file_offset || (options->walk.offset && !dump->started)))
        return;
    dump->started = true;
    if (piece)
        queue->state = dump; /* only to mark that this queue has started */
    /* The records around a raw trace are only pttool's wrapping. */
    if (!dump->walk.source->raw) {
        record_dump_text(&dump->walk.text, record);
        if (options->hex)
            record_hex_text(&dump->walk.text, record);
    }
    if (piece && !options->no_packets)
        dump_packets(dump, piece, position);
}

int dump_recording(const struct source_options *input, const struct dump_options *options)
{
    struct source source;
    struct failure failure;
    struct dump dump = {
        .options = options,
        .walk = {.source = &source, .options = &options->walk},
    };
    bool done = source_open_recording(&source, input, &failure) &&
                (!source.raw || !options->file_offset ||
                 fail(&failure, "--file-offset is for recordings; a raw trace takes --offset")) &&
                trace_walk_run(&dump.walk, dump_record, &dump, &failure);

    trace_walk_end(&dump.walk);
    if (done)
        source_mention_emulation(&source);

    int status = done ? source_verdict(&source, false) : report_failure(&failure);

    source_close(&source);
    return status;
}

static const struct option_spec dump_specs[] = {
    {0, "file-offset", "N", "start at byte N of the file",
     SETS_U64(struct dump_options, file_offset)},
    {0, "no-packets", NULL, "show records only", SETS_FLAG(struct dump_options, no_packets)},
    {0, "hex", NULL, "show the bytes of each record too", SETS_FLAG(struct dump_options, hex)},
    {0},
};

extern const struct command dump_command;

static int run_dump(int argc, char **argv)
{
    struct source_options input = {0};
    struct dump_options options = {0};
    const struct option_group groups[] = {
        {"What to show", walk_specs, &options.walk},
        {NULL, dump_specs, &options},
        RECORDING_GROUPS(&input),
        {0},
    };
    struct command_line line = {.command = &dump_command, .groups = groups};
    int status = options_parse(&line, argc, argv) ? dump_recording(&input, &options) : line.status;

    source_options_free(&input);
    return status;
}

const struct command dump_command = {
    .name = "dump",
    .summary = "show a recording's records and packets",
    .help = "usage: pttool dump [-i FILE | --pt FILE] [OPTION...]\n"
            "\n"
            "  pttool dump --no-packets            the records of perf.data\n"
            "  pttool dump -C 2 --offset 0x4000    CPU 2's packets, from a PSB on\n"
            "  pttool dump --pt trace.bin          the packets of a raw trace\n",
    .run = run_dump,
};
