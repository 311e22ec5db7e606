#include "output/diff/flow_codec.h"

#include "output/diff/baseline.h"
#include "synth/stacks/call_stack.h"

/* A reference is NEW_ITEM and the item itself, or counts from 1 in order of appearance. */
enum {
    NEW_ITEM = 0,
    CODE_PUSH = 0,
    CODE_POP = 1,
    CODE_EDGE = 2, /* plus a reference */
};

struct encoder {
    struct base64_writer *writer;
    struct table string_references;
    uint32_t *location_references, *edge_references;
    uint32_t locations, edges;
    size_t string_bytes;
    struct arena storage;
};

static void put_string(struct encoder *encoder, const char *string)
{
    size_t size = strlen(string);
    uint64_t *reference = table_get_text(&encoder->string_references, 0, string);

    base64_put_number(encoder->writer, reference ? *reference : NEW_ITEM);
    if (reference)
        return;
    reference = ARENA_NEW(&encoder->storage, uint64_t);
    table_put_text(&encoder->string_references, 0, string, reference);
    *reference = encoder->string_references.count;
    encoder->string_bytes += size + sizeof(char *);
    base64_put_number(encoder->writer, size);
    base64_put_bytes(encoder->writer, string, size);
}

static void put_location(struct encoder *encoder, const struct run_location *location)
{
    uint32_t *reference = &encoder->location_references[location->index];

    base64_put_number(encoder->writer, *reference);
    if (*reference != NEW_ITEM)
        return;
    *reference = ++encoder->locations;

    struct location_line line = run_location_line(location);

    put_string(encoder, location->library);
    put_string(encoder, location->signature);
    put_string(encoder, location->name);
    put_string(encoder, line.file ? line.file : "");
    base64_put_number(encoder->writer, line.line);
    base64_put_number(encoder->writer, location->outside);
    base64_put_number(encoder->writer, location->discriminator);
    base64_put_number(encoder->writer, location->offset);
}

static void put_edge(struct encoder *encoder, const struct traced_run *run, uint32_t token)
{
    uint32_t *reference = &encoder->edge_references[token - TOKEN_FIRST_EDGE];
    const struct run_edge *edge = run_edge_of(run, token);

    base64_put_number(encoder->writer, CODE_EDGE + *reference);
    if (*reference != NEW_ITEM)
        return;
    *reference = ++encoder->edges;
    base64_put_number(encoder->writer, edge->kind);
    put_location(encoder, edge->from);
    put_location(encoder, edge->to);
}

bool flow_encode(struct traced_run *run, struct base64_writer *writer)
{
    struct encoder encoder = {
        .writer = writer,
        .location_references = allocate(run->location_by_identity.count + 1, sizeof(uint32_t)),
        .edge_references = allocate(run->edges.count + 1, sizeof(uint32_t)),
    };

    VECTOR_EACH (thread, run->threads) {
        struct spill_reader reader = spill_read(&run->spill, &(*thread)->stream);
        uint32_t token;

        for (uint64_t steps = 0; steps < (*thread)->steps && spill_next(&reader, &token);) {
            steps += token >= TOKEN_FIRST_EDGE;
            if (token >= TOKEN_FIRST_EDGE)
                put_edge(&encoder, run, token);
            else
                base64_put_number(writer, token == TOKEN_PUSH ? CODE_PUSH : CODE_POP);
        }
        spill_reader_free(&reader);
    }
    table_free(&encoder.string_references);
    free(encoder.location_references);
    free(encoder.edge_references);
    arena_free(&encoder.storage);
    return encoder.locations <= BASELINE_ITEM_LIMIT && encoder.edges <= BASELINE_ITEM_LIMIT &&
           encoder.string_bytes <= BASELINE_NAMES_LIMIT;
}

struct decoder {
    struct traced_run *run;
    struct base64_reader *reader;
    VECTOR(const char *) strings;
    VECTOR(const struct run_location *) locations;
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
    uint64_t number = base64_number(decoder->reader);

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
        string[index] = (char)base64_byte(decoder->reader);
    VECTOR_PUSH(decoder->strings, string);
    return string;
}

static const struct run_location *take_location(struct decoder *decoder)
{
    uint64_t reference = take_at_most(decoder, decoder->locations.count);
    struct run_location location = {0};

    if (reference != NEW_ITEM)
        return decoder->locations.items[reference - 1];
    check_limit(decoder, decoder->locations.count == BASELINE_ITEM_LIMIT,
                "too many places: the limit is 524,288");
    location.library = take_string(decoder);
    location.signature = take_string(decoder);
    location.name = take_string(decoder);
    location.source = take_string(decoder);
    location.line = (uint32_t)take_at_most(decoder, UINT32_MAX);
    location.outside = take_at_most(decoder, 1);
    location.discriminator = take_at_most(decoder, UINT64_MAX);
    location.offset = take_at_most(decoder, UINT64_MAX);

    const struct run_location *added = run_add_location(decoder->run, &location);

    VECTOR_PUSH(decoder->locations, added);
    return added;
}

static uint32_t take_edge(struct decoder *decoder, uint64_t reference)
{
    if (reference != NEW_ITEM)
        return decoder->tokens.items[reference - 1];
    check_limit(decoder, decoder->tokens.count == BASELINE_ITEM_LIMIT,
                "too many distinct steps: the limit is 524,288");

    enum edge_kind kind = (enum edge_kind)take_at_most(decoder, EDGE_KINDS - 1);
    const struct run_location *from = take_location(decoder), *to = take_location(decoder);
    uint32_t token = run_edge_token(decoder->run, kind, from, to);

    VECTOR_PUSH(decoder->tokens, token);
    return token;
}

static void take_thread(struct decoder *decoder, struct run_thread *thread)
{
    struct base64_reader *reader = decoder->reader;
    struct spill_file *spill = &decoder->run->spill;
    uint64_t steps = thread->steps;
    uint32_t depth = 0;

    for (thread->steps = 0; thread->steps < steps && !reader->damaged && !spill->failed;) {
        uint64_t code = take_at_most(decoder, CODE_EDGE + decoder->tokens.count);

        if (code >= CODE_EDGE) {
            uint32_t token = take_edge(decoder, code - CODE_EDGE);

            run_put_edge(decoder->run, thread, token, run_edge_of(decoder->run, token)->identity);
        } else {
            depth = code == CODE_PUSH ? depth + 1 : depth - 1;
            reader->damaged |= depth > 2 * CALL_STACK_DEPTH_LIMIT;
            spill_put(spill, &thread->stream, code == CODE_PUSH ? TOKEN_PUSH : TOKEN_POP);
        }
    }
}

const char *flow_decode(struct traced_run *run, struct base64_reader *reader)
{
    struct decoder decoder = {.run = run, .reader = reader};

    VECTOR_EACH (thread, run->threads)
        take_thread(&decoder, *thread);
    VECTOR_FREE(decoder.strings);
    VECTOR_FREE(decoder.locations);
    VECTOR_FREE(decoder.tokens);
    return decoder.passed_limit;
}
