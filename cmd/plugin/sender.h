/* One emulated thread's writing end of the channel, and its modelled clock. */
#pragma once

#include "cmd/plugin/channel.h"

struct sender {
    struct channel *channel; /* NULL if what this thread sends is thrown away */
    struct slot *slot;       /* NULL until it is opened */
    struct entry *ring;
    uint64_t head;
    uint64_t limit;        /* the head may reach this before the sender looks at the tail again */
    uint64_t code_seen_at; /* the last change to the code map that the clock has passed */
};

void sender_open(struct sender *sender, struct channel *channel);
/* Wakes the recorder, and waits until the ring has room for a batch. */
void sender_make_room(struct sender *sender);

static inline bool sender_is_full(const struct sender *sender)
{
    return sender->head == sender->limit;
}

/* Comes before each of the two functions that put one entry. */
static inline void sender_reserve(struct sender *sender)
{
    if (sender_is_full(sender))
        sender_make_room(sender);
}

static inline void sender_put(struct sender *sender, uint64_t tag, uint64_t value)
{
    struct slot *slot = sender->slot;
    uint64_t cursor = sender->head++;

    sender->ring[cursor % RING_ENTRIES] = (struct entry){tag, value};
    atomic_store_explicit(&slot->head, cursor + 1, memory_order_release);
}

static inline void sender_set_position(struct sender *sender, uint64_t position)
{
    atomic_store_explicit(&sender->slot->position, position, memory_order_relaxed);
}

static inline uint64_t sender_cycles(const struct sender *sender)
{
    return atomic_load_explicit(&sender->slot->cycles, memory_order_relaxed);
}

/* Sends the last instruction begun with the tag, and counts the time up to it. */
static inline void sender_put_position(struct sender *sender, uint64_t tag)
{
    struct slot *slot = sender->slot;
    uint64_t position = atomic_load_explicit(&slot->position, memory_order_relaxed);
    uint64_t cycles = sender_cycles(sender) + position_cycles(position_unpack(position));

    /* In this order, a kill between the two cannot give the new block the old one's position. */
    atomic_store_explicit(&slot->position, 0, memory_order_relaxed);
    atomic_store_explicit(&slot->cycles, cycles, memory_order_relaxed);
    sender_put(sender, tag, position);
}

static inline bool sender_is_entering_kernel(const struct sender *sender)
{
    return position_unpack(sender->slot->position).transfer == TRANSFER_KERNEL;
}

static inline bool sender_has_open_instruction(const struct sender *sender)
{
    return position_unpack(sender->slot->position).ordinal && !sender_is_entering_kernel(sender);
}

void sender_put_message(struct sender *sender, const struct message *message);

/* Tells of a system call. Threads that resume later catch up with its time. */
void sender_enter_kernel(struct sender *sender);
/* Goes on a step after `cycles` or the latest system call of any thread, whichever is later. */
void sender_resume(struct sender *sender, enum entry_kind kind, uint64_t cycles);
/* The time of the thread of this process that is furthest ahead. */
uint64_t sender_process_cycles(const struct sender *sender);
