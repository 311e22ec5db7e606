/*
 * The memory that `pttool record` shares with its plugin in every emulated process. Each thread
 * tells what it runs through a ring of its own. Being shared, the rings outlive a crash or a kill,
 * and need no file descriptor that the program could see or close.
 */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    CHANNEL_VERSION = 5, /* raise it with any change to this file */
    CHANNEL_SLOTS = 4096,
    RING_ENTRIES = 1 << 14,
    /* The recorder is woken for each batch, and the rest of the ring covers the time that takes. */
    RING_BATCH = RING_ENTRIES / 4,
};

/* The modelled clock counts cycles, which are also ticks of the TSC. */
enum {
    CYCLES_PER_NANOSECOND = 2,
    START_CYCLES = 2000000000,
    /* A system call takes two of these, and its side-band record falls between them. */
    KERNEL_STEP_CYCLES = 1000,
};

enum transfer {
    TRANSFER_NONE,
    TRANSFER_CONDITIONAL,
    TRANSFER_JUMP,
    TRANSFER_CALL,
    TRANSFER_INDIRECT_JUMP,
    TRANSFER_INDIRECT_CALL,
    TRANSFER_RETURN,
    TRANSFER_FAR,
    TRANSFER_KERNEL,
};

/* Where an instruction lies in its block, and what kind of branch it is. */
struct block_position {
    int64_t displacement;
    uint64_t offset, length;
    uint64_t ordinal; /* from 1; 0 when no instruction has begun */
    enum transfer transfer;
};

/* A position travels as one word, which can be the argument of a callback. */
static inline uint64_t position_pack(struct block_position position)
{
    return (uint64_t)position.displacement << 32 | position.ordinal << 22 | position.offset << 8 |
           position.length << 4 | position.transfer;
}

static inline struct block_position position_unpack(uint64_t word)
{
    return (struct block_position){
        .displacement = (int64_t)word >> 32,
        .ordinal = (uint32_t)word >> 22,
        .offset = word >> 8 & 0x3fff,
        .length = word >> 4 & 15,
        .transfer = (enum transfer)(word & 15),
    };
}

/* The time that a block takes up to and including an instruction. */
static inline uint64_t position_cycles(struct block_position position)
{
    static const uint8_t branch_cycles[16] = {
        [TRANSFER_CONDITIONAL] = 1,   [TRANSFER_JUMP] = 1,          [TRANSFER_CALL] = 2,
        [TRANSFER_INDIRECT_JUMP] = 4, [TRANSFER_INDIRECT_CALL] = 4, [TRANSFER_RETURN] = 2,
        [TRANSFER_FAR] = 4,
    };

    return (position.ordinal + 1) / 2 + branch_cycles[position.transfer];
}

/* The top byte of an entry's tag. */
enum entry_kind {
    /* Below the kind, an address. The value is the position of the last instruction begun before
     * the block. */
    ENTRY_BLOCK = 0,
    BLOCK_UNTRACED = 1 << 0, /* no file holds this code */
    BLOCK_HANDLER = 1 << 1,  /* a signal may have led here */
    /* The value is the position of the system call. */
    ENTRY_SYSCALL = 1 << 2,
    /* The thread's clock jumps to the value. */
    ENTRY_RESUME,
    ENTRY_RESUME_FROM_SIGNAL,
    /* A message of that many bytes fills the next entries. */
    ENTRY_MESSAGE,
};

enum {
    ENTRY_KIND_SHIFT = 56
};

struct entry {
    uint64_t tag, value;
};

static inline uint64_t entry_tag(unsigned kind, uint64_t address)
{
    return (uint64_t)kind << ENTRY_KIND_SHIFT | address;
}

static inline unsigned entry_kind(uint64_t tag)
{
    return (unsigned)(tag >> ENTRY_KIND_SHIFT);
}

static inline uint64_t entry_address(uint64_t tag)
{
    return tag & ((UINT64_C(1) << ENTRY_KIND_SHIFT) - 1);
}

enum message_kind {
    MESSAGE_MAPPING,
    MESSAGE_THREAD,
    MESSAGE_PROCESS,
    MESSAGE_NAME,
    MESSAGE_EXEC, /* it failed if the thread resumes */
};

/* Sent up to the end of its text. */
struct message {
    enum message_kind kind;
    int32_t child;
    uint64_t cycles;
    uint64_t start, size, file_offset, inode;
    uint32_t major, minor;
    char text[PATH_MAX];
};

enum slot_state {
    SLOT_FREE,
    SLOT_CLAIMED,
    SLOT_OPEN,
};

/* One thread's end of the channel. */
struct slot {
    _Alignas(64) _Atomic uint64_t head; /* entries written */
    _Atomic uint64_t cycles;
    _Atomic uint64_t position;          /* of the last instruction begun */
    _Alignas(64) _Atomic uint64_t tail; /* entries read */
    _Atomic enum slot_state state;
    atomic_bool wants_room;
    sem_t room;
    pthread_mutex_t life; /* robust: the kernel releases it however the thread ends */
    int32_t pid, tid, parent_pid;
};

struct channel {
    uint32_t version;
    char program[PATH_MAX]; /* its real path */
    atomic_bool plugin_loaded;
    atomic_bool closed; /* nobody reads any more */
    _Atomic uint32_t slots_used;
    _Atomic uint32_t threads_turned_away;
    _Atomic uint64_t latest_cycles; /* of any system call */
    sem_t doorbell;                 /* there is something to read */
    pthread_mutex_t recorder_life;
    struct slot slots[CHANNEL_SLOTS];
    struct entry rings[CHANNEL_SLOTS][RING_ENTRIES];
};

/* It is mapped between QEMU's generated code and the plugin. Calls over 2 GiB are much slower. */
_Static_assert(sizeof(struct channel) < 3U << 29, "the channel must leave callbacks in reach");

/* Makes the mutex, and holds it for as long as this thread lives. */
void life_begin(pthread_mutex_t *life);
bool life_has_ended(pthread_mutex_t *life);
