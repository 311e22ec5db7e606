#include "output/text/json.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void assert_text(struct text *text, const char *expected)
{
    text_char(text, 0);
    assert_string_equal(text->data, expected);
    text_free(text);
}

static void commas_place_themselves(void **state)
{
    struct text text = {0};

    (void)state;
    json_open(&text, NULL, '{');
    json_string(&text, "a", "ends in ,");
    json_open(&text, "b", '[');
    json_signed(&text, NULL, -1);
    json_hex(&text, NULL, UINT64_MAX);
    json_decimal(&text, NULL, UINT64_MAX);
    text_char(&text, ']');
    json_double(&text, "c", 1.25, 1);
    json_double(&text, "d", NAN, 1);
    json_string(&text, "e", NULL);
    text_string(&text, "}\n");
    json_bool(&text, NULL, true);
    assert_text(&text, "{\"a\":\"ends in ,\",\"b\":[-1,\"0xffffffffffffffff\","
                       "\"18446744073709551615\"],\"c\":1.2,\"d\":null,\"e\":null}\ntrue");
}

static void any_bytes_become_a_valid_string(void **state)
{
    static const char *const cases[][2] = {
        {"\"\\\n\x1b\x7f", "\"\\\"\\\\\\u000a\\u001b\\u007f\""},
        {"\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80", "\"\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80\""},
        {"\xc2\x9b", "\"\\u009b\""},                              /* a terminal's CSI */
        {"\xc0\x80", "\"\\ufffd\\ufffd\""},                       /* overlong */
        {"\xed\xa0\x80", "\"\\ufffd\\ufffd\\ufffd\""},            /* a surrogate */
        {"\xf4\x90\x80\x80", "\"\\ufffd\\ufffd\\ufffd\\ufffd\""}, /* past Unicode */
        {"\xe2\x82", "\"\\ufffd\\ufffd\""},                       /* cut short */
    };

    (void)state;
    for (size_t index = 0; index < sizeof(cases) / sizeof(*cases); index++) {
        struct text text = {0};

        json_string(&text, NULL, cases[index][0]);
        assert_text(&text, cases[index][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commas_place_themselves),
        cmocka_unit_test(any_bytes_become_a_valid_string),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
