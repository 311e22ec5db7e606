#include "synth/stacks/suspended.h"

/* Coroutines that stop in the same code are told apart by at most this many of their frames. */
enum {
    INDEXED_FRAME_LIMIT = 64,
    /* One for its setjmp, and two for its return address: with its hash, and with any. */
    POINTS_PER_FRAME = 3,
    ANY_RETURN_HASH = 0,
};

void suspended_init(struct suspended_stacks *all)
{
    *all = (struct suspended_stacks){0};
    TAILQ_INIT(&all->by_age);
}

void suspended_free(struct suspended_stacks *all)
{
    for (struct suspended_stack *stack = TAILQ_FIRST(&all->by_age), *next; stack; stack = next) {
        next = TAILQ_NEXT(stack, by_age);
        free(stack);
    }
    table_free(&all->points);
}

static size_t indexed_frames(size_t count)
{
    return count < INDEXED_FRAME_LIMIT ? count : INDEXED_FRAME_LIMIT;
}

struct suspended_stack *suspended_new(size_t count, enum stack_origin origin)
{
    struct suspended_stack *stack =
        reallocate(NULL, 1,
                   sizeof(*stack) + count * sizeof(struct frame) +
                       POINTS_PER_FRAME * indexed_frames(count) * sizeof(struct resume_point));

    *stack = (struct suspended_stack){
        .points = (void *)(stack->frames + count), .count = count, .origin = origin};
    return stack;
}

/* A user stack belongs to its process, and a kernel stack to its thread. */
static uint64_t owner_of(const struct call_stack *thread, uint64_t address, uint64_t return_hash)
{
    return return_hash << 32 | (address >> 63 ? thread->index : (uint32_t)thread->context->pid);
}

static void add_point(struct suspended_stacks *all, struct suspended_stack *stack,
                      const struct call_stack *thread, uint64_t address, uint64_t return_hash,
                      size_t kept)
{
    struct resume_point *point = &stack->points[stack->point_count++];
    uint64_t owner = owner_of(thread, address, return_hash);
    struct resume_point *first = table_get(&all->points, owner, address);

    *point = (struct resume_point){
        first ? first : point, first ? first->previous : point, owner, address, stack, kept};
    point->next->previous = point->previous->next = point;
    table_put(&all->points, owner, address, point);
}

void hash_return_addresses(struct frame *frames, size_t count)
{
    uint64_t return_hash = EMPTY_RETURN_HASH;

    for (size_t index = count; index-- > count - indexed_frames(count);) {
        frames[index].return_hash = return_hash;
        if (frames[index].kind != FRAME_TAIL_CALL)
            return_hash = hash_pair(return_hash, frames[index].return_address);
    }
}

void suspended_add(struct suspended_stacks *all, struct suspended_stack *stack,
                   const struct call_stack *thread)
{
    for (struct suspended_stack *oldest = TAILQ_FIRST(&all->by_age), *next;
         oldest && all->frame_count + stack->count > SUSPENDED_FRAME_LIMIT; oldest = next) {
        next = TAILQ_NEXT(oldest, by_age);
        suspended_remove(all, oldest);
        free(oldest);
    }
    hash_return_addresses(stack->frames, stack->count);
    for (size_t index = stack->count; index-- > stack->count - indexed_frames(stack->count);) {
        const struct frame *frame = &stack->frames[index];

        if (frame->setjmp_return)
            add_point(all, stack, thread, frame->setjmp_return, ANY_RETURN_HASH, index + 1);
        if (frame->return_address && frame->kind != FRAME_TAIL_CALL && index > 0) {
            add_point(all, stack, thread, frame->return_address, ANY_RETURN_HASH, index);
            add_point(all, stack, thread, frame->return_address, frame->return_hash, index);
        }
    }
    TAILQ_INSERT_TAIL(&all->by_age, stack, by_age);
    all->frame_count += stack->count;
}

const struct resume_point *suspended_find(const struct suspended_stacks *all,
                                          const struct call_stack *thread, uint64_t address,
                                          uint64_t return_hash)
{
    const struct resume_point *point =
        table_get(&all->points, owner_of(thread, address, return_hash), address);

    if (!point)
        return table_get(&all->points, owner_of(thread, address, ANY_RETURN_HASH), address);
    /* A scheduler seldom goes straight back to the coroutine that called it. */
    if (thread->origin == ORIGIN_SCHEDULER &&
        point->stack == TAILQ_LAST(&all->by_age, suspended_queue))
        return point->next;
    return point;
}

void suspended_remove(struct suspended_stacks *all, struct suspended_stack *stack)
{
    for (struct resume_point *point = stack->points; point < stack->points + stack->point_count;
         point++) {
        struct table_entry *ring = table_slot(&all->points, point->owner, point->address);

        point->next->previous = point->previous;
        point->previous->next = point->next;
        if (point->next == point)
            table_remove(&all->points, point->owner, point->address);
        else if (ring->value == point)
            ring->value = point->next;
    }
    TAILQ_REMOVE(&all->by_age, stack, by_age);
    all->frame_count -= stack->count;
}
