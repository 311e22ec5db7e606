#include "synth/setup/itrace.h"

#include "decoder/base/alloc.h"

#include <ctype.h>
#include <errno.h>
#include <stddef.h>
#include <string.h>

enum {
    DEFAULT_PERIOD_NANOSECONDS = 100000,
    DEFAULT_CALLCHAIN_SIZE = 16,
    DEFAULT_LAST_BRANCH_SIZE = 64,
    LARGEST_SIZE = 1024,
};

struct itrace_parser {
    struct itrace_options *options;
    const char *text, *at;
    bool has_period;
    struct failure *failure;
};

static void add_defaults(struct itrace_options *options)
{
    options->branches = options->calls = options->transactions = true;
    options->ptwrites = options->power = options->pebs = true;
    options->interrupts = options->errors = true;
    options->period = 1;
    options->period_unit = PERIOD_INSTRUCTIONS;
    options->callchain_size = DEFAULT_CALLCHAIN_SIZE;
    options->last_branch_size = DEFAULT_LAST_BRANCH_SIZE;
    options->skip = 0;
}

struct itrace_options itrace_defaults(void)
{
    struct itrace_options options = {0};

    add_defaults(&options);
    return options;
}

static bool expected(const struct itrace_parser *parser, const char *what)
{
    if (parser->at == parser->text)
        return fail(parser->failure, "'%s' should begin with %s", parser->text, what);
    return fail(parser->failure, "in '%s', %s should follow '%.*s'", parser->text, what,
                (int)(parser->at - parser->text), parser->text);
}

static void skip_any(struct itrace_parser *parser, const char *characters)
{
    parser->at += strspn(parser->at, characters);
}

static bool number_follows(struct itrace_parser *parser)
{
    skip_any(parser, " ,");
    return isdigit((unsigned char)*parser->at);
}

static bool take_number(struct itrace_parser *parser, uint64_t *number)
{
    char *end;

    skip_any(parser, " ");
    if (!isdigit((unsigned char)*parser->at))
        return expected(parser, "a number");
    errno = 0;
    *number = strtoull(parser->at, &end, 10);
    if (errno)
        return expected(parser, "a smaller number");
    parser->at = end;
    return true;
}

static bool take_period(struct itrace_parser *parser)
{
    static const struct {
        const char *suffix;
        enum period_unit unit;
        uint64_t scale;
    } units[] = {
        {"i", PERIOD_INSTRUCTIONS, 1},       {"t", PERIOD_TICKS, 1},
        {"ns", PERIOD_NANOSECONDS, 1},       {"us", PERIOD_NANOSECONDS, 1000},
        {"ms", PERIOD_NANOSECONDS, 1000000},
    };
    struct itrace_options *options = parser->options;

    if (!parser->has_period) {
        options->period = DEFAULT_PERIOD_NANOSECONDS;
        options->period_unit = PERIOD_NANOSECONDS;
        parser->has_period = true;
    }
    if (!number_follows(parser))
        return true;
    if (!take_number(parser, &options->period))
        return false;
    skip_any(parser, " ,");
    /* Only the very last period may go without its unit. */
    if (!*parser->at)
        return true;
    for (size_t index = 0; index < COUNT_OF(units); index++) {
        size_t size = strlen(units[index].suffix);

        if (strncmp(parser->at, units[index].suffix, size) != 0)
            continue;
        if (__builtin_mul_overflow(options->period, units[index].scale, &options->period))
            return fail(parser->failure, "in '%s', the period is too long", parser->text);
        options->period_unit = units[index].unit;
        parser->at += size;
        return true;
    }
    return expected(parser, "a unit (i, t, ns, us or ms)");
}

static bool take_size(struct itrace_parser *parser, unsigned fallback, unsigned *size)
{
    uint64_t number = fallback;

    if (number_follows(parser) && !take_number(parser, &number))
        return false;
    if (number < 1 || number > LARGEST_SIZE)
        return fail(parser->failure, "in '%s', a size is not between 1 and %d", parser->text,
                    LARGEST_SIZE);
    *size = (unsigned)number;
    return true;
}

static bool take_flags(struct itrace_parser *parser, uint32_t *plus, uint32_t *minus)
{
    for (skip_any(parser, " "); *parser->at == '+' || *parser->at == '-'; skip_any(parser, " ")) {
        uint32_t *flags = *parser->at++ == '+' ? plus : minus;

        skip_any(parser, " ");
        if (*parser->at < 'a' || *parser->at > 'z')
            return expected(parser, "a lower-case letter");
        *flags |= ITRACE_FLAG(*parser->at++);
    }
    return true;
}

#define FLAG(member) offsetof(struct itrace_options, member)
#define NO_FLAG SIZE_MAX

/* Every letter, and the bool that it sets. take_letter() does whatever else it needs. */
static const struct {
    char letter;
    size_t flag;
} letters[] = {
    {'i', FLAG(instructions)},
    {'y', FLAG(cycles)},
    {'b', FLAG(branches)},
    {'c', FLAG(calls)},
    {'r', FLAG(returns)},
    {'x', FLAG(transactions)},
    {'w', FLAG(ptwrites)},
    {'p', FLAG(power)},
    {'o', FLAG(pebs)},
    {'I', FLAG(interrupts)},
    {'e', FLAG(errors)},
    {'d', FLAG(log)},
    {'g', FLAG(callchain)},
    {'G', FLAG(add_callchain)},
    {'l', FLAG(last_branch)},
    {'L', FLAG(add_last_branch)},
    {'s', NO_FLAG},
    {'q', NO_FLAG},
    {'A', FLAG(approximate_ipc)},
    {'Z', FLAG(timeless)},
    {'T', FLAG(use_timestamp)},
};

static bool *flag_of(struct itrace_options *options, char letter)
{
    for (size_t index = 0; index < COUNT_OF(letters); index++)
        if (letters[index].letter == letter && letters[index].flag != NO_FLAG)
            return (bool *)((char *)options + letters[index].flag);
    return NULL;
}

static bool expected_letter(const struct itrace_parser *parser)
{
    char what[sizeof("one of the letters ") + COUNT_OF(letters)] = "one of the letters ";
    char *end = what + strlen(what);

    for (size_t index = 0; index < COUNT_OF(letters); index++)
        end[index] = letters[index].letter;
    return expected(parser, what);
}

static bool take_letter(struct itrace_parser *parser)
{
    /* Letters that matter only to other processors' traces, and the separators. */
    static const char without_effect[] = "fmtaM ,";
    struct itrace_options *options = parser->options;
    char letter = *parser->at++;
    bool *field = flag_of(options, letter);

    if (field)
        *field = true;
    switch (letter) {
    case 'i':
    case 'y':
        return take_period(parser);
    case 'c':
    case 'r':
        options->branches = true;
        return true;
    case 'e':
        return take_flags(parser, &options->error_plus, &options->error_minus);
    case 'd':
        return take_flags(parser, &options->log_plus, &options->log_minus);
    case 'g':
    case 'G':
        return take_size(parser, DEFAULT_CALLCHAIN_SIZE, &options->callchain_size);
    case 'l':
    case 'L':
        return take_size(parser, DEFAULT_LAST_BRANCH_SIZE, &options->last_branch_size);
    case 's':
        return take_number(parser, &options->skip);
    case 'q':
        options->quick++;
        return true;
    default:
        if (field || strchr(without_effect, letter))
            return true;
        parser->at--;
        return expected_letter(parser);
    }
}

bool itrace_parse(struct itrace_options *options, const char *text, struct failure *failure)
{
    struct itrace_parser parser = {options, text, text, false, failure};

    /* The first option replaces the defaults; later ones add to it. */
    if (!options->given)
        *options = (struct itrace_options){
            .given = true, .disabled = options->disabled, .call_depth = options->call_depth};
    if (!text)
        add_defaults(options);
    while (parser.at && *parser.at)
        if (!take_letter(&parser))
            return false;
    return true;
}
