/*
 * The messages between the printer of tracepoints and its helper process. The printer sends a
 * sample, and then answers the helper's questions until it has the result.
 */
#pragma once

#include "decoder/base/bytes.h"
#include "output/text/text.h"

#include <stdbool.h>

enum message_kind {
    /* From the printer. */
    MESSAGE_SAMPLE, /* the number is the tracepoint's ID, and the data is the sample's raw data */
    MESSAGE_ANSWER,
    /* The helper's questions. */
    MESSAGE_ASK_PRINTK_FORMATS, /* the number of the answer is the size of the kernel's long */
    MESSAGE_ASK_FORMAT,         /* the answer is the event's name, a zero byte and its format */
    MESSAGE_ASK_SYMBOL,         /* at the address in the number: "symbol+0xoffset", or nothing */
    /* The helper's results. */
    MESSAGE_TEXT,
    MESSAGE_FIELD_LIST, /* also text, for a "print fmt" that the library cannot parse */
    MESSAGE_BAD_SAMPLE, /* it does not fit its format, and has no text */
    MESSAGE_FAILURE,    /* the data says why; the helper then exits */
};

struct message {
    uint64_t kind, number;
    struct text data; /* followed by a zero byte */
};

/* Both return false if the other process has gone. */
bool message_send(int socket, enum message_kind kind, uint64_t number, struct bytes data);
/* Reuses the memory of the last message. */
bool message_receive(int socket, struct message *message);
