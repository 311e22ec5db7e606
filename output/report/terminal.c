#include "output/report/terminal.h"

#include "output/text/printable.h"

enum {
    NARROWEST_NAME = 12
};

void set_colour(struct text *text, const struct report *report, enum colour colour)
{
    static const char *const codes[] = {[COLOUR_HEADING] = "\033[1m",
                                        [COLOUR_FAINT] = "\033[2m",
                                        [COLOUR_HOT] = "\033[31m",
                                        [COLOUR_WARM] = "\033[33m",
                                        [COLOUR_NONE] = "\033[m"};

    if (report->colour)
        text_string(text, codes[colour]);
}

void end_with_name(struct text *text, const struct report *report, size_t used, const char *name)
{
    size_t room = report->width > used + NARROWEST_NAME ? report->width - used : NARROWEST_NAME;

    if (!report->width || strlen(name) <= room) {
        text_printable(text, name);
    } else {
        char *shorter = without_template_arguments(name, "");

        text_printable_fitted(text, shorter, room);
        free(shorter);
    }
    text_char(text, '\n');
}

/* The columns up to the next place where a line may break. A number stays with its unit. */
static size_t measure_word(const char **at)
{
    const char *end = *at;
    size_t columns = 0;

    for (bool after_digit = false; *end && *end != '\n' && (*end != ' ' || after_digit); end++) {
        after_digit = *end >= '0' && *end <= '9';
        if (*end == '\033')
            end = strchr(end, 'm');
        else
            columns += (*end & 0xc0) != 0x80;
    }
    *at = end;
    return columns;
}

void wrap_lines(struct text *text, const struct report *report, size_t start, size_t indent)
{
    if (!report->width)
        return;

    char *lines = format_string("%.*s", (int)(text->size - start), text->data + start);
    size_t column = 0;

    text->size = start;
    for (const char *at = lines; *at;) {
        size_t spaces = strspn(at, " ");
        const char *word = at += spaces;
        size_t columns = measure_word(&at);

        if (columns && column > indent && column + spaces + columns > report->width) {
            text_char(text, '\n');
            column = 0;
            spaces = indent;
        }
        column += spaces + columns;
        if (*at == '\n') {
            at++;
            column = 0;
        }
        text_spaces(text, (int)spaces);
        text_append(text, word, (size_t)(at - word));
    }
    free(lines);
}

void mention_left_out(struct text *text, const struct report *report, size_t left_out)
{
    if (!left_out)
        return;
    set_colour(text, report, COLOUR_FAINT);
    text_printf(text, "and %zu more; --limit 0 shows all", left_out);
    set_colour(text, report, COLOUR_NONE);
    text_char(text, '\n');
}
