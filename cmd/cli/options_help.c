/* A command's --help, from its option tables. */
#include "cmd/cli/options.h"

#include <string.h>

enum {
    HELP_COLUMN = 28,
    LINE_WIDTH = 80
};

static int print_spelling(const struct option_spec *spec, FILE *stream)
{
    int width = spec->letter ? fprintf(stream, "  -%c, --%s", spec->letter, spec->name)
                             : fprintf(stream, "      --%s", spec->name);

    if (!spec->value)
        return width;
    if (spec->value[0] == '[')
        return width + fprintf(stream, "[=%s", spec->value + 1);
    return width + fprintf(stream, " %s", spec->value);
}

/* Returns the column that it ends at. */
static int print_words(const char *words, int column, bool needs_new_line, FILE *stream)
{
    for (const char *word = words; *word; word += strspn(word, " \n")) {
        int size = (int)strcspn(word, " \n");

        if (needs_new_line || column + 1 + size > LINE_WIDTH) {
            fputc('\n', stream);
            column = 0;
        }
        column += fprintf(stream, "%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "",
                          size, word);
        word += size;
        needs_new_line = *word == '\n';
    }
    return column;
}

static void print_option(const struct option_spec *spec, FILE *stream)
{
    int column = print_spelling(spec, stream);

    column = print_words(spec->help, column, column > HELP_COLUMN - 2, stream);
    /* The shells' completions look for these words. */
    if (spec->choices)
        column = print_words("one of:", column, *spec->help, stream);
    for (const char *const *choice = spec->choices; choice && *choice; choice++)
        column = print_words(*choice, column, false, stream);
    fputc('\n', stream);
}

void options_print_help(const struct command_line *line, FILE *stream)
{
    fputs(line->command->help, stream);
    for (const struct option_group *group = line->groups; group->specs; group++) {
        if (group->title)
            fprintf(stream, "\n%s:\n", group->title);
        for (const struct option_spec *spec = group->specs; spec->name; spec++)
            if (spec->help)
                print_option(spec, stream);
    }
}
