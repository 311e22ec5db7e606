/* What `dump` and `query` share: a pass over the records and packets, which prints as it goes. */
#pragma once

#include "cmd/cli/client.h"
#include "output/text/text.h"

/* Commands go through an AUX buffer in slices of this size, and release each from memory. */
#define LISTING_SLICE_SIZE ((size_t)4 << 20)

/* The caller zeroes it, and sets the client. */
struct packet_listing {
    struct client *client;
    uint64_t offset; /* --offset, in each queue's trace */
    struct aux_walk walk;
    struct text text; /* not yet printed */
    uint64_t unread;  /* of the current buffer; the visitor sets it, for the progress line */
    bool output_failed;
};

/* -C, --tid and --offset. They fill a struct packet_listing and the handle. */
extern const struct option_spec listing_specs[];

/* `queue` and `buffer` are NULL for a record without trace. Only selected queues are visited. */
typedef void listing_visitor(void *self, const struct record *record, struct walk_queue *queue,
                             const struct aux_buffer *buffer);

/* The client is open. Ends early, with true, when standard output fails. */
bool listing_run(struct packet_listing *listing, listing_visitor *visit, void *self,
                 struct failure *failure);
/* Prints the text if there is plenty. False once standard output has failed. */
bool listing_print(struct packet_listing *listing);
/* Prints what is left and frees the rest, but not the queues' states. */
void listing_end(struct packet_listing *listing);
