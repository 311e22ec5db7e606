/* Snapshots cut from one trace are joined with no repeat and no gap. */
#include "decoder/input/aux_queue.h"
#include "decoder/packet/packet.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define PSB_SPACING 100
#define TRACE_SIZE 1000

static void write_trace(uint8_t trace[TRACE_SIZE], bool with_tsc)
{
    enum packet_context context = CONTEXT_NO_BLOCK;

    for (size_t index = 0; index < TRACE_SIZE; index++)
        trace[index] = (uint8_t)(4 + 2 * (index % 61));
    for (size_t psb = 0; psb < TRACE_SIZE; psb += PSB_SPACING) {
        struct packet tsc = {.kind = PACKET_TSC, .payload = 0x01010101010101 + psb};
        uint8_t *at = trace + psb;

        at += packet_write(at, &context, &(struct packet){.kind = PACKET_PSB});
        if (with_tsc)
            at += packet_write(at, &context, &tsc);
        packet_write(at, &context, &(struct packet){.kind = PACKET_PSBEND});
    }
}

static struct bytes trim_overlap(struct bytes earlier, struct bytes later, bool with_tsc,
                                 bool *continues)
{
    struct aux_queue queue = {0};

    aux_queue_add(&queue, earlier, 0, aux_overlap_of(true, with_tsc));

    struct aux_buffer buffer = aux_queue_add(&queue, later, 0, aux_overlap_of(true, with_tsc));

    assert_int_equal(buffer.position, earlier.size);
    assert_int_equal(queue.size, earlier.size + buffer.data.size);
    assert_ptr_equal(queue.last.data, buffer.data.size ? later.data : earlier.data);
    *continues = buffer.continues;
    return buffer.data;
}

/* The earlier snapshot is padded to 8 bytes; the later one runs to the end of the trace. */
static size_t new_bytes_at(const uint8_t *trace, size_t earlier_end, size_t later_start,
                           bool with_tsc, bool *continues)
{
    uint8_t earlier[TRACE_SIZE] = {0};

    memcpy(earlier, trace, earlier_end);

    struct bytes rest = trim_overlap((struct bytes){earlier, (earlier_end + 7) / 8 * 8},
                                     (struct bytes){trace + later_start, TRACE_SIZE - later_start},
                                     with_tsc, continues);

    return (size_t)(rest.data - trace);
}

static void overlapping_snapshots_continue_at_the_first_new_byte(void **state)
{
    uint8_t trace[TRACE_SIZE];
    bool continues;

    (void)state;
    for (int with_tsc = 0; with_tsc < 2; with_tsc++) {
        write_trace(trace, with_tsc);
        for (size_t end = 440; end < 499; end++) {
            assert_int_equal(new_bytes_at(trace, end, 150, with_tsc, &continues), end);
            assert_true(continues);
        }
    }
}

static void disjoint_snapshots_start_again_at_a_psb(void **state)
{
    uint8_t trace[TRACE_SIZE];
    bool continues;

    (void)state;
    for (int with_tsc = 0; with_tsc < 2; with_tsc++) {
        write_trace(trace, with_tsc);
        assert_int_equal(new_bytes_at(trace, 450, 630, with_tsc, &continues), 700);
        assert_false(continues);
        assert_int_equal(new_bytes_at(trace, 450, 930, with_tsc, &continues), TRACE_SIZE);
    }
}

/* A PSB+ that the end of the earlier snapshot cuts short is passed over, but only one. */
static void the_time_comes_from_one_of_the_last_two_psbs(void **state)
{
    uint8_t trace[TRACE_SIZE];
    bool continues;

    (void)state;
    write_trace(trace, true);
    memset(trace + 400 + PSB_LENGTH, 0x05, 8);
    assert_int_equal(new_bytes_at(trace, 424, 150, true, &continues), 400);
    assert_true(continues);
    memset(trace + 300 + PSB_LENGTH, 0x05, 8);
    assert_int_equal(new_bytes_at(trace, 424, 150, true, &continues), 200);
    assert_false(continues);
}

static size_t trimmed(const uint8_t *trace, size_t earlier_size, size_t later_size, bool *continues)
{
    struct bytes rest = trim_overlap((struct bytes){trace, earlier_size},
                                     (struct bytes){trace, later_size}, true, continues);

    return (size_t)(rest.data - trace);
}

static void a_snapshot_that_ends_sooner_has_nothing_new(void **state)
{
    uint8_t trace[TRACE_SIZE];
    bool continues;

    (void)state;
    write_trace(trace, true);
    assert_int_equal(trimmed(trace, 448, 448, &continues), 448);
    assert_true(continues);
    assert_int_equal(trimmed(trace, 448, 440, &continues), 440);
    assert_false(continues);
}

static void a_tsc_that_has_wrapped_is_later(void **state)
{
    uint8_t trace[TRACE_SIZE];
    bool continues;

    (void)state;
    write_trace(trace, true);
    memset(trace + 400 + PSB_LENGTH + 1, 0xff, 7);
    assert_int_equal(new_bytes_at(trace, 450, 630, true, &continues), 700);
    assert_false(continues);
}

static void without_tsc_the_longest_overlap_that_fits_wins(void **state)
{
    uint8_t trace[TRACE_SIZE];
    struct bytes earlier = {trace, 350};
    bool continues;

    (void)state;
    write_trace(trace, false);
    for (size_t psb = PSB_SPACING; psb < TRACE_SIZE; psb += PSB_SPACING)
        memcpy(trace + psb, trace, PSB_SPACING);
    for (size_t size = 349; size <= 350; size++) {
        struct bytes rest = trim_overlap(earlier, (struct bytes){trace, size}, false, &continues);

        assert_int_equal(rest.data - trace, size == 350 ? 350 : 250);
        assert_true(continues);
    }
}

static void without_tsc_only_seven_zeros_can_be_padding(void **state)
{
    uint8_t trace[TRACE_SIZE], earlier[TRACE_SIZE];
    bool continues;

    (void)state;
    write_trace(trace, false);
    memcpy(earlier, trace, TRACE_SIZE);
    for (size_t zeros = 7; zeros <= 8; zeros++) {
        memset(earlier + 448 - zeros, 0, zeros);

        struct bytes rest = trim_overlap((struct bytes){earlier, 448},
                                         (struct bytes){trace, TRACE_SIZE}, false, &continues);

        assert_int_equal(rest.data - trace, zeros == 7 ? 441 : 0);
        assert_int_equal(continues, zeros == 7);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlapping_snapshots_continue_at_the_first_new_byte),
        cmocka_unit_test(disjoint_snapshots_start_again_at_a_psb),
        cmocka_unit_test(the_time_comes_from_one_of_the_last_two_psbs),
        cmocka_unit_test(a_snapshot_that_ends_sooner_has_nothing_new),
        cmocka_unit_test(a_tsc_that_has_wrapped_is_later),
        cmocka_unit_test(without_tsc_the_longest_overlap_that_fits_wins),
        cmocka_unit_test(without_tsc_only_seven_zeros_can_be_padding),
    };

    return cmocka_run_group_tests_name("overlap", tests, NULL, NULL);
}
