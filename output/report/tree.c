/* The call tree, from callers down or from callees up, as text and as JSON. */
#include "output/report/branches.h"
#include "output/report/rows.h"
#include "output/report/terminal.h"
#include "output/text/json.h"

#include <inttypes.h>

enum {
    GUTTER = 2,
    SHARE_WIDTH = 5,
    TIME_WIDTH = 7,
    ROOM_FOR_NAME = 24,
    ROOM_FOR_TREE = 48, /* the column of self instructions gives way to it */
    DEEPEST_INDENT = 64,
    FLUSH_SIZE = 64 << 10,
};

/* Unless --limit is given. */
#define LEAST_SHARE 0.01

struct tree_printer {
    const struct report *report;
    FILE *stream;
    struct text text;
    int calls_width, count_width;
    bool shows_self, any_shortened;
    size_t used; /* by the columns of numbers */
};

static void flush_if_full(struct tree_printer *printer)
{
    if (printer->text.size > FLUSH_SIZE)
        text_flush(&printer->text, printer->stream);
}

static void put_cell(struct text *text, const char *cell, int width)
{
    text_padded(text, cell, width);
    text_spaces(text, GUTTER);
}

static void put_count(struct text *text, uint64_t count, int width)
{
    text_unsigned(text, count, width);
    text_spaces(text, GUTTER);
}

static void put_share(struct text *text, uint64_t part, uint64_t whole)
{
    put_cell(text, short_decimal(whole ? 100 * (double)part / (double)whole : 0, 1).text,
             SHARE_WIDTH);
}

/* Where there is no room to indent further, the depth is a number. Returns the columns taken. */
static size_t put_indent(struct tree_printer *printer, size_t depth)
{
    size_t width = printer->report->width, taken = printer->used + ROOM_FOR_NAME;
    size_t room = !width ? DEEPEST_INDENT : width > taken ? width - taken : 0;
    size_t step = width && room < DEEPEST_INDENT / 2 ? 1 : 2, start = printer->text.size;

    if (depth * step <= room) {
        text_spaces(&printer->text, (int)(depth * step));
    } else {
        text_padded(&printer->text, short_printf("%zu>", depth).text, (int)room);
        text_char(&printer->text, ' ');
    }
    return printer->text.size - start;
}

static void print_branch(void *self, const struct branch *branch)
{
    struct tree_printer *printer = self;
    const struct report *report = printer->report;
    struct text *text = &printer->text;
    bool is_thread = branch->label && !branch->label->function;

    if (is_thread)
        put_cell(text, "", printer->calls_width);
    else
        put_count(text, branch->calls, printer->calls_width);
    put_count(text, branch->total.instructions, printer->count_width);
    put_share(text, branch->total.instructions, report->tree->total);
    if (printer->shows_self && (is_thread || !branch->label))
        put_cell(text, "", printer->count_width);
    else if (printer->shows_self)
        put_count(text, branch->self.instructions, printer->count_width);
    if (report->timed) {
        put_cell(text, short_duration(branch->total.nanoseconds).text, TIME_WIDTH);
        put_share(text, branch->total.nanoseconds, report->tree->total_time);
    }

    size_t used = printer->used + put_indent(printer, branch->depth);

    if (!branch->label) {
        text_printf(text, "(%zu more)\n", branch->folded);
    } else {
        text_string(text, is_thread ? "thread " : "");
        used += is_thread ? strlen("thread ") : 0;
        printer->any_shortened |= !end_with_name(text, report, used, branch->label->name);
    }
    flush_if_full(printer);
}

static int width_for(uint64_t count)
{
    size_t digits = strlen(short_printf("%" PRIu64, count).text);

    return (int)(digits > strlen("CALLS") ? digits : strlen("CALLS"));
}

static void print_headings(struct tree_printer *printer)
{
    const struct report *report = printer->report;
    struct text *text = &printer->text;

    printer->calls_width = width_for(report->tree->calls);
    printer->count_width = width_for(report->tree->total);
    printer->used = (size_t)(printer->calls_width + printer->count_width) + SHARE_WIDTH +
                    (size_t)3 * GUTTER +
                    (report->timed ? TIME_WIDTH + SHARE_WIDTH + 2 * GUTTER : 0);
    printer->shows_self =
        !report->shows_callers &&
        (!report->width ||
         printer->used + (size_t)printer->count_width + GUTTER + ROOM_FOR_TREE <= report->width);
    printer->used += printer->shows_self ? (size_t)printer->count_width + GUTTER : 0;
    print_footnote(
        text, report,
        report->shows_callers
            ? "Each function's own instructions and time; under it, who called it"
            : "Instructions and time with all callees; under a function, what it called");
    set_colour(text, report, COLOUR_HEADING);
    put_cell(text, "CALLS", printer->calls_width);
    put_cell(text, report->shows_callers ? "SELF" : "TOTAL", printer->count_width);
    put_cell(text, "%", SHARE_WIDTH);
    if (printer->shows_self)
        put_cell(text, "SELF", printer->count_width);
    if (report->timed) {
        put_cell(text, "TIME", TIME_WIDTH);
        put_cell(text, "%", SHARE_WIDTH);
    }
    text_string(text, "FUNCTION");
    set_colour(text, report, COLOUR_NONE);
    text_char(text, '\n');
}

void report_tree_text(FILE *stream, const struct report *report)
{
    struct tree_printer printer = {.report = report, .stream = stream};

    print_headings(&printer);
    if (each_branch(report, report->has_limit ? 0 : LEAST_SHARE, print_branch, &printer))
        print_footnote(&printer.text, report,
                       "Small branches are folded; --limit N shows more, --under NAME one part");
    mention_shortened(&printer.text, report, printer.any_shortened);
    text_flush(&printer.text, stream);
    text_free(&printer.text);
}

static void put_cost(struct text *text, const struct report *report, const char *instructions_key,
                     const char *time_key, struct branch_cost cost)
{
    json_unsigned(text, instructions_key, cost.instructions);
    put_measure(text, time_key, report->timed, cost.nanoseconds);
}

/* The list is flat, since readers of JSON refuse to nest as deep as calls do. */
static void put_branch(void *self, const struct branch *branch)
{
    struct tree_printer *printer = self;
    const struct report *report = printer->report;
    struct text *text = &printer->text;

    if (!branch->label)
        return;

    const struct function *function = branch->label->function;

    json_key(text, NULL);
    flush_if_full(printer);
    text_string(text, "\n{");
    json_unsigned(text, "depth", branch->depth);
    json_string(text, function ? "name" : "thread", branch->label->name);
    if (function) {
        json_string(text, "file", *function->file ? function->file : NULL);
        json_unsigned(text, "calls", branch->calls);
    }
    put_cost(text, report, "instructions", "time_ns", branch->total);
    if (function && !report->shows_callers)
        put_cost(text, report, "self_instructions", "self_time_ns", branch->self);
    text_char(text, '}');
}

void report_tree_json(FILE *stream, const struct report *report)
{
    struct tree_printer printer = {.report = report, .stream = stream};
    struct text *text = &printer.text;

    open_report_json(text, report);
    put_cost(text, report, "instructions", "time_ns",
             (struct branch_cost){report->tree->total, report->tree->total_time});
    json_open(text, "tree", '[');
    each_branch(report, report->has_limit || !report->shows_callers ? 0 : LEAST_SHARE, put_branch,
                &printer);
    text_string(text, "]}\n");
    text_flush(text, stream);
    text_free(text);
}
