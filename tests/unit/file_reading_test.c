/* Reading by the block must not show at the ends of blocks. */
#include "decoder/base/alloc.h"
#include "decoder/files/host_file.h"
#include "decoder/files/line_reader.h"
#include "decoder/files/paged_file.h"

#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

/* Returns how many lines there are, each of which must be `length` long. */
static size_t count_lines(struct bytes text, size_t length, struct failure *failure)
{
    int descriptor = open_bytes(text);
    char *path = format_string("/proc/self/fd/%d", descriptor);
    struct line_reader reader;
    size_t count = 0;

    assert_true(line_reader_open(&reader, path, failure));
    for (const char *line; (line = line_reader_next(&reader));) {
        assert_int_equal(strlen(line), length);
        assert_int_equal(reader.number, ++count);
    }
    if (line_reader_close(&reader, failure))
        *failure->message = '\0';
    close(descriptor);
    free(path);
    return count;
}

static void a_line_may_end_anywhere_in_a_block(void **state)
{
    static const char *const lines[] = {"abc\r\n", "abcd\n", "abcd\r"};
    static uint8_t text[5 << 15];
    struct failure failure;

    (void)state;
    for (size_t kind = 0; kind < COUNT_OF(lines); kind++) {
        for (size_t at = 0; at < sizeof(text); at++)
            text[at] = (uint8_t)lines[kind][at % 5];
        for (size_t cut = 0; cut < 2; cut++) {
            assert_int_equal(
                count_lines((struct bytes){text, sizeof(text) - cut}, kind ? 4 : 3, &failure),
                sizeof(text) / 5);
            assert_string_equal(failure.message, "");
        }
    }
    text[50002] = '\0';
    assert_int_equal(count_lines((struct bytes){text, sizeof(text)}, 4, &failure), 10000);
    assert_non_null(strstr(failure.message, ":10001: not text"));
}

static void a_line_may_be_as_long_as_the_limit(void **state)
{
    static uint8_t text[2 * LINE_LIMIT + 3];
    struct failure failure;

    (void)state;
    memset(text, 'a', sizeof(text));
    text[LINE_LIMIT] = '\r';
    text[LINE_LIMIT + 1] = '\n';
    assert_int_equal(count_lines((struct bytes){text, sizeof(text)}, LINE_LIMIT, &failure), 1);
    assert_non_null(strstr(failure.message, ":2: the line is too long"));
}

static void pages_give_what_the_file_holds(void **state)
{
    /* The far part takes the place of the near one among the kept pages. */
    static const uint64_t offsets[] = {4090, 4090 + (64 << 20), 4090};
    int descriptor = open_bytes((struct bytes){(const uint8_t *)"", 1});
    char read[16];

    (void)state;
    assert_int_equal(pwrite(descriptor, "near, across", 12, (off_t)offsets[0]), 12);
    assert_int_equal(pwrite(descriptor, "far, across.", 12, (off_t)offsets[1]), 12);

    struct paged_file *file = paged_file_new(descriptor, "file");

    for (size_t index = 0; index < COUNT_OF(offsets); index++) {
        assert_int_equal(paged_file_read(file, offsets[index], read, 16), index == 1 ? 12 : 16);
        assert_memory_equal(read, index == 1 ? "far, across." : "near, across", 12);
    }
    assert_int_equal(paged_file_read(file, UINT64_MAX - 3, read, 16), 0);
    paged_file_free(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_may_end_anywhere_in_a_block),
        cmocka_unit_test(a_line_may_be_as_long_as_the_limit),
        cmocka_unit_test(pages_give_what_the_file_holds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
