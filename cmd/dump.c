/* pttool dump: records and packets as text. */
#include "cmd/dump.h"

#include "cmd/cli/packet_listing.h"
#include "decoder/packet/psb.h"
#include "output/dump/packet_text.h"
#include "output/dump/record_dump.h"

struct dump {
    struct packet_listing listing;
    uint64_t file_offset;
    bool hex, no_packets;
    bool started; /* the offsets have been reached */
};

/* Where in the buffer the dump begins: at a PSB if an offset lies inside, at its size if beyond. */
static size_t first_position(const struct dump *dump, const struct record *record,
                             const struct walk_queue *queue, const struct aux_buffer *buffer)
{
    struct bytes data = buffer->recorded;
    const uint8_t *end = data.data + data.size;
    uint64_t offset = dump->listing.offset, file_offset = dump->file_offset;
    uint64_t data_offset = record->offset + record->raw.size, skip = 0;

    if (offset > buffer->position)
        skip = offset - buffer->position < data.size
                   ? offset - buffer->position + data.size - buffer->data.size
                   : data.size;
    if (file_offset > data_offset && file_offset - data_offset > skip)
        skip = file_offset - data_offset;
    /* An offset inside an earlier buffer may still be waiting for its PSB. */
    if (skip == 0 && (!offset || queue->state))
        return 0;

    const uint8_t *psb = skip < data.size ? psb_find_first(data.data + skip, end) : NULL;

    return (size_t)((psb ? psb_align(psb, end) : end) - data.data);
}

static void dump_packets(struct dump *dump, const struct aux_buffer *buffer, size_t position)
{
    struct packet_listing *listing = &dump->listing;
    struct bytes data = buffer->recorded;
    enum packet_context context = CONTEXT_NO_BLOCK;
    uint64_t base = listing->walk.is_raw ? buffer->position : 0;

    if (!listing->walk.is_raw)
        text_printf(&listing->text, ". ... Intel Processor Trace data: size %zu bytes\n",
                    data.size);
    for (size_t released = position; position < data.size && listing_print(listing);) {
        position += packet_dump_line(&listing->text, base + position, data.data + position,
                                     data.data + data.size, &context);
        listing->unread = data.size - position;
        if (position - released >= LISTING_SLICE_SIZE) {
            recording_release(listing->walk.recording,
                              (struct bytes){data.data + released, position - released});
            released = position;
        }
    }
}

static void dump_record(void *self, const struct record *record, struct walk_queue *queue,
                        const struct aux_buffer *buffer)
{
    struct dump *dump = self;
    size_t position = buffer ? first_position(dump, record, queue, buffer) : 0;

    if (buffer && position > 0 && position == buffer->recorded.size)
        return;
    if (!buffer && (record->offset < dump->file_offset || (dump->listing.offset && !dump->started)))
        return;
    dump->started = true;
    if (buffer)
        queue->state = dump; /* only to mark that this queue has started */
    /* The records around a raw trace are only pttool's wrapping. */
    if (!dump->listing.walk.is_raw) {
        record_dump_text(&dump->listing.text, record);
        if (dump->hex)
            record_hex_text(&dump->listing.text, record);
    }
    if (buffer && !dump->no_packets)
        dump_packets(dump, buffer, position);
}

static int dump_input(struct dump *dump)
{
    struct client *client = dump->listing.client;
    struct failure failure;
    bool done = client_open_records(client, &failure) &&
                (!client->pt->input.raw || !dump->file_offset ||
                 fail(&failure, "--file-offset is for recordings; a raw trace takes --offset")) &&
                listing_run(&dump->listing, dump_record, dump, &failure);

    listing_end(&dump->listing);
    if (!done)
        return report_failure(&failure);
    client_mention_emulation(client);
    return client_verdict(client, false);
}

int dump_everything(struct client *client)
{
    return dump_input(&(struct dump){.listing.client = client});
}

static const struct option_spec dump_specs[] = {
    {0, "file-offset", "N", "start at byte N of the file", SETS_U64(struct dump, file_offset)},
    {0, "no-packets", NULL, "show records only", SETS_FLAG(struct dump, no_packets)},
    {0, "hex", NULL, "show the bytes of each record too", SETS_FLAG(struct dump, hex)},
    {0},
};

extern const struct command dump_command;

static int run_dump(int argc, char **argv)
{
    struct client client = client_new();
    struct dump dump = {.listing.client = &client};
    const struct option_group groups[] = {
        {"What to show", listing_specs, &dump.listing},
        {NULL, dump_specs, &dump},
        RECORDING_GROUPS(&client),
        {0},
    };
    struct command_line line = {.command = &dump_command, .groups = groups, .pt = client.pt};
    int status = options_parse(&line, argc, argv) ? dump_input(&dump) : line.status;

    client_close(&client);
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
