#include "cmd/cli/packet_listing.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    PRINT_SIZE = 1 << 16
};

const struct option_spec listing_specs[] = {
    {'C', "cpu", "LIST", "only the trace of these CPUs, such as 0,2-3", PASSES_LIST},
    {0, "tid", "LIST", "only the trace recorded for these threads", PASSES_LIST},
    {0, "offset", "N", "start at the first PSB from byte N of each trace",
     SETS_U64(struct packet_listing, offset)},
    {0},
};

static void print_all(struct packet_listing *listing)
{
    if (listing->text.size && !listing->output_failed)
        listing->output_failed = fwrite(listing->text.data, listing->text.size, 1, stdout) != 1;
    listing->text.size = 0;
}

bool listing_print(struct packet_listing *listing)
{
    if (listing->text.size >= PRINT_SIZE) {
        print_all(listing);
        client_show_progress(listing->client, listing->unread);
    }
    return !listing->output_failed;
}

static void mention_missed_offset(const struct packet_listing *listing)
{
    uint64_t longest = 0;

    VECTOR_EACH (queue, listing->walk.queues)
        if ((*queue)->aux.size > longest)
            longest = (*queue)->aux.size;
    if (listing->offset && listing->offset >= longest)
        warn_user("%s: --offset is past the end: its longest trace has %" PRIu64 " bytes",
                  listing->client->pt->input.name, longest);
}

static void mention_missed_queues(const struct pttool *pt)
{
    const char *cpus = pt->options.selection.cpus, *tids = pt->options.selection.tids;

    warn_user("%s: no trace was recorded for%s%s%s%s", pt->input.name, cpus ? " -C " : "",
              cpus ? cpus : "", tids ? " --tid " : "", tids ? tids : "");
}

bool listing_run(struct packet_listing *listing, listing_visitor *visit, void *self,
                 struct failure *failure)
{
    struct aux_walk *walk = &listing->walk;
    enum read_result result = READ_RECORD;
    bool any_selected = false;

    *walk = handle_walk(listing->client->pt);
    if (isatty(STDOUT_FILENO))
        client_hide_progress(listing->client);
    while (result != READ_END && result != READ_FAILED && listing_print(listing)) {
        result = aux_walk_next(walk, failure);
        if (result == READ_WOULD_BLOCK) {
            print_all(listing);
            listing->output_failed |= fflush(stdout) != 0;
        } else if (result == READ_RECORD && walk->is_selected) {
            any_selected |= walk->queue != NULL;
            visit(self, walk->record, walk->queue, walk->queue ? &walk->buffer : NULL);
            listing->unread = 0;
        }
        client_show_progress(listing->client, 0);
    }
    client_hide_progress(listing->client);
    if (result == READ_END && !listing->output_failed) {
        if (walk->queues.count && !any_selected)
            mention_missed_queues(listing->client->pt);
        mention_missed_offset(listing);
    }
    return result != READ_FAILED;
}

void listing_end(struct packet_listing *listing)
{
    print_all(listing);
    text_free(&listing->text);
    aux_walk_free(&listing->walk);
}
