#include "output/diff/flow_codec.h"

#include "output/diff/baseline.h"
#include "synth/stacks/call_stack.h"

/* A reference is NEW_ITEM and the item itself, or counts from 1 in order of appearance. */
enum {
    NEW_ITEM = 0,
    CODE_PUSH = 0,
    CODE_POP = 1,
    CODE_MOVE = 2, /* plus a reference */
};

struct encoder {
    struct armor_writer *writer;
    struct table string_references;
    uint32_t *place_references, *move_references;
    uint32_t places, moves;
    size_t string_bytes;
    struct arena storage;
};

static void put_string(struct encoder *encoder, const char *string)
{
    size_t size = strlen(string);
    uint64_t *reference = table_get_text(&encoder->string_references, 0, string);

    armor_put_number(encoder->writer, reference ? *reference : NEW_ITEM);
    if (reference)
        return;
    reference = ARENA_NEW(&encoder->storage, uint64_t);
    table_put_text(&encoder->string_references, 0, string, reference);
    *reference = encoder->string_references.count;
    encoder->string_bytes += size + sizeof(char *);
    armor_put_number(encoder->writer, size);
    armor_put_bytes(encoder->writer, string, size);
}

static void put_place(struct encoder *encoder, const struct run_place *place)
{
    uint32_t *reference = &encoder->place_references[place->index];

    armor_put_number(encoder->writer, *reference);
    if (*reference != NEW_ITEM)
        return;
    *reference = ++encoder->places;

    struct place_line line = run_place_line(place);

    put_string(encoder, place->library);
    put_string(encoder, place->signature);
    put_string(encoder, place->name);
    put_string(encoder, line.file ? line.file : "");
    armor_put_number(encoder->writer, line.line);
    armor_put_number(encoder->writer, place->outside);
    armor_put_number(encoder->writer, place->twin);
    armor_put_number(encoder->writer, place->offset);
}

static void put_move(struct encoder *encoder, const struct traced_run *run, uint32_t token)
{
    uint32_t *reference = &encoder->move_references[token - TOKEN_FIRST_MOVE];
    const struct run_move *move = run_move_of(run, token);

    armor_put_number(encoder->writer, CODE_MOVE + *reference);
    if (*reference != NEW_ITEM)
        return;
    *reference = ++encoder->moves;
    armor_put_number(encoder->writer, move->kind);
    put_place(encoder, move->from);
    put_place(encoder, move->to);
}

bool flow_encode(struct traced_run *run, struct armor_writer *writer)
{
    struct encoder encoder = {
        .writer = writer,
        .place_references = allocate(run->place_by_identity.count + 1, sizeof(uint32_t)),
        .move_references = allocate(run->moves.count + 1, sizeof(uint32_t)),
    };

    VECTOR_EACH (thread, run->threads) {
        struct track_reader reader = track_read(&run->spool, &(*thread)->track);
        uint32_t token;

        for (uint64_t steps = 0; steps < (*thread)->steps && track_next(&reader, &token);) {
            steps += token >= TOKEN_FIRST_MOVE;
            if (token >= TOKEN_FIRST_MOVE)
                put_move(&encoder, run, token);
            else
                armor_put_number(writer, token == TOKEN_PUSH ? CODE_PUSH : CODE_POP);
        }
        track_reader_free(&reader);
    }
    table_free(&encoder.string_references);
    free(encoder.place_references);
    free(encoder.move_references);
    arena_free(&encoder.storage);
    return encoder.places <= BASELINE_ITEM_LIMIT && encoder.moves <= BASELINE_ITEM_LIMIT &&
           encoder.string_bytes <= BASELINE_NAMES_LIMIT;
}

struct decoder {
    struct traced_run *run;
    struct armor_reader *reader;
    VECTOR(const char *) strings;
    VECTOR(const struct run_place *) places;
    VECTOR(uint32_t) tokens;
    size_t string_bytes;
    const char *passed_limit;
};

/* A limit ends the reading as damage does. */
static void check_limit(struct decoder *decoder, bool passed, const char *message)
{
    if (passed && !decoder->reader->damaged) {
        decoder->passed_limit = message;
        decoder->reader->damaged = true;
    }
}

/* Damage makes every later number zero, so that callers need to check only now and then. */
static uint64_t take_at_most(struct decoder *decoder, uint64_t most)
{
    uint64_t number = armor_number(decoder->reader);

    decoder->reader->damaged |= number > most;
    return decoder->reader->damaged ? 0 : number;
}

static const char *take_string(struct decoder *decoder)
{
    uint64_t reference = take_at_most(decoder, decoder->strings.count);

    if (reference != NEW_ITEM)
        return decoder->strings.items[reference - 1];

    size_t size = take_at_most(decoder, SIZE_MAX / 2);

    decoder->string_bytes += size + sizeof(char *);
    check_limit(decoder, decoder->string_bytes > BASELINE_NAMES_LIMIT,
                "the names in the flow are too long: the limit is 64 MiB in all");
    if (decoder->reader->damaged)
        return "";

    char *string = arena_allocate(&decoder->run->storage, size + 1);

    for (size_t index = 0; index < size; index++)
        string[index] = (char)armor_byte(decoder->reader);
    VECTOR_PUSH(decoder->strings, string);
    return string;
}

static const struct run_place *take_place(struct decoder *decoder)
{
    uint64_t reference = take_at_most(decoder, decoder->places.count);
    struct run_place place = {0};

    if (reference != NEW_ITEM)
        return decoder->places.items[reference - 1];
    check_limit(decoder, decoder->places.count == BASELINE_ITEM_LIMIT,
                "too many places: the limit is 524,288");
    place.library = take_string(decoder);
    place.signature = take_string(decoder);
    place.name = take_string(decoder);
    place.source = take_string(decoder);
    place.line = (uint32_t)take_at_most(decoder, UINT32_MAX);
    place.outside = take_at_most(decoder, 1);
    place.twin = take_at_most(decoder, UINT64_MAX);
    place.offset = take_at_most(decoder, UINT64_MAX);

    const struct run_place *added = run_add_place(decoder->run, &place);

    VECTOR_PUSH(decoder->places, added);
    return added;
}

static uint32_t take_move(struct decoder *decoder, uint64_t reference)
{
    if (reference != NEW_ITEM)
        return decoder->tokens.items[reference - 1];
    check_limit(decoder, decoder->tokens.count == BASELINE_ITEM_LIMIT,
                "too many distinct steps: the limit is 524,288");

    enum move_kind kind = (enum move_kind)take_at_most(decoder, MOVE_KINDS - 1);
    const struct run_place *from = take_place(decoder), *to = take_place(decoder);
    uint32_t token = run_move_token(decoder->run, kind, from, to);

    VECTOR_PUSH(decoder->tokens, token);
    return token;
}

static void take_thread(struct decoder *decoder, struct run_thread *thread)
{
    struct armor_reader *reader = decoder->reader;
    struct spool *spool = &decoder->run->spool;
    uint64_t steps = thread->steps;
    uint32_t depth = 0;

    for (thread->steps = 0; thread->steps < steps && !reader->damaged && !spool->failed;) {
        uint64_t code = take_at_most(decoder, CODE_MOVE + decoder->tokens.count);

        if (code >= CODE_MOVE) {
            uint32_t token = take_move(decoder, code - CODE_MOVE);

            run_put_move(decoder->run, thread, token, run_move_of(decoder->run, token)->identity);
        } else {
            depth = code == CODE_PUSH ? depth + 1 : depth - 1;
            reader->damaged |= depth > 2 * CALL_STACK_DEPTH_LIMIT;
            track_put(spool, &thread->track, code == CODE_PUSH ? TOKEN_PUSH : TOKEN_POP);
        }
    }
}

const char *flow_decode(struct traced_run *run, struct armor_reader *reader)
{
    struct decoder decoder = {.run = run, .reader = reader};

    VECTOR_EACH (thread, run->threads)
        take_thread(&decoder, *thread);
    VECTOR_FREE(decoder.strings);
    VECTOR_FREE(decoder.places);
    VECTOR_FREE(decoder.tokens);
    return decoder.passed_limit;
}
