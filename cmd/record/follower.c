#include "cmd/record/follower.h"

#include "decoder/base/hints.h"

static uint64_t end_of(struct open_instruction instruction)
{
    return instruction.address + instruction.position.length;
}

static uint64_t target_of(const struct follower *follower, struct open_instruction instruction)
{
    uint64_t target = end_of(instruction) + (uint64_t)instruction.position.displacement;

    return follower->encoder.options.mode == X86_MODE_64 ? target : (uint32_t)target;
}

/* Whether the instruction, by completing, can have brought the thread to `next`. */
static inline bool leads_to(const struct follower *follower, struct open_instruction instruction,
                            uint64_t next, bool next_is_handler)
{
    switch (instruction.position.transfer) {
    case TRANSFER_NONE:
        return next == end_of(instruction);
    case TRANSFER_CONDITIONAL:
        /* No short cut: which of the two holds is as hard to predict here as it was there. */
        return (next == end_of(instruction)) + (next == target_of(follower, instruction)) > 0;
    case TRANSFER_JUMP:
    case TRANSFER_CALL:
        return next == target_of(follower, instruction);
    case TRANSFER_RETURN: /* which can lead to itself, where a function ends by calling itself */
        return !next_is_handler;
    case TRANSFER_KERNEL:
        return false;
    default:
        return !next_is_handler && next != instruction.address;
    }
}

static inline void complete(struct follower *follower, struct open_instruction instruction,
                            uint64_t next)
{
    struct encoder *encoder = &follower->encoder;

    follower->instructions++;
    switch (instruction.position.transfer) {
    case TRANSFER_CONDITIONAL:
        encoder_conditional(encoder, next != end_of(instruction));
        break;
    case TRANSFER_CALL:
        /* A call to the next instruction only fetches its address, and processors know that. */
        if (instruction.position.displacement != 0)
            encoder_call(encoder, end_of(instruction));
        break;
    case TRANSFER_INDIRECT_CALL:
        encoder_call(encoder, end_of(instruction));
        encoder_indirect(encoder, next);
        break;
    case TRANSFER_INDIRECT_JUMP:
        encoder_indirect(encoder, next);
        break;
    case TRANSFER_RETURN:
        encoder_return(encoder, next);
        break;
    case TRANSFER_FAR:
        encoder_far_branch(encoder, next);
        break;
    default:
        break;
    }
}

/*
 * Accounts for the current block up to the instruction at `position`, and returns that one if its
 * outcome is still to be traced.
 */
static struct open_instruction close_block(struct follower *follower,
                                           struct block_position position)
{
    struct open_instruction last = {follower->block + position.offset, position};

    encoder_advance(&follower->encoder, position_cycles(position));
    if (!follower->encoder.enabled) {
        follower->untraced_instructions += position.ordinal;
        return (struct open_instruction){0};
    }
    if (position.transfer == TRANSFER_KERNEL) {
        follower->instructions += position.ordinal;
        encoder_disable(&follower->encoder);
        return (struct open_instruction){0};
    }
    follower->instructions += position.ordinal ? position.ordinal - 1 : 0;
    return last;
}

static void enter_handler(struct follower *follower, struct open_instruction interrupted)
{
    follower->interrupted[++follower->signal_depth % NESTED_SIGNAL_LIMIT] = interrupted;
}

/*
 * Unless the plugin can read its frame, a signal hides where the instruction before it led. So it
 * is traced as coming before that instruction, which is also the truth for a fault, and the outcome
 * is learnt when the handler returns.
 */
static void take_block(struct follower *follower, unsigned flags, uint64_t next,
                       struct block_position position)
{
    struct encoder *encoder = &follower->encoder;
    struct open_instruction last = close_block(follower, position);
    bool is_handler = flags & BLOCK_HANDLER;

    if (encoder->enabled) {
        if (leads_to(follower, last, next, is_handler)) {
            complete(follower, last, next);
        } else if (next != last.address) { /* QEMU begins again for each round of a REP */
            encoder_interrupt(encoder, last.address);
            enter_handler(follower, last);
        }
    } else {
        last = follower->resumed;
        follower->resumed = (struct open_instruction){0};
        if (last.position.ordinal && leads_to(follower, last, next, is_handler)) {
            encoder_enable(encoder, last.address);
            complete(follower, last, next);
        } else if (is_handler) {
            enter_handler(follower, last);
        }
    }

    follower->block = next;
    if (flags & BLOCK_UNTRACED) {
        follower->missed_program |=
            next >= follower->program->start && next < follower->program->end;
        if (encoder->enabled)
            encoder_interrupt(encoder, next);
    } else if (!encoder->enabled) {
        encoder_enable(encoder, next);
    } else if (encoder_wants_psb(encoder)) {
        encoder_synchronize(encoder, next);
    }
}

/* While tracing is enabled, the clock jumps at the start of a block, as if by an interrupt. */
static void resume(struct follower *follower, uint64_t cycles)
{
    struct encoder *encoder = &follower->encoder;
    bool enabled = encoder->enabled;

    if (follower->first_cycles == 0)
        follower->first_cycles = cycles;
    follower->resumptions++;
    if (enabled)
        encoder_interrupt(encoder, follower->block);
    if (cycles > encoder->now)
        encoder_advance(encoder, cycles - encoder->now);
    if (enabled)
        encoder_enable(encoder, follower->block);
}

static void leave_handler(struct follower *follower)
{
    struct open_instruction *interrupted =
        &follower->interrupted[follower->signal_depth-- % NESTED_SIGNAL_LIMIT];

    follower->resumed = *interrupted;
    *interrupted = (struct open_instruction){0};
}

NEVER_INLINE void take(struct follower *follower, struct entry entry)
{
    unsigned kind = entry_kind(entry.tag);
    struct block_position position = position_unpack(entry.value);

    if (kind < ENTRY_SYSCALL) {
        take_block(follower, kind, entry_address(entry.tag), position);
    } else if (kind == ENTRY_SYSCALL) {
        close_block(follower, position);
    } else {
        if (kind == ENTRY_RESUME_FROM_SIGNAL)
            leave_handler(follower);
        resume(follower, entry.value);
    }
}

/* Inlined for each kind of transfer, so that the kind is asked for only once. */
ALWAYS_INLINE bool take_block_ending_in(enum transfer transfer, struct follower *follower,
                                        struct entry entry)
{
    struct block_position position = position_unpack(entry.value);

    position.transfer = transfer;

    struct open_instruction last = {follower->block + position.offset, position};
    uint64_t next = entry.tag;

    if (!leads_to(follower, last, next, false))
        return false;
    encoder_advance(&follower->encoder, position_cycles(position));
    follower->instructions += position.ordinal - 1;
    follower->block = next;
    complete(follower, last, next);
    return true;
}

/* What take() does with nearly every entry, in few steps. With others it does nothing. */
static inline bool take_ordinary_block(struct follower *follower, struct entry entry)
{
    enum transfer transfer = position_unpack(entry.value).transfer;

    if (entry_kind(entry.tag) != ENTRY_BLOCK || !follower->encoder.enabled ||
        encoder_wants_psb(&follower->encoder))
        return false;
    if (__builtin_expect(transfer == TRANSFER_CONDITIONAL, true))
        return take_block_ending_in(TRANSFER_CONDITIONAL, follower, entry);
    switch (transfer) {
    case TRANSFER_NONE:
        return take_block_ending_in(TRANSFER_NONE, follower, entry);
    case TRANSFER_JUMP:
        return take_block_ending_in(TRANSFER_JUMP, follower, entry);
    case TRANSFER_CALL:
        return take_block_ending_in(TRANSFER_CALL, follower, entry);
    case TRANSFER_INDIRECT_JUMP:
        return take_block_ending_in(TRANSFER_INDIRECT_JUMP, follower, entry);
    case TRANSFER_INDIRECT_CALL:
        return take_block_ending_in(TRANSFER_INDIRECT_CALL, follower, entry);
    case TRANSFER_RETURN:
        return take_block_ending_in(TRANSFER_RETURN, follower, entry);
    default:
        return false;
    }
}

__attribute__((flatten)) size_t follower_take(struct follower *follower,
                                              const struct entry *entries, size_t count)
{
    size_t taken = 0;

    for (; taken < count; taken++) {
        if (take_ordinary_block(follower, entries[taken]))
            continue;
        if (entry_kind(entries[taken].tag) == ENTRY_MESSAGE)
            break;
        take(follower, entries[taken]);
    }
    return taken;
}

void follower_finish(struct follower *follower, struct block_position position)
{
    struct open_instruction last = close_block(follower, position);

    if (follower->encoder.enabled)
        encoder_interrupt(&follower->encoder, last.address);
}
