/*
 * Command lines, parsed from tables as perf parses its own: --name=VALUE and --name VALUE, -xVALUE
 * and -x VALUE, bundled letters, unique prefixes, and --no-NAME to undo an option. Commands share
 * tables, so that an option means the same everywhere, and --help is printed from them.
 * Where perf keeps only the last of a repeated option, lists add up and other text is refused.
 */
#pragma once

#include "cmd/cli/command.h"
#include "synth/library/handle.h"

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

enum option_action {
    ACTION_FLAG,
    ACTION_STRING,
    ACTION_LIST,
    ACTION_UNSIGNED,
    ACTION_U64,
    ACTION_CALL,
    ACTION_IGNORE,
    ACTION_REFUSE,
};

/* NOLINTBEGIN(clang-analyzer-optin.performance.Padding): the order is that of a line of help. */
/* A table of these ends with {0}. For example:
 *     {'o', "output", "FILE", "write to FILE", SETS_STRING(struct my_options, output)},
 */
struct option_spec {
    char letter; /* or 0 */
    const char *name;
    /* Its name in the help; NULL if there is none; in brackets if it may be left out. */
    const char *value;
    const char *help; /* NULL hides the option */
    enum option_action action;
    size_t offset; /* of its field in the target, or IN_LIBRARY */
    /* `value` is NULL when there is none. The message of a failure need not name the option. */
    bool (*call)(void *target, const char *value, struct failure *failure);
    const char *const
        *choices; /* the values that it takes, ending with NULL; the help lists them */
};
/* NOLINTEND(clang-analyzer-optin.performance.Padding) */

/* NOLINTBEGIN(bugprone-macro-parentheses): types cannot be in parentheses. */
#define OPTION_FIELD(action, field_type, type, field)                                              \
    action, _Generic(((type *)0)->field, field_type : offsetof(type, field)), NULL, NULL
/* NOLINTEND(bugprone-macro-parentheses) */

/* A flag may be named "no-x": then --no-x sets the field and --x clears it. */
#define SETS_FLAG(type, field) OPTION_FIELD(ACTION_FLAG, bool, type, field)
#define SETS_STRING(type, field) OPTION_FIELD(ACTION_STRING, const char *, type, field)
/* A string with commas between its items. */
#define ADDS_TO_LIST(type, field) OPTION_FIELD(ACTION_LIST, const char *, type, field)
#define SETS_UNSIGNED(type, field) OPTION_FIELD(ACTION_UNSIGNED, unsigned, type, field)
#define SETS_U64(type, field) OPTION_FIELD(ACTION_U64, uint64_t, type, field)
#define CALLS(function) ACTION_CALL, 0, function, NULL
#define CALLS_WITH_ONE_OF(choices, function) ACTION_CALL, 0, function, choices

/* These give the option to pttool_set(), under the same name. The library checks the value. */
#define IN_LIBRARY SIZE_MAX
#define PASSES_FLAG ACTION_FLAG, IN_LIBRARY, NULL, NULL
#define PASSES_STRING ACTION_STRING, IN_LIBRARY, NULL, NULL
#define PASSES_LIST ACTION_LIST, IN_LIBRARY, NULL, NULL
#define PASSES_NUMBER ACTION_UNSIGNED, IN_LIBRARY, NULL, NULL
/* As it comes, each time that it comes. It has no negation. */
#define PASSES_EACH ACTION_CALL, IN_LIBRARY, NULL, NULL

/* Accepted for perf's sake, where pttool always does what the option asks. */
#define CHANGES_NOTHING ACTION_IGNORE, 0, NULL, NULL
/* An option of perf that pttool lacks. */
#define IS_REFUSED ACTION_REFUSE, 0, NULL, NULL

/* A table and the struct that it fills. An array of these ends with {0}. */
struct option_group {
    const char *title; /* in the help; NULL continues the group before */
    const struct option_spec *specs;
    void *target;
};

struct command_line {
    const struct command *command;
    const struct option_group *groups;
    struct pttool *pt; /* takes the options that are IN_LIBRARY */
    size_t least_operands, most_operands;
    bool operand_ends_options; /* what follows the first operand is another program's */
    bool keeps_last;           /* of a repeated string or list, as perf does, but with a warning */

    /* Results. The operands are moved to the front of argv, after argv[0], and end with NULL. */
    char **operands;
    size_t operand_count;
    int status; /* to exit with, when options_parse() returns false */
};

/* False after --help or after a mistake, either of which it has printed. */
bool options_parse(struct command_line *line, int argc, char **argv);

enum options_verdict {
    OPTIONS_ACCEPTED,
    OPTIONS_WANT_HELP,
    OPTIONS_MISTAKEN,
    OPTIONS_LACKING, /* a refused or unknown option, or an operand too many: perf may know it */
};

/* The same parse, printing nothing. */
enum options_verdict options_try(struct command_line *line, int argc, char **argv,
                                 struct failure *failure);

void options_print_help(const struct command_line *line, FILE *stream);

/* Finds `text` among the choices, which end with NULL, or suggests the nearest. */
bool option_choice(const char *text, const char *const *choices, unsigned *index,
                   struct failure *failure);
