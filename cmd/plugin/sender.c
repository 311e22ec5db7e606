#include "cmd/plugin/sender.h"

#include <stddef.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Where threads write that nobody listens to, so that the callbacks need no test for that. */
static struct slot unread_slot;
static struct entry unread_ring[RING_ENTRIES];

static uint64_t later(uint64_t one, uint64_t other)
{
    return one > other ? one : other;
}

static void stop_sending(struct sender *sender)
{
    *sender = (struct sender){.slot = &unread_slot, .ring = unread_ring, .limit = UINT64_MAX};
}

static void open_slot(struct sender *sender, struct channel *channel, uint32_t index)
{
    struct slot *slot = &channel->slots[index];
    uint32_t used = channel->slots_used;

    slot->head = slot->tail = slot->position = 0;
    slot->cycles = channel->latest_cycles;
    slot->pid = getpid();
    slot->tid = gettid();
    slot->parent_pid = getppid();
    sem_init(&slot->room, true, 0);
    life_begin(&slot->life);
    slot->state = SLOT_OPEN;
    while (used <= index && !atomic_compare_exchange_weak(&channel->slots_used, &used, index + 1))
        continue;
    *sender = (struct sender){channel, slot, channel->rings[index], .limit = RING_BATCH};
}

void sender_open(struct sender *sender, struct channel *channel)
{
    for (uint32_t index = 0; index < CHANNEL_SLOTS && !channel->closed; index++) {
        enum slot_state expected = SLOT_FREE;

        if (atomic_compare_exchange_strong(&channel->slots[index].state, &expected, SLOT_CLAIMED)) {
            open_slot(sender, channel, index);
            return;
        }
    }
    channel->threads_turned_away++;
    stop_sending(sender);
}

static uint64_t backlog(const struct sender *sender)
{
    return sender->head - sender->slot->tail;
}

static void wait_for_recorder(struct sender *sender, uint64_t most_unread)
{
    struct channel *channel = sender->channel;

    sem_post(&channel->doorbell);
    while (backlog(sender) > most_unread) {
        struct timespec deadline;

        if (channel->closed || life_has_ended(&channel->recorder_life)) {
            channel->closed = true;
            stop_sending(sender);
            return;
        }
        clock_gettime(CLOCK_MONOTONIC, &deadline);
        deadline.tv_sec++;
        sender->slot->wants_room = true;
        if (backlog(sender) > most_unread)
            sem_clockwait(&sender->slot->room, CLOCK_MONOTONIC, &deadline);
    }
    sender->limit = sender->head + RING_BATCH;
}

void sender_make_room(struct sender *sender)
{
    wait_for_recorder(sender, RING_ENTRIES - RING_BATCH);
}

void sender_put_message(struct sender *sender, const struct message *message)
{
    size_t size = offsetof(struct message, text) + strlen(message->text) + 1;

    /* The recorder must find the whole message once it sees the first entry. */
    if (sender->limit - sender->head < 2 + size / sizeof(struct entry))
        sender_make_room(sender);
    sender->ring[sender->head++ % RING_ENTRIES] = (struct entry){entry_tag(ENTRY_MESSAGE, 0), size};
    for (size_t sent = 0; sent < size; sent += sizeof(struct entry))
        memcpy(&sender->ring[sender->head++ % RING_ENTRIES], (const char *)message + sent,
               size - sent < sizeof(struct entry) ? size - sent : sizeof(struct entry));
    sender->slot->head = sender->head;
    /* The recorder copies a mapped file, before the program can go on to replace or delete it. */
    if (message->kind == MESSAGE_MAPPING && sender->channel)
        wait_for_recorder(sender, 0);
}

void sender_enter_kernel(struct sender *sender)
{
    sender_reserve(sender);
    sender_put_position(sender, entry_tag(ENTRY_SYSCALL, 0));
    if (!sender->channel)
        return;

    uint64_t now = sender_cycles(sender), latest = sender->channel->latest_cycles;

    while (latest < now &&
           !atomic_compare_exchange_weak(&sender->channel->latest_cycles, &latest, now))
        continue;
}

void sender_resume(struct sender *sender, enum entry_kind kind, uint64_t cycles)
{
    sender_reserve(sender);
    if (!sender->channel)
        return;
    /* A thread that a clone has just made must start after the record of its birth. */
    cycles = later(cycles, sender->channel->latest_cycles + KERNEL_STEP_CYCLES);
    sender->slot->cycles = later(cycles, sender_cycles(sender)) + KERNEL_STEP_CYCLES;
    sender_put(sender, entry_tag(kind, 0), sender_cycles(sender));
}

uint64_t sender_process_cycles(const struct sender *sender)
{
    uint64_t cycles = sender_cycles(sender);

    for (uint32_t index = 0; sender->channel && index < sender->channel->slots_used; index++) {
        const struct slot *slot = &sender->channel->slots[index];

        if (slot->pid == sender->slot->pid)
            cycles = later(cycles, slot->cycles);
    }
    return later(cycles, sender->channel ? sender->channel->latest_cycles : 0);
}
