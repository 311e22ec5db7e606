/* The flow decoder on an array of bytes: its runs, its state and its guesses. */
#include "decoder/flow/flow.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define BASE 0x401000

/* A loop that calls a function, directly and through a register. */
static const uint8_t code[] = {
    0x90,                         /* 00 top: nop */
    0xe8, 0x07, 0x00, 0x00, 0x00, /* 01      call f */
    0xff, 0xd0,                   /* 06      call *%rax */
    0x75, 0xf6,                   /* 08      jne top */
    0xeb, 0xfe, 0xcc,             /* 0a      jmp . */
    0x90, 0x74, 0x01, 0x90,       /* 0d f:   nop; je 1f; nop */
    0xc3,                         /* 11 1:   ret */
    0x90, 0xff, 0xe1,             /* 12 g:   nop; jmp *%rcx */
    0x90, 0xff, 0xe1,             /* 15      nop; jmp *%rcx */
    0xc3,                         /* 18 h:   ret */
};

static bool find_code(const struct code_source *source, uint64_t ip, bool guest,
                      struct code_span *span)
{
    (void)source;
    *span = (struct code_span){BASE, BASE + sizeof(code), code, 0, NULL, true};
    return !guest && ip - BASE < sizeof(code);
}

static size_t read_code(const struct code_span *span, uint64_t ip, uint8_t *buffer, size_t size)
{
    size = size < span->end - ip ? size : span->end - ip;
    memcpy(buffer, code + (ip - BASE), size);
    return size;
}

struct bench {
    VECTOR(uint8_t) bytes;
    VECTOR(size_t) psbs;
    uint64_t tsc;
    struct trace_piece piece;
    struct flow_settings settings;
    struct code_source source;
    struct block_finder finder;
    struct flow_job job;
};

typedef VECTOR(struct step) step_list;

static void put(struct bench *bench, struct packet packet)
{
    enum packet_context context = CONTEXT_NO_BLOCK;

    VECTOR_RESERVE(bench->bytes, PACKET_MAX_LENGTH);
    bench->bytes.count += packet_write(bench->bytes.items + bench->bytes.count, &context, &packet);
    bench->piece.data = (struct bytes){bench->bytes.items, bench->bytes.count};
}

static void put_tnt(struct bench *bench, uint64_t outcomes, uint16_t count)
{
    put(bench, (struct packet){.kind = PACKET_TNT, .payload = outcomes, .detail = count});
}

static void put_psb(struct bench *bench)
{
    VECTOR_PUSH(bench->psbs, bench->bytes.count);
    put(bench, (struct packet){.kind = PACKET_PSB});
    put(bench, (struct packet){.kind = PACKET_TSC, .payload = bench->tsc += 100000});
    put(bench, (struct packet){.kind = PACKET_TMA});
    put(bench, (struct packet){.kind = PACKET_CBR, .payload = 30});
    put(bench, packet_with_ip(PACKET_FUP, BASE, IP_SIGN_EXTEND_48));
    put(bench, (struct packet){.kind = PACKET_PSBEND});
}

/* Rounds of the loop, with a PSB every 40 and an MTC every 4. */
static void put_rounds(struct bench *bench, unsigned rounds)
{
    for (unsigned round = 0; round < rounds; round++) {
        if (round % 40 == 0)
            put_psb(bench);
        put(bench, (struct packet){.kind = PACKET_CYC, .payload = 20 + round * 7 % 50});
        if (round % 4 == 3)
            put(bench, (struct packet){.kind = PACKET_MTC, .payload = round % 40 / 4 + 1});
        put_tnt(bench, round % 3 ? 1 : 3, 2);
        put(bench, packet_with_ip(PACKET_TIP, BASE + 0x0d, IP_UPDATE_16));
        put_tnt(bench, round % 5 ? 3 : 7, 3);
    }
}

static int set_up(void **state)
{
    struct bench *bench = *state = NEW(struct bench);

    bench->piece = (struct trace_piece){.reference = 1 << 30, .number = 1};
    bench->settings = (struct flow_settings){.clock = {100, 1, 0, 20},
                                             .branches = true,
                                             .return_compression = true,
                                             .wanted = UINT16_MAX,
                                             .cycles = CYCLES_EXACT,
                                             .kernel_start = UINT64_C(1) << 63,
                                             .max_loops = DEFAULT_MAX_LOOPS};
    bench->source = (struct code_source){.find = find_code, .read = read_code, .lineage = {1, 2}};
    bench->finder.cache = block_cache_new(true);
    bench->job = (struct flow_job){.settings = &bench->settings,
                                   .code = &bench->source,
                                   .finder = &bench->finder,
                                   .trace = {&bench->piece, 0, 1}};
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;

    block_cache_free(bench->finder.cache);
    VECTOR_FREE(bench->bytes);
    VECTOR_FREE(bench->psbs);
    free(bench);
    return 0;
}

/* Runs of `limit` steps until one stops for another reason. An error's fault goes into `to`. */
static enum flow_stop decode(struct bench *bench, struct flow_state *state, size_t limit,
                             step_list *list)
{
    struct flow_output output = {.steps = allocate(limit, sizeof(struct step)),
                                 .moments = allocate(limit, sizeof(struct moment)),
                                 .step_limit = limit,
                                 .moment_limit = limit};
    enum flow_stop stop;

    do {
        stop = flow_run(&bench->job, state, &output);
        assert_true(output.step_count <= limit);
        for (size_t index = 0; index < output.step_count; index++) {
            struct step step = output.steps[index];

            step.to = step.kinds & STEP_ERROR ? step.detail->fault : step.to;
            step.detail = NULL;
            VECTOR_PUSH(*list, step);
        }
    } while (stop == FLOW_FULL);
    VECTOR_FREE(output.marks);
    free(output.steps);
    free(output.moments);
    arena_free(&output.details);
    return stop;
}

static step_list decode_all(struct bench *bench, size_t limit)
{
    struct flow_state state;
    step_list list = {0};

    flow_state_init(&state);
    assert_int_equal(decode(bench, &state, limit, &list), FLOW_END);
    flow_state_free(&state);
    return list;
}

static void assert_same_steps(step_list expected, step_list actual)
{
    assert_int_equal(actual.count, expected.count);
    for (size_t index = 0; index < expected.count; index++)
        assert_memory_equal(&actual.items[index], &expected.items[index],
                            offsetof(struct step, flags) + sizeof(uint16_t));
    free(actual.items);
}

static void one_round_gives_its_branches(void **state)
{
    /* from, to, instructions */
    static const uint64_t expected[][3] = {{0x01, 0x0d, 2}, {0x0e, 0x11, 2}, {0x11, 0x06, 1},
                                           {0x06, 0x0d, 1}, {0x0e, 0x11, 2}, {0x11, 0x08, 1},
                                           {0x08, 0x00, 1}};

    put_rounds(*state, 1);

    step_list steps = decode_all(*state, 100);

    assert_int_equal(steps.count, 1 + COUNT_OF(expected));
    assert_true(steps.items[0].kinds & STEP_PSB);
    for (size_t index = 0; index < COUNT_OF(expected); index++) {
        assert_int_equal(steps.items[index + 1].from, BASE + expected[index][0]);
        assert_int_equal(steps.items[index + 1].to, BASE + expected[index][1]);
        assert_int_equal(steps.items[index + 1].instructions, expected[index][2]);
    }
    free(steps.items);
}

static void ignore_packet(void *self, uint64_t position, const uint8_t *bytes,
                          const struct packet *packet)
{
    (void)self, (void)position, (void)bytes, (void)packet;
}

/* An observer keeps the decoder out of its fast loop. */
static void neither_run_length_nor_the_fast_loop_shows(void **state)
{
    const struct flow_observer observer = {.packet = ignore_packet};
    const uint16_t wanted[] = {UINT16_MAX, BRANCH_CALL, 0};
    struct bench *bench = *state;

    put_rounds(bench, 400);
    for (unsigned mix = 0; mix < 9; mix++) {
        bench->settings.wanted = wanted[mix % 3];
        bench->settings.sampling = (enum flow_sampling)(mix / 3);
        bench->settings.period = 64;
        bench->job.observer = &observer;

        step_list slow = decode_all(bench, 1000);

        assert_true(slow.count >= 10);
        bench->job.observer = NULL;
        for (size_t limit = 1; limit < 5000; limit *= 7)
            assert_same_steps(slow, decode_all(bench, limit));
        block_cache_clear(bench->finder.cache);
        free(slow.items);
    }
}

static void a_sample_has_its_bytes_though_blocks_do_not_keep_them(void **state)
{
    struct bench *bench = *state;
    size_t inside_blocks = 0;

    block_cache_free(bench->finder.cache);
    bench->finder.cache = block_cache_new(false);
    bench->settings.sampling = SAMPLING_INSTRUCTIONS;
    bench->settings.period = 7;
    put_rounds(bench, 100);

    step_list steps = decode_all(bench, 100);

    VECTOR_EACH (step, steps) {
        if (!(step->kinds & STEP_INSTRUCTION))
            continue;
        assert_memory_equal(step->instruction->bytes, code + (step->from - BASE),
                            step->instruction->length);
        inside_blocks += code[step->from - BASE] == 0x90;
    }
    assert_true(inside_blocks >= 10);
    free(steps.items);
}

static void a_guess_becomes_the_truth_once_the_clock_settles(void **state)
{
    struct bench *bench = *state;
    struct flow_state truth;
    struct flow_state guess;
    step_list passed = {0};
    step_list rest = {0};
    step_list guessed = {0};

    put_rounds(bench, 400);
    flow_state_init(&truth);
    flow_state_init(&guess);
    flow_state_guess(&guess, &bench->job.trace, 0, bench->psbs.items[5]);
    bench->job.pause_offset = bench->psbs.items[5] + 120;
    assert_int_equal(decode(bench, &guess, 50, &passed), FLOW_PAUSED);
    assert_false(flow_join(&truth, &guess, &guess, &(struct flow_output){0}, &bench->settings));
    assert_int_equal(decode(bench, &truth, 50, &passed), FLOW_PAUSED);
    assert_true(flow_join(&truth, &guess, &guess, &(struct flow_output){0}, &bench->settings));

    bench->job.pause_offset = 0;
    decode(bench, &truth, 50, &rest);
    decode(bench, &guess, 50, &guessed);
    assert_true(rest.count > 1000);
    assert_same_steps(rest, guessed);
    free(passed.items);
    free(rest.items);
    flow_state_free(&truth);
    flow_state_free(&guess);
}

/* Decodes from `join` to `end` both ways. False if the guess is refused; else they must agree. */
static bool guess_of_pause_holds(struct bench *bench, size_t join, size_t end, bool paused)
{
    struct flow_state truth, entry, exit;
    step_list passed = {0}, expected = {0}, guessed = {0};

    flow_state_init(&truth);
    flow_state_init(&entry);
    flow_state_init(&exit);
    bench->job.pause_offset = join;
    decode(bench, &truth, 50, &passed);
    flow_state_copy(&entry, &truth);
    truth.facts.window.continuous = !paused;
    entry.facts.window.continuous = paused;
    flow_prepare_join(&entry, &bench->settings);
    flow_state_copy(&exit, &entry);
    bench->job.pause_offset = end;
    decode(bench, &exit, 50, &guessed);

    bool holds = flow_join(&truth, &entry, &exit, &(struct flow_output){0}, &bench->settings);

    bench->job.pause_offset = 0;
    decode(bench, &truth, 50, &expected);
    decode(bench, &exit, 50, &guessed);
    if (holds)
        assert_same_steps(expected, guessed);
    else
        free(guessed.items);
    free(passed.items);
    free(expected.items);
    flow_state_free(&truth);
    flow_state_free(&entry);
    flow_state_free(&exit);
    return holds;
}

static void a_wrong_guess_of_a_pause_matters_only_at_the_end_of_a_window(void **state)
{
    struct bench *bench = *state;
    unsigned held = 0, tried = 0;

    put_rounds(bench, 80);
    bench->settings.sampling = SAMPLING_TICKS;
    bench->settings.period = 256;
    for (size_t join = 60; join < 400; join += 3)
        for (size_t length = 8; length <= 64; length *= 2, tried++)
            held += guess_of_pause_holds(bench, join, join + length, tried / 4 % 2);
    assert_in_range(held, tried / 10, tried - tried / 10);
}

static struct code_extent whole_span(const struct code_source *source, const struct code_span *span,
                                     uint64_t ip)
{
    (void)source, (void)ip;
    return (struct code_extent){span->start, span->end - span->start};
}

static void a_trace_cut_anywhere_counts_the_same_in_runs_of_any_length(void **state)
{
    struct bench *bench = *state;

    put_rounds(bench, 42);
    bench->source.function_at = whole_span;
    bench->settings.wanted = BRANCH_OUTWARD;
    for (size_t size = bench->psbs.items[1]; size <= bench->bytes.count; size++) {
        bench->piece.data.size = size;

        step_list whole = decode_all(bench, 1000);

        assert_same_steps(whole, decode_all(bench, 1));
        free(whole.items);
    }
}

static struct code_extent g_or_its_neighbours(const struct code_source *source,
                                              const struct code_span *span, uint64_t ip)
{
    (void)source, (void)span;
    return ip < BASE + 0x12   ? (struct code_extent){BASE, 0x12}
           : ip < BASE + 0x18 ? (struct code_extent){BASE + 0x12, 6}
                              : (struct code_extent){BASE + 0x18, 1};
}

static void an_indirect_jump_is_outward_only_if_it_leaves_its_function(void **state)
{
    /* The call of g, jumps to its last instruction and to its first, and one just out of it. */
    static const uint64_t targets[] = {0x12, 0x16, 0x12};
    static const uint64_t exits[] = {0x18, 0x11};
    struct bench *bench = *state;

    bench->source.function_at = g_or_its_neighbours;
    bench->settings.wanted = BRANCH_OUTWARD;
    put_psb(bench);
    for (unsigned round = 0; round < 20; round++) {
        put_tnt(bench, 3, 2);
        for (size_t index = 0; index < COUNT_OF(targets); index++) {
            put(bench, (struct packet){.kind = PACKET_CYC, .payload = round % 3 * 100});
            put(bench, packet_with_ip(PACKET_TIP, BASE + targets[index], IP_UPDATE_16));
        }
        put(bench, packet_with_ip(PACKET_TIP, BASE + exits[round % 2], IP_UPDATE_16));
        put_tnt(bench, 3, 2);
    }

    step_list steps = decode_all(bench, 1000);
    unsigned jumps = 0;

    VECTOR_EACH (step, steps) {
        if (step->from - (BASE + 0x12) >= 6)
            continue;
        assert_int_equal(step->to, BASE + exits[jumps++ % 2]);
        assert_int_equal(step->instructions, 5);
    }
    assert_int_equal(jumps, 20);
    /* This keeps the fast loop from running. */
    bench->settings.max_loops = BLOCK_CHAIN_LIMIT - 1;
    assert_same_steps(steps, decode_all(bench, 1));
    free(steps.items);
}

static void missing_code_waits_for_a_verdict(void **state)
{
    struct bench *bench = *state;
    struct flow_state flow;
    step_list steps = {0};

    put_psb(bench);
    put_tnt(bench, 3, 2);
    put(bench, packet_with_ip(PACKET_TIP, 0x7000, IP_SIGN_EXTEND_48));
    put_tnt(bench, 1, 1);
    flow_state_init(&flow);
    assert_int_equal(decode(bench, &flow, 10, &steps), FLOW_NEEDS_CODE);

    size_t before = steps.count;

    assert_int_equal(decode(bench, &flow, 10, &steps), FLOW_NEEDS_CODE);
    assert_int_equal(steps.count, before);
    flow.facts.verdict = MISSING_REPORT;
    assert_int_equal(decode(bench, &flow, 10, &steps), FLOW_END);
    assert_int_equal(steps.count, before + 1);
    for (size_t index = before; index < steps.count; index++) {
        assert_int_equal(steps.items[index].from, 0x7000);
        assert_int_equal(steps.items[index].to, FAULT_NO_CODE);
    }
    free(steps.items);
    flow_state_free(&flow);
}

static void a_jump_to_itself_ends_in_an_error_every_time(void **state)
{
    struct bench *bench = *state;

    put_psb(bench);
    put_tnt(bench, 3, 2);
    put(bench, packet_with_ip(PACKET_TIP, BASE + 0x0a, IP_UPDATE_16));
    put_tnt(bench, 1, 1);
    for (unsigned padding = 0; padding < 2 * PACKET_MAX_LENGTH; padding++)
        put(bench, (struct packet){.kind = PACKET_PAD});
    for (unsigned pass = 0; pass < 4; pass++) {
        step_list steps = decode_all(bench, 10);

        assert_int_equal(steps.count, 8);
        assert_int_equal(VECTOR_LAST(steps).to, FAULT_ENDLESS_LOOP);
        free(steps.items);
    }
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(one_round_gives_its_branches),
        TEST(neither_run_length_nor_the_fast_loop_shows),
        TEST(a_sample_has_its_bytes_though_blocks_do_not_keep_them),
        TEST(a_guess_becomes_the_truth_once_the_clock_settles),
        TEST(a_wrong_guess_of_a_pause_matters_only_at_the_end_of_a_window),
        TEST(a_trace_cut_anywhere_counts_the_same_in_runs_of_any_length),
        TEST(an_indirect_jump_is_outward_only_if_it_leaves_its_function),
        TEST(missing_code_waits_for_a_verdict),
        TEST(a_jump_to_itself_ends_in_an_error_every_time),
    };

    return cmocka_run_group_tests_name("flow", tests, NULL, NULL);
}
