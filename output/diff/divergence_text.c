/* Where two runs part: the source line, the call stack, and a few steps of each side. */
#include "output/diff/page.h"

#include "decoder/dwarf/srcline.h"
#include "decoder/maps/map.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    SHOWN_CALLERS = 16,
    LINE_COLUMN = 60,
    LONGEST_SOURCE = 160
};

static const char *const side_colours[SIDES] = {"\033[31m", "\033[32m"};

static void put_location(struct text *text, const struct run_location *location)
{
    page_function(text, *location->name ? location->name : "(outside)");
    if (!location->outside && location->offset)
        text_printf(text, "+0x%" PRIx64, location->offset);
}

/* Ends a line that began at `start` with the place's source line or library, in a column. */
static void end_with_origin(struct text *text, size_t start, const struct run_location *location)
{
    struct location_line line = run_location_line(location);
    size_t width = text->size - start;

    if (line.file || *location->library) {
        text_spaces(text, width + 2 < LINE_COLUMN ? (int)(LINE_COLUMN - width) : 2);
        text_printable(text, line.file ? line.file : location->library);
    }
    if (line.file)
        text_printf(text, ":%" PRIu32, line.line);
}

static void put_edges(const struct page *page, const struct edge_list *list, char mark,
                      const char *colour)
{
    struct text *text = page->text;

    for (size_t index = 0; index < list->count; index++) {
        const struct run_edge *edge = list->edges[index];
        bool is_inner = !edge->to->outside && edge->kind != EDGE_CALL &&
                        strcmp(edge->from->signature, edge->to->signature) == 0;

        page_paint(page, colour);

        size_t start = text->size;

        text_printf(text, "%c %-8s", mark, edge_kind_name(edge->kind));
        put_location(text, edge->from);
        if (is_inner) {
            text_printf(text, " -> +0x%" PRIx64, edge->to->offset);
        } else if (*edge->to->name ||
                   (edge->kind != EDGE_RETURN && edge->kind != EDGE_SYSTEM_CALL)) {
            text_string(text, " -> ");
            put_location(text, edge->to);
        }
        end_with_origin(text, start, edge->from->outside ? edge->to : edge->from);
        page_paint(page, PAGE_NORMAL);
        text_char(text, '\n');
    }
}

static void put_frame(struct text *text, const struct run_location *location, size_t repeats)
{
    size_t start = text->size;

    text_string(text, "  ");
    page_function(text, location->name);
    if (repeats > 1)
        text_printf(text, " (%zu times)", repeats);
    end_with_origin(text, start, location);
    text_char(text, '\n');
}

static void put_stack(struct text *text, const struct divergence *divergence)
{
    const struct run_location *const *callers = divergence->callers.items;
    size_t left = divergence->callers.count;

    text_string(text, "\nCall stack:\n");
    put_frame(text, divergence->location, 1);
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

static void put_source(struct text *text, const struct run_location *location)
{
    struct location_line line = run_location_line(location);

    if (!line.file || !location->map)
        return;

    struct bytes source = dso_srccode(location->map->dso, line.path, line.line);

    for (; source.size && isspace(*source.data); source.size--)
        source.data++;
    if (!source.size)
        return;

    char shown[LONGEST_SOURCE + 1];

    /* Tabs, and the CR of a CRLF, are no reason for a '?'. */
    source.size = source.size < LONGEST_SOURCE ? source.size : LONGEST_SOURCE;
    for (size_t index = 0; index < source.size; index++)
        shown[index] = (char)(isspace(source.data[index]) ? ' ' : source.data[index]);
    while (source.size && shown[source.size - 1] == ' ')
        source.size--;
    shown[source.size] = '\0';
    text_printf(text, "\n%6" PRIu32 " | ", line.line);
    text_printable(text, shown);
    text_char(text, '\n');
}

void page_divergence(const struct page *page)
{
    const struct comparison *comparison = page->comparison;
    const struct divergence *divergence = &comparison->divergence;
    struct location_line line = run_location_line(divergence->location);
    struct text *text = page->text;

    text_string(text, "the runs part in ");
    page_paint(page, PAGE_BOLD);
    page_function(text, divergence->location->name);
    page_library(text, divergence->location->library);
    if (line.file) {
        text_string(text, " at ");
        text_printable(text, line.file);
        text_printf(text, ":%" PRIu32, line.line);
    }
    page_paint(page, PAGE_NORMAL);
    text_string(text, ", after ");
    page_amount(text, divergence->common_steps, "step");
    text_string(text, " of ");
    page_thread(page, divergence->thread);
    text_char(text, '\n');
    if (comparison->differing_threads > 1)
        text_printf(text, "%zu threads differ in all.\n", comparison->differing_threads);
    put_source(text, divergence->location);
    put_stack(text, divergence);
    if (divergence->before.count)
        text_string(text, "\nBoth:\n");
    put_edges(page, &divergence->before, ' ', PAGE_NORMAL);
    for (unsigned side = 0; side < SIDES; side++) {
        text_string(text, side == SIDE_A && !divergence->before.count ? "\n" : "");
        page_side_name(page, side);
        text_string(text, ":\n");
        put_edges(page, &divergence->after[side], "-+"[side], side_colours[side]);
        if (!comparison_thread(comparison, side, divergence->thread))
            text_string(text, "  (no such thread)\n");
        else if (!divergence->after[side].count)
            text_string(text, "  (the thread has ended)\n");
    }
}
