#include "output/tracepoint/trace_text.h"

#include "decoder/base/alloc.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const char fields[] = "name: example\nID: 1\nformat:\n"
                             "\tfield:int common_pid;\toffset:0;\tsize:4;\tsigned:1;\n\n"
                             "\tfield:char comm[4];\toffset:4;\tsize:4;\tsigned:1;\n"
                             "\tfield:long state;\toffset:8;\tsize:8;\tsigned:1;\n"
                             "\tfield:int error;\toffset:16;\tsize:4;\tsigned:1;\n"
                             "\tfield:__data_loc char[] path;\toffset:20;\tsize:4;\tsigned:1;\n"
                             "\tfield:u16 pair[2];\toffset:24;\tsize:4;\tsigned:0;\n";

static const struct {
    int32_t pid;
    char comm[4];
    int64_t state;
    int32_t error;
    uint16_t path_at, path_size, pair[2];
    char path[4];
} data = {7, {'b', 'a', 's', 'h'}, 0x143, -2, 28, 4, {'x', 500}, "/a"};

static void name_address(void *self, struct text *text, uint64_t address)
{
    (void)self;
    text_string(text, address == 0x143 ? "schedule+0x3" : "");
}

static char *render(const char *arguments, size_t data_size)
{
    char *source = format_string("%s\nprint fmt: %s\n", fields, arguments);
    struct trace_format *format = trace_format_new(source);
    struct text text = {0};

    trace_text(&text, format, (struct bytes){(const uint8_t *)&data, data_size},
               &(struct symbol_namer){NULL, name_address});
    text_char(&text, 0);
    trace_format_free(format);
    free(source);
    return text.data;
}

static const char *const cases[][2] = {
    {"\"%s [%-6s] %.2s %s\", REC->comm, REC->comm, REC->comm, __get_str(path)",
     "bash [bash  ] ba /a"},
    {"\"%d %u %05d %#lx %08llX %hhu 100%%\", REC->error, REC->error, REC->error, REC->state, "
     "REC->state, REC->state",
     "-2 4294967294 -0002 0x143 00000143 67 100%"},
    {"\"%d %d %lu\" \" %c\", 1 + 2 * 3 << 1, REC->pair[1] / 0, (unsigned long)REC->pair[1], 'k'",
     "14 0 500 k"},
    {"\"%s%s\", (REC->state & ((((0x0000 | 0x0080) + 1) << 1) - 1)) != 0 ? __print_flags("
     "REC->state & 0xff, \"|\", { 0x01, \"S\" }, { 0x02, \"D\" }, { 4, \"T\" }) : \"R\", "
     "REC->state & 0x100 ? \"+\" : \"\"",
     "S|D|0x40+"},
    {"\"%s %s\", __print_symbolic(REC->common_pid, {6, \"six\"}, {7, \"seven\"}), "
     "__print_symbolic(REC->state, {1, \"one\"})",
     "seven 0x143"},
    {"\"%ps %pS %ps %p\", (void *)REC->state, REC->state, 5, 0", "schedule schedule+0x3 0x5 (nil)"},
    {"\"%s\", unknown_helper(REC->state)", "comm=bash state=323 error=-2 path=/a pair=x"},
};

static void formats_print_as_the_kernel_would(void **state)
{
    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        char *text = render(cases[index][0], sizeof(data));

        assert_string_equal(text, cases[index][1]);
        free(text);
    }
}

static void cut_formats_and_cut_samples_give_short_text(void **state)
{
    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        for (size_t size = 0; size <= strlen(cases[index][0]); size++) {
            char *cut = format_string("%.*s", (int)size, cases[index][0]);
            char *text = render(cut, size % (sizeof(data) + 1));

            assert_in_range(strlen(text), 0, 80);
            free(text);
            free(cut);
        }
    }
}

static void deep_nesting_falls_back_to_the_fields(void **state)
{
    static const char *const openers[] = {"(", "-", "1?", "REC->pair[", "__print_flags("};

    (void)state;
    for (size_t index = 0; index < COUNT_OF(openers); index++) {
        struct text source = {0};

        text_string(&source, "\"%d\", ");
        for (int count = 0; count < 100000; count++)
            text_string(&source, openers[index]);
        text_char(&source, 0);

        char *text = render(source.data, sizeof(data));

        assert_non_null(strstr(text, "comm=bash"));
        free(text);
        text_free(&source);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formats_print_as_the_kernel_would),
        cmocka_unit_test(cut_formats_and_cut_samples_give_short_text),
        cmocka_unit_test(deep_nesting_falls_back_to_the_fields),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
