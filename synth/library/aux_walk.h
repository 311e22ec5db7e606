/*
 * A pass over a recording in file order, for reading packets without code. It sorts AUX buffers and
 * AUX samples into queues, one for each CPU or thread.
 */
#pragma once

#include "decoder/input/aux_queue.h"
#include "decoder/input/recording.h"
#include "synth/sink/selection.h"

struct walk_queue {
    int32_t cpu, tid; /* the CPU is -1 for a thread's trace */
    struct aux_queue aux;
    void *state; /* the reader's */
};

/* Starts with the first three fields set, and the rest zero. */
struct aux_walk {
    struct recording *recording;
    const struct selection *selection;
    bool is_raw;

    struct auxtrace_info_record info; /* without its pointers; zero until Intel PT is announced */
    uint64_t config;                  /* of the Intel PT event */
    bool has_copies;                  /* snapshots or AUX samples, which may overlap */
    VECTOR(struct walk_queue *) queues;
    struct table queues_by_index;

    /* What aux_walk_next() read last. */
    const struct record *record;
    struct walk_queue *queue; /* NULL for a record without Intel PT */
    struct aux_buffer buffer; /* with a queue: what the record adds to it */
    bool is_selected;         /* false for the trace of a queue that the selection leaves out */
    struct bytes in_memory;   /* the data of an AUXTRACE record or AUX sample */
};

enum read_result aux_walk_next(struct aux_walk *walk, struct failure *failure);
/* Does not free the states of the queues. */
void aux_walk_free(struct aux_walk *walk);
