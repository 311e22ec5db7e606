#include "output/diff/cost_text.h"

#include "output/text/printable.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>

/* What fits a screen. */
enum {
    COUNT_WIDTH = 14,
    SHOWN_LINES = 3,
    SHOWN_CALLERS = 4,
    SOURCE_WIDTH = 48,
    /* A function or line is listed if it has one part in so many of the change above it. */
    NOTABLE_PART = 20,
};

static const double SHOWN_PERCENT = 0.005;

/* "1,234,567" */
static struct short_text grouped(const char *sign, uint64_t count)
{
    struct short_text digits = short_printf("%" PRIu64, count), result = short_printf("%s", sign);
    char *end = strchr(result.text, '\0');

    for (const char *digit = digits.text; *digit; digit++) {
        if (digit > digits.text && strlen(digit) % 3 == 0)
            *end++ = ',';
        *end++ = *digit;
    }
    *end = '\0';
    return result;
}

static struct short_text change_text(struct cost_pair cost)
{
    uint64_t a = cost.sides[SIDE_A], b = cost.sides[SIDE_B];

    return b >= a ? grouped("+", b - a) : grouped("-", a - b);
}

static struct short_text count_text(uint64_t count)
{
    return count ? grouped("", count) : short_printf("-");
}

static void put_counts(const struct printer *printer, struct cost_pair cost)
{
    for (unsigned side = 0; side < SIDES; side++)
        put_cell(printer, COUNT_WIDTH, count_text(cost.sides[side]).text);
}

static bool is_notable(const struct printer *printer, struct cost_pair part, struct cost_pair whole)
{
    return !printer->style.limit || fabs(cost_rise(part)) * NOTABLE_PART >= fabs(cost_rise(whole));
}

static void put_place(const struct printer *printer, struct source_place place)
{
    char *name = format_string("%s:%" PRIu32, place.file, place.line);

    put_name(printer, name);
    free(name);
}

/* A row under a function's own. */
static void begin_detail(const struct printer *printer, const char *change)
{
    put_cell(printer, COUNT_WIDTH, change);
    if (printer->style.markdown)
        text_string(printer->text, "| | ");
    begin_last_cell(printer);
}

/* As C, Rust and Go name it. Its callers are the same for every function. */
static bool is_main(const char *name)
{
    return fnmatch("@(main|*::main|main.main)", name, FNM_EXTMATCH) == 0;
}

/* The callers deep in a library, which would crowd out the program's own call into it. */
static size_t inner_callers(const struct caller_cost *const *path, size_t count)
{
    size_t outer = 0;

    while (outer < count && *path[outer]->caller->library && !call_site(path[outer]).file)
        outer++;
    return outer && outer < count ? outer - 1 : 0;
}

static void put_path(const struct printer *printer, const struct function_change *function)
{
    const struct caller_cost *const *path = function->path.items;
    size_t count = 0;

    if (is_main(function->name) || !function->path.count)
        return;
    while (count < function->path.count && !is_main(path[count++]->caller->name))
        continue;

    size_t first = printer->style.limit ? inner_callers(path, count) : 0;
    size_t shown = first + limited(count - first, printer->style.limit ? SHOWN_CALLERS : 0);

    begin_detail(printer, "");
    text_string(printer->text, first ? "called under " : "called from ");
    for (size_t index = first; index < shown; index++) {
        text_string(printer->text, index > first ? ", from " : "");
        put_function(printer, path[index]->caller->name, "");
        if (call_site(path[index]).file) {
            text_string(printer->text, " at ");
            put_place(printer, call_site(path[index]));
        }
    }
    text_string(printer->text, shown < count ? ", ..." : "");
    end_row(printer);
}

static void put_line(const struct printer *printer, const struct line_change *line)
{
    begin_detail(printer, change_text(line->cost).text);
    text_string(printer->text, "at ");
    put_place(printer, line->place);
    if (line->place.text) {
        struct text source = {0};

        text_printable_fitted(&source, line->place.text, SOURCE_WIDTH);
        text_char(&source, '\0');
        text_string(printer->text, "  ");
        put_name(printer, source.data);
        text_free(&source);
    }
    end_row(printer);
}

static void put_function_change(const struct printer *printer,
                                const struct function_change *function)
{
    size_t lines = limited(function->lines.count, printer->style.limit ? SHOWN_LINES : 0);

    put_cell(printer, COUNT_WIDTH, change_text(function->cost).text);
    put_counts(printer, function->cost);
    begin_last_cell(printer);
    put_colour(printer, BOLD);
    put_function(printer, function->name, function->library);
    put_colour(printer, NORMAL);
    end_row(printer);
    for (size_t index = 0; index < lines; index++)
        if (is_notable(printer, function->lines.items[index].cost, function->cost))
            put_line(printer, &function->lines.items[index]);
    put_path(printer, function);
}

static void put_benchmark_name(const struct printer *printer, const struct benchmark_change *change)
{
    if (*change->name)
        put_name(printer, change->name);
    else
        text_string(printer->text, printer->comparison->costs.all.count > 1 ? "(no label)" : "all");
}

/*
 * The first function has moved most in the benchmark's direction. The other rows go to the largest
 * changes either way, since inlining or a new name takes from one function what it gives another.
 */
static bool earns_row(const struct benchmark_change *change, const struct function_change *function,
                      unsigned limit)
{
    const struct function_change *other = change->functions.items + 1;
    unsigned ahead = 1;

    for (; other < change->functions.items + change->functions.count && ahead < limit; other++)
        ahead += fabs(cost_rise(other->cost)) > fabs(cost_rise(function->cost));
    return !limit || ahead < limit;
}

/* The rows add up to the benchmark's change. */
static void put_explanation(const struct printer *printer, const struct benchmark_change *change,
                            unsigned limit)
{
    static const struct column columns[] = {
        {"change", COUNT_WIDTH}, {"before", COUNT_WIDTH}, {"after", COUNT_WIDTH}, {"function", 0}};
    struct cost_pair rest = change->cost;
    size_t shown = 0;

    text_string(printer->text, "\nWhere");
    if (printer->comparison->costs.all.count > 1) {
        text_char(printer->text, ' ');
        put_benchmark_name(printer, change);
    } else {
        text_string(printer->text, " it");
    }
    text_string(printer->text, change->outcome == OUTCOME_ROSE ? " rose:\n" : " fell:\n");
    put_headings(printer, columns);
    VECTOR_EACH (function, change->functions) {
        if (shown && (shown == limit || !is_notable(printer, function->cost, change->cost) ||
                      !earns_row(change, function, limit)))
            continue;
        put_function_change(printer, function);
        shown++;
        for (unsigned side = 0; side < SIDES; side++)
            rest.sides[side] -= function->cost.sides[side];
    }
    if (rest.sides[SIDE_A] != rest.sides[SIDE_B] && is_notable(printer, rest, change->cost)) {
        put_cell(printer, COUNT_WIDTH, change_text(rest).text);
        put_counts(printer, rest);
        begin_last_cell(printer);
        text_string(printer->text, "all other functions");
        end_row(printer);
    }
}

static double noise_percent(const struct benchmark_change *change)
{
    return percent_of((double)change->noise, change->cost.sides[SIDE_A]);
}

static void put_benchmark(const struct printer *printer, const struct benchmark_change *change)
{
    static const char *const results[OUTCOMES] = {"slower", "missing", "new", "faster", "same"};

    put_cell(printer, PERCENT_WIDTH, results[change->outcome]);
    put_cell(printer, PERCENT_WIDTH,
             is_paired(change) ? percent_text(cost_percent(change->cost)).text : "");
    put_counts(printer, change->cost);
    begin_last_cell(printer);
    put_benchmark_name(printer, change);
    if (noise_percent(change) >= SHOWN_PERCENT)
        text_printf(printer->text, " (noise %.2f%%)", noise_percent(change));
    end_row(printer);
}

static void put_benchmarks(const struct printer *printer)
{
    static const struct column columns[] = {{"result", PERCENT_WIDTH},
                                            {"change", PERCENT_WIDTH},
                                            {"before", COUNT_WIDTH},
                                            {"after", COUNT_WIDTH},
                                            {"benchmark", 0}};
    const struct cost_changes *costs = &printer->comparison->costs;
    size_t changed = costs->all.count - costs->outcomes[OUTCOME_STEADY];
    size_t shown = limited(costs->all.count, 2 * printer->style.limit);

    /* None that fails, or has come or gone, is left out. */
    if (shown < changed - costs->outcomes[OUTCOME_FELL])
        shown = changed - costs->outcomes[OUTCOME_FELL];
    text_string(printer->text, printer->style.markdown ? "" : "\n");
    put_headings(printer, columns);
    for (size_t index = 0; index < shown; index++)
        put_benchmark(printer, &costs->all.items[index]);
    put_more(printer, costs->all.count - shown);
}

static void put_only_benchmark(const struct printer *printer, const struct benchmark_change *change)
{
    struct text *text = printer->text;
    double percent = cost_percent(change->cost);

    if (*change->name) {
        put_name(printer, change->name);
        text_string(text, " took ");
    }
    text_printf(text, "%s instructions, ", grouped("", change->cost.sides[SIDE_B]).text);
    if (change->cost.sides[SIDE_A] == change->cost.sides[SIDE_B])
        text_string(text, "as before");
    else
        text_printf(text, "%s %s%.2f%% from %s", percent > 0 ? "up" : "down",
                    fabs(percent) < SHOWN_PERCENT ? "under " : "", fmax(fabs(percent), 0.01),
                    grouped("", change->cost.sides[SIDE_A]).text);
    text_printf(text, "; the threshold is %g%%", printer->comparison->threshold);
    if (noise_percent(change) >= SHOWN_PERCENT)
        text_printf(text, ", plus %.2f%% for noise", noise_percent(change));
    text_char(text, '\n');
}

static void put_tally(const struct printer *printer)
{
    const struct cost_changes *costs = &printer->comparison->costs;
    const size_t *outcomes = costs->outcomes;
    size_t paired = costs->all.count - outcomes[OUTCOME_NEW] - outcomes[OUTCOME_MISSING];
    struct text *text = printer->text;

    if (!paired)
        text_string(text, "no benchmark is in both runs");
    else
        text_printf(text, "%zu of %zu benchmark%s rose by more than %g%%", outcomes[OUTCOME_ROSE],
                    paired, plural_s(paired), printer->comparison->threshold);
    if (outcomes[OUTCOME_FELL])
        text_printf(text, ", %zu fell", outcomes[OUTCOME_FELL]);
    if (outcomes[OUTCOME_NEW])
        text_printf(text, "; %zu new", outcomes[OUTCOME_NEW]);
    if (outcomes[OUTCOME_MISSING])
        text_printf(text, "; %zu missing", outcomes[OUTCOME_MISSING]);
    text_char(text, '\n');
}

void put_costs(const struct printer *printer)
{
    const struct cost_changes *costs = &printer->comparison->costs;
    const size_t *outcomes = costs->outcomes;
    enum cost_outcome explained = outcomes[OUTCOME_ROSE] ? OUTCOME_ROSE : OUTCOME_FELL;
    unsigned limit = printer->style.limit;
    /* The benchmarks that are explained share the rows. */
    size_t shown = limited(outcomes[explained], limit > 1 ? limit / 2 : limit), left = shown;
    unsigned each = shown ? limit / (unsigned)shown : 0;

    put_verdict(printer, outcomes[OUTCOME_ROSE]     ? "slower"
                         : outcomes[OUTCOME_FELL]   ? "faster"
                         : outcomes[OUTCOME_STEADY] ? "same"
                                                    : "cannot tell");

    bool is_alone = costs->all.count == 1 && is_paired(costs->all.items);

    if (is_alone)
        put_only_benchmark(printer, costs->all.items);
    else
        put_tally(printer);
    if (costs->all.count && (!is_alone || printer->style.markdown))
        put_benchmarks(printer);
    VECTOR_EACH (change, costs->all)
        if (change->outcome == explained && left) {
            put_explanation(printer, change, each);
            left--;
        }
    if (shown < outcomes[explained])
        text_string(printer->text, "\n--limit 0 explains the others too\n");
}
