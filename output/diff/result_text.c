#include "output/diff/result.h"

#include "decoder/image/mapping.h"
#include "decoder/image/source.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

enum {
    SHOWN_CALLERS = 16,
    LONG_NAME = 60,
    LINE_COLUMN = 60,
    COUNT_WIDTH = 12,
    LONGEST_SOURCE = 160
};

struct page {
    struct text *text;
    const struct comparison *comparison;
    struct result_style style;
};

static const char *const side_colours[SIDES] = {"\033[31m", "\033[32m"};
static const char bold[] = "\033[1m", normal[] = "\033[0m";

static void paint(const struct page *page, const char *colour)
{
    if (page->style.colour)
        text_string(page->text, colour);
}

/* Names come from recordings, and must not steer the terminal. */
static void put_plain(struct text *text, const char *characters, size_t size)
{
    for (size_t index = 0; index < size; index++)
        text_char(text, iscntrl((unsigned char)characters[index]) ? '?' : characters[index]);
}

static void put_name(struct text *text, const char *name)
{
    put_plain(text, name, strlen(name));
}

/* A long name loses its template arguments. */
static void put_function(struct text *text, const char *name)
{
    bool is_long =
        strlen(name) > LONG_NAME && !strstr(name, "operator<") && !strstr(name, "operator>");
    unsigned depth = 0;

    for (const char *at = name; *at; at++) {
        if (is_long && *at == '<' && depth++ == 0)
            text_string(text, "<...>");
        if (!depth)
            put_plain(text, at, 1);
        depth -= depth && *at == '>';
    }
}

static void put_amount(struct text *text, uint64_t amount, const char *noun)
{
    text_printf(text, "%" PRIu64 " %s%s", amount, noun, amount == 1 ? "" : "s");
}

static void put_library(struct text *text, const char *library)
{
    if (*library) {
        text_string(text, " (");
        put_name(text, library);
        text_char(text, ')');
    }
}

static void put_place(struct text *text, const struct run_place *place)
{
    put_function(text, *place->name ? place->name : "(outside)");
    if (!place->outside && place->offset)
        text_printf(text, "+0x%" PRIx64, place->offset);
}

/* Ends a line that began at `start` with the place's source line or library, in a column. */
static void end_with_origin(struct text *text, size_t start, const struct run_place *place)
{
    struct place_line line = run_place_line(place);
    size_t width = text->size - start;

    if (line.file || *place->library) {
        text_spaces(text, width + 2 < LINE_COLUMN ? (int)(LINE_COLUMN - width) : 2);
        put_name(text, line.file ? line.file : place->library);
    }
    if (line.file)
        text_printf(text, ":%" PRIu32, line.line);
}

static void put_moves(const struct page *page, const struct move_list *list, char mark,
                      const char *colour)
{
    struct text *text = page->text;

    for (size_t index = 0; index < list->count; index++) {
        const struct run_move *move = list->moves[index];
        bool is_inner = !move->to->outside && move->kind != MOVE_CALL &&
                        strcmp(move->from->signature, move->to->signature) == 0;

        paint(page, colour);

        size_t start = text->size;

        text_printf(text, "%c %-8s", mark, move_kind_name(move->kind));
        put_place(text, move->from);
        if (is_inner) {
            text_printf(text, " -> +0x%" PRIx64, move->to->offset);
        } else if (*move->to->name ||
                   (move->kind != MOVE_RETURN && move->kind != MOVE_SYSTEM_CALL)) {
            text_string(text, " -> ");
            put_place(text, move->to);
        }
        end_with_origin(text, start, move->from->outside ? move->to : move->from);
        paint(page, normal);
        text_char(text, '\n');
    }
}

static void put_frame(struct text *text, const struct run_place *place, size_t repeats)
{
    size_t start = text->size;

    text_string(text, "  ");
    put_function(text, place->name);
    if (repeats > 1)
        text_printf(text, " (%zu times)", repeats);
    end_with_origin(text, start, place);
    text_char(text, '\n');
}

static void put_stack(struct text *text, const struct divergence *divergence)
{
    const struct run_place *const *callers = divergence->callers.items;
    size_t left = divergence->callers.count;

    text_string(text, "\nCall stack:\n");
    put_frame(text, divergence->place, 1);
    for (unsigned shown = 0; left && shown < SHOWN_CALLERS; shown++) {
        size_t repeats = 1;

        while (repeats < left && callers[left - 1 - repeats] == callers[left - 1])
            repeats++;
        put_frame(text, callers[left - 1], repeats);
        left -= repeats;
    }
    if (left)
        text_printf(text, "  and %zu more\n", left);
}

static void put_source(struct text *text, const struct run_place *place)
{
    struct place_line line = run_place_line(place);

    if (!line.file || !place->mapping)
        return;

    struct bytes source = source_text(place->mapping->file, line.path, line.line);

    for (; source.size && isspace(*source.data); source.size--)
        source.data++;
    if (source.size) {
        text_printf(text, "\n%6" PRIu32 " | ", line.line);
        put_plain(text, (const char *)source.data,
                  source.size < LONGEST_SOURCE ? source.size : LONGEST_SOURCE);
        text_char(text, '\n');
    }
}

static void put_thread(const struct page *page, size_t index)
{
    const struct run_thread *thread = comparison_thread(page->comparison, SIDE_B, index);

    if (!thread)
        thread = comparison_thread(page->comparison, SIDE_A, index);
    text_printf(page->text, "thread %zu (", index + 1);
    put_name(page->text, thread->name);
    text_char(page->text, ')');
}

static void put_side_name(const struct page *page, unsigned side)
{
    text_string(page->text, side == SIDE_A ? "A, " : "B, ");
    put_name(page->text, page->comparison->runs[side]->name);
}

static void put_divergence(const struct page *page)
{
    const struct comparison *comparison = page->comparison;
    const struct divergence *divergence = &comparison->divergence;
    struct place_line line = run_place_line(divergence->place);
    struct text *text = page->text;

    text_string(text, "the runs part in ");
    paint(page, bold);
    put_function(text, divergence->place->name);
    put_library(text, divergence->place->library);
    if (line.file) {
        text_string(text, " at ");
        put_name(text, line.file);
        text_printf(text, ":%" PRIu32, line.line);
    }
    paint(page, normal);
    text_string(text, ", after ");
    put_amount(text, divergence->common_steps, "step");
    text_string(text, " of ");
    put_thread(page, divergence->thread);
    text_char(text, '\n');
    if (comparison->differing_threads > 1)
        text_printf(text, "%zu threads differ in all.\n", comparison->differing_threads);
    put_source(text, divergence->place);
    put_stack(text, divergence);
    if (divergence->before.count)
        text_string(text, "\nBoth:\n");
    put_moves(page, &divergence->before, ' ', normal);
    for (unsigned side = 0; side < SIDES; side++) {
        text_string(text, side == SIDE_A && !divergence->before.count ? "\n" : "");
        put_side_name(page, side);
        text_string(text, ":\n");
        put_moves(page, &divergence->after[side], "-+"[side], side_colours[side]);
        if (!comparison_thread(comparison, side, divergence->thread))
            text_string(text, "  (no such thread)\n");
        else if (!divergence->after[side].count)
            text_string(text, "  (the thread has ended)\n");
    }
}

static void put_change(const struct page *page, const struct change *change)
{
    struct text *text = page->text;

    for (unsigned side = 0; side < SIDES; side++)
        text_printf(text, " %*" PRIu64, COUNT_WIDTH - 3, change->calls[side]);
    for (unsigned side = 0; side < SIDES; side++)
        text_printf(text, " %*" PRIu64, COUNT_WIDTH + 3, change->instructions[side]);
    if (isinf(change->percent))
        text_printf(text, " %9s", "new");
    else if (!change->calls[SIDE_B] && !change->instructions[SIDE_B])
        text_printf(text, " %9s", "gone");
    else
        text_printf(text, fabs(change->percent) < 10 ? " %+8.2f%%" : " %+8.0f%%", change->percent);
    text_string(text, "  ");
    put_function(text, change->name);
    put_library(text, change->library);
    text_char(text, '\n');
}

static void put_changes(const struct page *page)
{
    const struct comparison *comparison = page->comparison;
    size_t count =
        comparison->exceeding_changes ? comparison->exceeding_changes : comparison->changes.count;
    size_t shown = page->style.top && page->style.top < count ? page->style.top : count;

    if (!count)
        return;
    text_printf(page->text, "\n%s:\n %*s %*s %*s %*s %9s  function\n",
                comparison->exceeding_changes ? "Functions that changed most"
                                              : "Changes within the threshold",
                COUNT_WIDTH - 3, "calls A", COUNT_WIDTH - 3, "calls B", COUNT_WIDTH + 3,
                "instructions A", COUNT_WIDTH + 3, "instructions B", "change");
    for (size_t index = 0; index < shown; index++)
        put_change(page, &comparison->changes.items[index]);
    if (shown < count)
        text_printf(page->text, "and %zu more; --top 0 lists them all\n", count - shown);
}

static void put_gaps(const struct page *page)
{
    static const char *const reasons[GAP_CAUSES] = {
        [GAP_OVERFLOW] = "lost trace in an overflow",
        [GAP_LOST] = "lost trace",
        [GAP_NO_CODE] = "cannot be followed where its code is missing",
        [GAP_WRONG_BUILD] = "ran another build of a file than the one at hand",
        [GAP_DAMAGE] = "is damaged, or does not match its code",
        [GAP_SNAPSHOT] = "holds only snapshots of the run",
        [GAP_CUT_SHORT] = "is cut short",
    };

    for (unsigned side = 0; side < SIDES; side++) {
        if (page->comparison->runs[side]->gap != GAP_NONE) {
            text_string(page->text, "  ");
            put_side_name(page, side);
            text_printf(page->text, ", %s\n", reasons[page->comparison->runs[side]->gap]);
        }
    }
}

static void put_doubt(const struct page *page)
{
    const struct comparison *comparison = page->comparison;

    text_string(page->text, "trace is missing");
    if (comparison->agreed_steps) {
        text_string(page->text, "; before the gap, ");
        put_thread(page, comparison->unknown_thread);
        text_string(page->text, " agrees for ");
        put_amount(page->text, comparison->agreed_steps, "step");
    }
    text_char(page->text, '\n');
    put_gaps(page);
}

static void put_count_verdict(const struct page *page)
{
    const struct comparison *comparison = page->comparison;

    if (comparison->exceeding_changes)
        put_amount(page->text, comparison->exceeding_changes, "function");
    else
        text_string(page->text, "no function");
    text_string(page->text, " changed");
    if (comparison->threshold > 0)
        text_printf(page->text, " by more than %g%%", comparison->threshold);
    text_char(page->text, '\n');
}

void comparison_text(struct text *text, const struct comparison *comparison,
                     struct result_style style)
{
    static const char *const words[] = {"same", "different", "cannot tell"};
    const struct page page = {text, comparison, style};

    paint(&page, bold);
    text_string(text, words[comparison->verdict]);
    paint(&page, normal);
    text_string(text, ": ");
    if (comparison->verdict == VERDICT_UNKNOWN) {
        put_doubt(&page);
        return;
    }
    if (comparison->by_function) {
        put_count_verdict(&page);
    } else if (comparison->verdict == VERDICT_DIFFERENT) {
        put_divergence(&page);
    } else {
        put_amount(text, run_steps(comparison->runs[SIDE_B]), "step");
        text_string(text, " in ");
        put_amount(text, comparison->runs[SIDE_B]->threads.count, "thread");
        text_char(text, '\n');
    }
    put_changes(&page);
    if (comparison->runs[SIDE_A]->gap != GAP_NONE || comparison->runs[SIDE_B]->gap != GAP_NONE) {
        text_string(text, "\nCounts are not compared, since trace is missing elsewhere:\n");
        put_gaps(&page);
    }
}
