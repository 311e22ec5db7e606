/*
 * Decodes chunks of trace ahead, on other threads. A chunk starts at a PSB from a guessed state,
 * and joins the trace a little later, once the clock has settled. A chunk is used only if the true
 * state there equals its own, so a wrong guess costs time and never changes the output.
 */
#pragma once

#include "synth/parallel/chunk.h"

enum {
    RECENT_LISTS = 16,
    /* With CYC, the clock depends on its past up to the next MTC packet. */
    LEAST_WARM_UP = 128,
    MOST_WARM_UP = 2048,
};

/* Shared by all queues. */
struct chunk_planner {
    struct worker_pool *workers; /* NULL when nothing is decoded ahead */
    struct block_cache *blocks;
    struct block_finder **finders; /* by worker */
    struct chunk *spare;
    struct run_capacity usual_capacity,
        widest_capacity;                     /* of a chunk, before and after it has been full */
    VECTOR(uint8_t *) slabs;                 /* each holds the usual room of several chunks */
    struct chunk_list *recent[RECENT_LISTS]; /* whose `present` still holds; NULL in a free place */
    unsigned lists_added;
    unsigned jobs, chunk_count;
    int unpaused_votes; /* below 0 while most sampling windows have had a pause at a join */
    size_t warm_up;     /* bytes from a PSB to a join, adapted to how soon guesses come right */
    /* For tests: a short chunk at every PSB, and no guess accepted. */
    bool every_psb, distrust;
};

/* What a queue knows now, from which chunks are guessed and against which they are checked. */
struct present {
    struct flow_state *state;
    const struct flow_settings *settings;
    const struct thread_code *code;
    struct trace trace;
};

/* The chunks of one queue. A zeroed one has none. */
struct chunk_list {
    struct chunk *first, *last;
    unsigned count;
    size_t buffer, offset; /* where to look for the next chunk's PSB */
    size_t warm_up;        /* what the end of the last chunk has promised the next */
    size_t penalty;        /* bytes to leave out after a wrong guess */
    uint64_t due; /* the time of the next chunk's PSB, once `offset` is known to be there; or 0 */
    struct present present; /* as of its last top-up */
};

void planner_init(struct chunk_planner *planner, struct worker_pool *workers,
                  const struct flow_settings *settings, bool has_cyc);
/* Every chunk has been given back. */
void planner_free(struct chunk_planner *planner);
/* The reader's own. */
struct block_finder *planner_finder(struct chunk_planner *planner);

/* Drops the chunks that end before the cursor, once no thread reads their trace. */
void planner_drop_passed(struct chunk_planner *planner, struct chunk_list *list,
                         struct trace_position position);
/*
 * Starts the chunks that will be needed first, for this queue or another. Drop the passed ones
 * before. What `present` points to must last until the line is set aside.
 */
void planner_top_up(struct chunk_planner *planner, struct chunk_list *list,
                    const struct present *present);
/* At the first chunk's join: removes that chunk from the line, and returns it if it is right. */
struct chunk *planner_take(struct chunk_planner *planner, struct chunk_list *list,
                           const struct present *present);
void planner_give_back(struct chunk_planner *planner, struct chunk *chunk);
/* No chunk is started for the line until its next top-up. */
void planner_set_aside(struct chunk_planner *planner, const struct chunk_list *list);
/* The same, and drops its chunks. */
void planner_cancel(struct chunk_planner *planner, struct chunk_list *list);

/* For chunk_plan.c and chunk_join.c. */

/* Sees to it that the first spare chunk is free for use. False if that would take too many. */
bool planner_prepare_spare(struct chunk_planner *planner);
/* Takes that chunk, set to go on from `state`. */
struct chunk *planner_begin_chunk(struct chunk_planner *planner, const struct present *present,
                                  size_t buffer_index, const struct flow_state *state);
/* Removes the first chunk, once no thread works on it. False if none had begun. */
bool planner_remove_first(struct chunk_planner *planner, struct chunk_list *list);
