#include "cmd/cli/options.h"
#include "decoder/base/alloc.h"
#include "decoder/base/suggest.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

struct settings {
    bool force, quiet, no_demangle;
    const char *input, *trace, *cpu, *cpu_model;
    unsigned count;
};

static const struct option_spec specs[] = {
    {'f', "force", NULL, "", SETS_FLAG(struct settings, force)},
    {'q', "quiet", NULL, "", SETS_FLAG(struct settings, quiet)},
    {0, "no-demangle", NULL, "", SETS_FLAG(struct settings, no_demangle)},
    {'i', "input", "FILE", "", SETS_STRING(struct settings, input)},
    {0, "itrace", "[LETTERS]", "", SETS_STRING(struct settings, trace)},
    {0, "cpu-model", "MODEL", "", SETS_STRING(struct settings, cpu_model)},
    {0, "cpu", "LIST", "", ADDS_TO_LIST(struct settings, cpu)},
    {'n', "count", "N", "", SETS_UNSIGNED(struct settings, count)},
    {'s', "script", "NAME", NULL, IS_REFUSED},
    {0},
};

struct parse {
    char words[256];
    char *argv[16];
    struct settings settings;
    struct command_line line;
    struct failure failure;
};

static enum options_verdict parse_words(struct parse *parse, const char *words)
{
    static const struct command command = {.name = "test"};
    const struct option_group groups[] = {{"Options", specs, &parse->settings}, {0}};
    int argc = 0;

    parse->settings = (struct settings){0};
    snprintf(parse->words, sizeof(parse->words), "test %s", words);
    for (char *rest = parse->words; rest;)
        parse->argv[argc++] = strsep(&rest, " ");
    parse->line.command = &command;
    parse->line.groups = groups;

    enum options_verdict verdict = options_try(&parse->line, argc, parse->argv, &parse->failure);

    parse->line.groups = NULL;
    return verdict;
}

static void a_value_is_attached_or_follows(void **state)
{
    static const char *const spellings[] = {"--input=-x", "--input -x", "-i-x",   "-i -x",
                                            "-fqi -x",    "-fi-x",      "--in -x"};
    struct parse parse = {0};

    (void)state;
    for (size_t index = 0; index < COUNT_OF(spellings); index++) {
        assert_int_equal(parse_words(&parse, spellings[index]), OPTIONS_ACCEPTED);
        assert_string_equal(parse.settings.input, "-x");
    }
}

static void an_optional_value_must_be_attached(void **state)
{
    struct parse parse = {.line.most_operands = 1};

    (void)state;
    assert_int_equal(parse_words(&parse, "--itrace be"), OPTIONS_ACCEPTED);
    assert_string_equal(parse.settings.trace, "");
    assert_string_equal(parse.line.operands[0], "be");
}

static void a_whole_name_beats_a_longer_one(void **state)
{
    struct parse parse = {0};

    (void)state;
    assert_int_equal(parse_words(&parse, "--cpu 1 --cpu-m 6/7"), OPTIONS_ACCEPTED);
    assert_string_equal(parse.settings.cpu, "1");
    assert_string_equal(parse.settings.cpu_model, "6/7");
}

static void no_undoes_an_option(void **state)
{
    struct parse parse = {0};

    (void)state;
    assert_int_equal(parse_words(&parse, "-fq -ix -n3 --no-fo --no-input --no-count --no-dem"),
                     OPTIONS_ACCEPTED);
    assert_true(parse.settings.quiet && parse.settings.no_demangle);
    assert_false(parse.settings.force || parse.settings.input || parse.settings.count);
    assert_int_equal(parse_words(&parse, "--no-demangle --demangle"), OPTIONS_ACCEPTED);
    assert_false(parse.settings.no_demangle);
}

static void a_repeated_list_adds_up_and_other_text_is_refused(void **state)
{
    struct parse parse = {0};

    (void)state;
    assert_int_equal(parse_words(&parse, "--cpu 1 --cpu 2,3 --cpu= --cpu 5"), OPTIONS_ACCEPTED);
    assert_string_equal(parse.settings.cpu, "1,2,3,5");
    assert_int_equal(parse_words(&parse, "-i a -i a --no-input -i b"), OPTIONS_ACCEPTED);
    assert_string_equal(parse.settings.input, "b");
    assert_int_equal(parse_words(&parse, "-i a --input b"), OPTIONS_MISTAKEN);
    assert_string_equal(parse.failure.message,
                        "--input: takes one value, and was given both 'a' and 'b'");
}

static void operands_are_gathered_in_order(void **state)
{
    struct parse parse = {.line.most_operands = 9};

    (void)state;
    assert_int_equal(parse_words(&parse, "a -f - -- -q"), OPTIONS_ACCEPTED);
    assert_int_equal(parse.line.operand_count, 3);
    assert_string_equal(parse.line.operands[2], "-q");
    assert_null(parse.line.operands[3]);
    parse.line.operand_ends_options = true;
    assert_int_equal(parse_words(&parse, "-q ls -f"), OPTIONS_ACCEPTED);
    assert_int_equal(parse.line.operand_count, 2);
    assert_false(parse.settings.force);
}

static void each_mistake_is_named(void **state)
{
    static const struct {
        const char *words, *message;
        enum options_verdict verdict;
    } cases[] = {
        {"--froce", "unknown option --froce; did you mean '--force'?", OPTIONS_LACKING},
        {"--zzzzzz=1", "unknown option --zzzzzz", OPTIONS_LACKING},
        {"-fz", "unknown option -z", OPTIONS_LACKING},
        {"-itrace=b", "unknown option -itrace; did you mean '--itrace'?", OPTIONS_LACKING},
        {"--i", "--i could be --input or --itrace", OPTIONS_LACKING},
        {"-s x.py", "--script is an option of perf that pttool lacks", OPTIONS_LACKING},
        {"x", "unexpected argument 'x'; a recording is named with -i", OPTIONS_LACKING},
        {"-i", "--input needs a value: FILE", OPTIONS_MISTAKEN},
        {"--force=1", "--force takes no value", OPTIONS_MISTAKEN},
        {"-n -1", "--count: '-1' is not a whole number", OPTIONS_MISTAKEN},
        {"-n 4294967296", "--count: 4294967296 is not between 0 and 4294967295", OPTIONS_MISTAKEN},
    };
    struct parse parse = {0};

    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        assert_int_equal(parse_words(&parse, cases[index].words), cases[index].verdict);
        assert_string_equal(parse.failure.message, cases[index].message);
    }
}

static const char *nearest(const char *typed)
{
    static const char *const words[] = {"script", "report", "record", "diff", "buildid-list"};
    struct suggestion suggestion = suggestion_for(typed, strlen(typed));

    for (size_t index = 0; index < COUNT_OF(words); index++)
        suggestion_consider(&suggestion, words[index]);
    return suggestion.nearest;
}

static void only_a_near_word_is_suggested(void **state)
{
    (void)state;
    assert_string_equal(nearest("scirpt"), "script");
    assert_string_equal(nearest("RECORD"), "record");
    assert_string_equal(nearest("reprot"), "report");
    assert_string_equal(nearest("build"), "buildid-list");
    assert_null(nearest("top"));
    assert_null(nearest(""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_is_attached_or_follows),
        cmocka_unit_test(an_optional_value_must_be_attached),
        cmocka_unit_test(a_whole_name_beats_a_longer_one),
        cmocka_unit_test(no_undoes_an_option),
        cmocka_unit_test(a_repeated_list_adds_up_and_other_text_is_refused),
        cmocka_unit_test(operands_are_gathered_in_order),
        cmocka_unit_test(each_mistake_is_named),
        cmocka_unit_test(only_a_near_word_is_suggested),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
