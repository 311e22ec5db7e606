#include "synth/diff/run.h"

#include "decoder/image/source.h"

#include <string.h>

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return hash_pair(hash_pair(hash, 1) ^ value, 2);
}

static uint64_t mix_string(uint64_t hash, const char *string)
{
    return mix(hash, hash_bytes(string, strlen(string)));
}

const struct run_place *run_add_place(struct traced_run *run, const struct run_place *place)
{
    uint64_t function = mix_string(mix_string(place->outside, place->library), place->signature);
    uint64_t identity = mix(mix(function, place->twin), place->offset);
    struct run_place *known = table_get(&run->place_by_identity, identity, 0);

    if (!known) {
        known = arena_copy(&run->storage, place, sizeof(*place));
        known->identity = identity;
        known->index = (uint32_t)run->place_by_identity.count;
        table_put(&run->place_by_identity, identity, 0, known);
    }
    return known;
}

uint32_t run_move_token(struct traced_run *run, enum move_kind kind, const struct run_place *from,
                        const struct run_place *to)
{
    uint64_t identity = mix(mix(kind, from->identity), to->identity);
    uint32_t *token = table_get(&run->move_by_identity, identity, 0);

    if (!token) {
        token = ARENA_NEW(&run->storage, uint32_t);
        *token = TOKEN_FIRST_MOVE + (uint32_t)run->moves.count;
        VECTOR_PUSH(run->moves, (struct run_move){identity, from, to, kind});
        table_put(&run->move_by_identity, identity, 0, token);
    }
    return *token;
}

struct run_count *run_find_count(const struct traced_run *run, const char *library,
                                 const char *name)
{
    return table_get(&run->count_by_name, mix_string(0, library), mix_string(0, name));
}

struct run_count *run_count_of(struct traced_run *run, const char *library, const char *name)
{
    struct run_count *count = run_find_count(run, library, name);

    if (!count) {
        count = ARENA_NEW(&run->storage, struct run_count);
        count->library = arena_copy_string(&run->storage, library);
        count->name = arena_copy_string(&run->storage, name);
        VECTOR_PUSH(run->counts, count);
        table_put(&run->count_by_name, mix_string(0, library), mix_string(0, name), count);
    }
    return count;
}

struct run_thread *run_add_thread(struct traced_run *run, const char *name)
{
    struct run_thread *thread = ARENA_NEW(&run->storage, struct run_thread);

    thread->name = arena_copy_string(&run->storage, name);
    VECTOR_PUSH(run->threads, thread);
    return thread;
}

uint64_t run_steps(const struct traced_run *run)
{
    uint64_t steps = 0;

    for (size_t index = 0; index < run->threads.count; index++)
        steps += run->threads.items[index]->steps;
    return steps;
}

void traced_run_free(struct traced_run *run)
{
    VECTOR_EACH (thread, run->threads)
        track_free(&(*thread)->track);
    spool_free(&run->spool);
    VECTOR_FREE(run->threads);
    VECTOR_FREE(run->moves);
    VECTOR_FREE(run->counts);
    table_free(&run->place_by_identity);
    table_free(&run->move_by_identity);
    table_free(&run->count_by_name);
    arena_free(&run->storage);
}

struct place_line run_place_line(const struct run_place *place)
{
    struct place_line found = {.path = place->source, .line = place->line};

    if (place->mapping) {
        struct source_line line = mapping_source_line(place->mapping, place->address);

        found.path = line.path;
        found.line = line.state == LINE_FOUND ? line.line : 0;
    }
    if (!found.line)
        return (struct place_line){0};
    found.file = basename(found.path);
    return found;
}

const char *gap_cause_name(enum gap_cause cause)
{
    static const char *const names[GAP_CAUSES] = {
        "none", "overflow", "lost", "no-code", "wrong-build", "damage", "snapshot", "cut-short",
    };

    return names[cause];
}

const char *move_kind_name(enum move_kind kind)
{
    static const char *const names[MOVE_KINDS] = {
        "call", "return", "jump", "branch", "syscall", "enter",
    };

    return names[kind];
}
