/* The zstd frames that COMPRESSED records may hold, written out byte by byte. */
#include "decoder/input/decompressor.h"

#include "decoder/perf_data/framing.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* A frame with that window descriptor, whose one raw block is a record of eight bytes. */
#define RECORD "\x44\0\0\0\0\0\x08\0"
#define FRAME(window) "\x28\xb5\x2f\xfd\0" window "\x41\0\0" RECORD
#define SKIPPABLE_FRAME "\x5f\x2a\x4d\x18\x02\0\0\0ab"
#define WINDOW_OF_128_MIB "\x88"
#define WINDOW_OF_144_MIB "\x89"

/* Gives the stream in pieces of one size, and counts the records. Returns the problem. */
static const char *unpack(const char *stream, size_t size, size_t block, size_t *count)
{
    struct decompressor decompressor = {0};
    const char *problem = NULL;

    *count = 0;
    for (size_t at = 0; at < size && !problem; at += block) {
        uint8_t holder[128] = {RECORD_COMPRESSED};
        size_t used = size - at < block ? size - at : block;
        struct bytes record = {0};

        memcpy(holder + RECORD_HEADER_SIZE, stream + at, used);
        assert_null(
            decompressor_add(&decompressor, (struct bytes){holder, RECORD_HEADER_SIZE + used}));
        for (; !(problem = decompressor_take(&decompressor, &record)) && record.size;
             record.size = 0) {
            assert_memory_equal(record.data, RECORD, sizeof(RECORD) - 1);
            ++*count;
        }
    }
    decompressor_free(&decompressor);
    return problem;
}

static void frames_follow_one_another_and_skippable_ones_are_skipped(void **state)
{
    static const char stream[] = SKIPPABLE_FRAME FRAME("\0") SKIPPABLE_FRAME FRAME("\0");
    size_t count;

    (void)state;
    for (size_t block = 1; block < sizeof(stream); block++) {
        assert_null(unpack(stream, sizeof(stream) - 1, block, &count));
        assert_int_equal(count, 2);
    }
}

static void a_window_past_the_limit_is_named(void **state)
{
    static const char stream[] = FRAME(WINDOW_OF_128_MIB) FRAME(WINDOW_OF_144_MIB);
    size_t count;

    (void)state;
    assert_string_equal(unpack(stream, sizeof(stream) - 1, sizeof(stream), &count),
                        "its zstd window is past the limit of 128 MiB");
    assert_int_equal(count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_follow_one_another_and_skippable_ones_are_skipped),
        cmocka_unit_test(a_window_past_the_limit_is_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
