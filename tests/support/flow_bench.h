/* The flow decoder over a few bytes of code, to be fed hand-made packets. */
#pragma once

#include "decoder/flow/decoder.h"
#include "tests/support/trace_builder.h"

#define BASE 0x401000

/* At BASE: a loop that calls a function, directly and through a register. */
extern const uint8_t loop_code[];

typedef VECTOR(struct step) step_list;
typedef VECTOR(struct time_update) time_update_list;

struct flow_bench {
    struct trace_builder trace;
    VECTOR(size_t) psbs;
    uint64_t tsc;
    struct aux_buffer buffer;
    struct flow_settings settings;
    struct code_source source;
    struct block_finder finder;
    struct flow_job job;
    time_update_list
        time_updates; /* of the last decoding, with their steps counted from its start */
};

int flow_bench_set_up(void **state);
int flow_bench_tear_down(void **state);
#define FLOW_TEST(name)                                                                            \
    cmocka_unit_test_setup_teardown(name, flow_bench_set_up, flow_bench_tear_down)

void put_packet(struct flow_bench *bench, struct packet packet);
void put_tnt(struct flow_bench *bench, uint64_t tnt_bits, uint16_t count);
void put_psb(struct flow_bench *bench);
/* Rounds of the loop, with a PSB every 40 and an MTC every 4. */
void put_rounds(struct flow_bench *bench, unsigned rounds);

/* Runs of `limit` steps until one stops for another reason. An error's fault goes into `to`. */
enum flow_stop decode_runs(struct flow_bench *bench, struct flow_state *state, size_t limit,
                           step_list *list);
step_list decode_all(struct flow_bench *bench, size_t limit);
/* Frees `actual`. */
void assert_same_steps(step_list expected, step_list actual);
