#include "cmd/cli/options.h"

#include "decoder/base/suggest.h"
#include "decoder/base/vector.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The latest value of a string or a list; NULL after its negation. */
struct given_string {
    const struct option_spec *spec;
    const char *value;
};

struct parser {
    struct command_line *line;
    char **next, **end;
    struct failure *failure;
    /* The last option whose optional value was left out before a plain word, and that word. */
    const char *valueless_option, *word_after;
    VECTOR(struct given_string) strings;
    bool warns;
};

/* An option as the user named it. */
struct match {
    const struct option_spec *spec;
    void *target;
    bool negated;
};

bool option_choice(const char *text, const char *const *choices, unsigned *index,
                   struct failure *failure)
{
    struct suggestion suggestion = suggestion_for(text, strlen(text));
    char list[512] = "";

    for (*index = 0; choices[*index]; ++*index) {
        size_t used = strlen(list);

        if (strcasecmp(text, choices[*index]) == 0)
            return true;
        suggestion_consider(&suggestion, choices[*index]);
        snprintf(list + used, sizeof(list) - used, "%s%s", used ? ", " : "", choices[*index]);
    }
    return fail(failure, "'%s' is not one of %s%s", text, list, suggestion_remark(&suggestion, ""));
}

/* Like the words that it is made of, the result lasts as long as the program. */
static const char *join_lists(const char *first, const char *second)
{
    static VECTOR(char *) joined;

    VECTOR_PUSH(joined, format_string("%s,%s", first, second));
    return VECTOR_LAST(joined);
}

/* Settles what an option that may have been given before now stands for. NULL undoes it. */
static bool merge_string(struct parser *parser, const struct option_spec *spec, const char **value,
                         struct failure *failure)
{
    const char *earlier = NULL, *later = *value;

    VECTOR_EACH (given, parser->strings)
        if (given->spec == spec)
            earlier = given->value;
    if (earlier && *earlier && later && strcmp(earlier, later) != 0) {
        if (parser->line->keeps_last) {
            if (parser->warns)
                warn_user("--%s is given twice; as in perf, '%s' counts and '%s' does not",
                          spec->name, later, earlier);
        } else if (spec->action == ACTION_LIST) {
            *value = *later ? join_lists(earlier, later) : earlier;
        } else {
            return fail(failure, "takes one value, and was given both '%s' and '%s'", earlier,
                        later);
        }
    }
    VECTOR_PUSH(parser->strings, (struct given_string){spec, *value});
    return true;
}

static bool store_in_target(const struct match *match, const char *value, struct failure *failure)
{
    const struct option_spec *spec = match->spec;
    void *field = match->target ? (char *)match->target + spec->offset : NULL;
    uint64_t number = 0;

    if (!field)
        return true;
    switch (spec->action) {
    case ACTION_FLAG:
        *(bool *)field = !match->negated;
        break;
    case ACTION_STRING:
    case ACTION_LIST:
        *(const char **)field = value;
        break;
    case ACTION_UNSIGNED:
        if (value && !option_number(value, 0, UINT_MAX, &number, failure))
            return false;
        *(unsigned *)field = (unsigned)number;
        break;
    case ACTION_U64:
        if (value && !option_number(value, 0, UINT64_MAX, &number, failure))
            return false;
        *(uint64_t *)field = number;
        break;
    case ACTION_CALL:
        return spec->call(match->target, value, failure);
    case ACTION_IGNORE:
    case ACTION_REFUSE:
        break;
    }
    return true;
}

static bool store_in_library(struct pttool *pt, const struct match *match, const char *value,
                             struct failure *failure)
{
    char *name = format_string("%s%s", match->negated ? "no-" : "", match->spec->name);
    bool stored = pttool_set(pt, name, value);

    free(name);
    return stored || fail(failure, "%s", pttool_error(pt));
}

static bool store(struct parser *parser, const struct match *match, const char *value)
{
    const struct option_spec *spec = match->spec;
    bool is_string = spec->action == ACTION_STRING || spec->action == ACTION_LIST;
    struct failure cause;

    if (is_string && !value && !match->negated)
        value = "";
    if ((!is_string || merge_string(parser, spec, &value, &cause)) &&
        (spec->offset == IN_LIBRARY ? store_in_library(parser->line->pt, match, value, &cause)
                                    : store_in_target(match, value, &cause)))
        return true;
    /* The library's messages name the option already. */
    if (strncmp(cause.message, "--", 2) == 0)
        return fail(parser->failure, "%s", cause.message);
    return fail(parser->failure, "--%s: %s", spec->name, cause.message);
}

/* `value` is what was attached to the option, if anything. */
static enum options_verdict apply(struct parser *parser, const struct match *match,
                                  const char *value)
{
    const struct option_spec *spec = match->spec;
    bool takes_value = spec->value && !match->negated;

    if (spec->action == ACTION_REFUSE) {
        if (match->negated)
            return OPTIONS_ACCEPTED;
        fail(parser->failure, "--%s is an option of perf that pttool lacks", spec->name);
        return OPTIONS_LACKING;
    }
    if (takes_value && !value && spec->value[0] == '[') {
        if (parser->next < parser->end && **parser->next != '-') {
            parser->valueless_option = spec->name;
            parser->word_after = *parser->next;
        }
    } else if (takes_value && !value) {
        if (parser->next == parser->end) {
            fail(parser->failure, "--%s needs a value: %s", spec->name, spec->value);
            return OPTIONS_MISTAKEN;
        }
        value = *parser->next++;
    }
    if (value && !takes_value)
        fail(parser->failure, "--%s takes no value", spec->name);
    else if (store(parser, match, value))
        return OPTIONS_ACCEPTED;
    return OPTIONS_MISTAKEN;
}

static bool begins_with(const char *name, const char *typed, size_t size)
{
    return strncmp(name, typed, size) == 0;
}

/* Whether `typed` begins the option's name or its negation, and whether it is all of it. */
static bool abbreviates(struct match *match, const char *typed, size_t size, bool *whole)
{
    const char *name = match->spec->name;

    match->negated = !begins_with(name, typed, size);
    if (match->negated) {
        if (match->spec->action == ACTION_CALL)
            return false;
        if (begins_with(name, "no-", 3)) {
            name += 3;
        } else if (size > 3 && begins_with(typed, "no-", 3)) {
            typed += 3;
            size -= 3;
        } else {
            return false;
        }
        if (!begins_with(name, typed, size))
            return false;
    }
    *whole = name[size] == '\0';
    return true;
}

static enum options_verdict refuse_name(const struct parser *parser, const char *typed, size_t size)
{
    size_t negation = size > 3 && begins_with(typed, "no-", 3) ? 3 : 0;
    struct suggestion plain = suggestion_for(typed, size);
    struct suggestion negated = suggestion_for(typed + negation, size - negation);

    for (const struct option_group *group = parser->line->groups; group->specs; group++) {
        for (const struct option_spec *spec = group->specs; spec->name; spec++) {
            if (spec->action == ACTION_REFUSE)
                continue;
            suggestion_consider(&plain, spec->name);
            if (negation && spec->action != ACTION_CALL)
                suggestion_consider(&negated, spec->name);
        }
    }
    suggestion_consider(&plain, "help");

    bool means_negation = negated.nearest && (!plain.nearest || negated.distance < plain.distance);

    fail(parser->failure, "unknown option --%.*s%s", (int)size, typed,
         means_negation ? suggestion_remark(&negated, "--no-") : suggestion_remark(&plain, "--"));
    return OPTIONS_LACKING;
}

static enum options_verdict find_name(const struct parser *parser, const char *typed, size_t size,
                                      struct match *found)
{
    const struct option_spec *rival = NULL;

    found->spec = NULL;
    for (const struct option_group *group = parser->line->groups; group->specs; group++) {
        for (const struct option_spec *spec = group->specs; spec->name; spec++) {
            struct match match = {.spec = spec, .target = group->target};
            bool whole;

            if (!size || !abbreviates(&match, typed, size, &whole))
                continue;
            if (whole) {
                *found = match;
                return OPTIONS_ACCEPTED;
            }
            if (found->spec)
                rival = spec;
            else
                *found = match;
        }
    }
    if (rival) {
        fail(parser->failure, "--%.*s could be --%s or --%s", (int)size, typed, found->spec->name,
             rival->name);
        return OPTIONS_LACKING;
    }
    return found->spec ? OPTIONS_ACCEPTED : refuse_name(parser, typed, size);
}

static enum options_verdict parse_name(struct parser *parser, const char *typed)
{
    size_t size = strcspn(typed, "=");
    struct match match;

    if (size == strlen("help") && begins_with(typed, "help", size))
        return OPTIONS_WANT_HELP;

    enum options_verdict verdict = find_name(parser, typed, size, &match);

    if (verdict != OPTIONS_ACCEPTED)
        return verdict;
    return apply(parser, &match, typed[size] ? typed + size + 1 : NULL);
}

static struct match find_letter(const struct command_line *line, char letter)
{
    for (const struct option_group *group = line->groups; group->specs; group++)
        for (const struct option_spec *spec = group->specs; spec->name; spec++)
            if (spec->letter == letter)
                return (struct match){.spec = spec, .target = group->target};
    return (struct match){0};
}

/* Without this, "-itrace=b" would read a file named "trace=b". */
static const char *name_with_one_dash(const struct parser *parser, const char *typed)
{
    size_t size = strcspn(typed, "=");

    for (const struct option_group *group = parser->line->groups; group->specs; group++)
        for (const struct option_spec *spec = group->specs; spec->name; spec++)
            if (size > 1 && begins_with(spec->name, typed, size) && !spec->name[size])
                return spec->name;
    return NULL;
}

static enum options_verdict parse_letters(struct parser *parser, const char *letters)
{
    const char *meant = name_with_one_dash(parser, letters);

    if (meant) {
        fail(parser->failure, "unknown option -%s; did you mean '--%s'?", meant, meant);
        return OPTIONS_LACKING;
    }
    for (const char *at = letters; *at; at++) {
        struct match match = find_letter(parser->line, *at);

        if (!match.spec) {
            if (*at == 'h')
                return OPTIONS_WANT_HELP;
            fail(parser->failure, "unknown option -%c", *at);
            return OPTIONS_LACKING;
        }
        if (match.spec->value)
            return apply(parser, &match, at[1] ? at + 1 : NULL);

        enum options_verdict verdict = apply(parser, &match, NULL);

        if (verdict != OPTIONS_ACCEPTED)
            return verdict;
    }
    return OPTIONS_ACCEPTED;
}

static const struct option_spec *find_option_with_choice(const struct command_line *line,
                                                         const char *word)
{
    for (const struct option_group *group = line->groups; group->specs; group++)
        for (const struct option_spec *spec = group->specs; spec->name; spec++)
            for (const char *const *choice = spec->choices; choice && *choice; choice++)
                if (strcmp(*choice, word) == 0)
                    return spec;
    return NULL;
}

static enum options_verdict count_operands(const struct parser *parser)
{
    const struct command_line *line = parser->line;
    struct failure *failure = parser->failure;

    if (line->operand_count > line->most_operands) {
        const char *extra = line->operands[line->most_operands];
        const struct option_spec *chooser = find_option_with_choice(line, extra);

        if (chooser)
            fail(failure, "unexpected argument '%s'; did you mean '--%s %s'?", extra, chooser->name,
                 extra);
        else if (parser->word_after && access(parser->word_after, F_OK) != 0)
            fail(failure, "unexpected argument '%s'; did you mean '--%s=%s'?", parser->word_after,
                 parser->valueless_option, parser->word_after);
        else
            fail(failure, "unexpected argument '%s'%s", extra,
                 find_letter(line, 'i').spec ? "; a recording is named with -i" : "");
        return OPTIONS_LACKING;
    }
    if (line->operand_count < line->least_operands) {
        fail(failure, "too few arguments; see 'pttool help %s'", line->command->name);
        return OPTIONS_MISTAKEN;
    }
    return OPTIONS_ACCEPTED;
}

static enum options_verdict parse_words(struct parser *parser)
{
    struct command_line *line = parser->line;
    bool options_ended = false;

    while (parser->next < parser->end) {
        char *word = *parser->next++;
        enum options_verdict verdict = OPTIONS_ACCEPTED;

        if (options_ended || word[0] != '-' || !word[1]) {
            line->operands[line->operand_count++] = word;
            options_ended |= line->operand_ends_options;
        } else if (word[1] != '-') {
            verdict = parse_letters(parser, word + 1);
        } else if (word[2]) {
            verdict = parse_name(parser, word + 2);
        } else {
            options_ended = true;
        }
        if (verdict != OPTIONS_ACCEPTED)
            return verdict;
    }
    line->operands[line->operand_count] = NULL;
    return count_operands(parser);
}

static enum options_verdict parse(struct command_line *line, int argc, char **argv, bool warns,
                                  struct failure *failure)
{
    struct parser parser = {
        .line = line, .next = argv + 1, .end = argv + argc, .failure = failure, .warns = warns};

    line->operands = argv + 1;
    line->operand_count = 0;

    enum options_verdict verdict = parse_words(&parser);

    VECTOR_FREE(parser.strings);
    return verdict;
}

enum options_verdict options_try(struct command_line *line, int argc, char **argv,
                                 struct failure *failure)
{
    return parse(line, argc, argv, false, failure);
}

bool options_parse(struct command_line *line, int argc, char **argv)
{
    struct failure failure;

    line->status = STATUS_OK;
    switch (parse(line, argc, argv, true, &failure)) {
    case OPTIONS_ACCEPTED:
        return true;
    case OPTIONS_WANT_HELP:
        options_print_help(line, stdout);
        return false;
    default:
        fprintf(stderr, "pttool: %s: %s\n", line->command->name, failure.message);
        line->status = STATUS_TROUBLE;
        return false;
    }
}
