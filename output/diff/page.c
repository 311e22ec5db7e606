#include "output/diff/page.h"

#include <inttypes.h>

enum {
    LONG_NAME = 60
};

void page_paint(const struct page *page, const char *colour)
{
    if (page->style.colour)
        text_string(page->text, colour);
}

void page_thread(const struct page *page, size_t index)
{
    const struct run_thread *thread = comparison_thread(page->comparison, SIDE_B, index);

    if (!thread)
        thread = comparison_thread(page->comparison, SIDE_A, index);
    text_printf(page->text, "thread %zu (", index + 1);
    text_printable(page->text, thread->name);
    text_char(page->text, ')');
}

void page_side_name(const struct page *page, unsigned side)
{
    text_string(page->text, side == SIDE_A ? "A, " : "B, ");
    text_printable(page->text, page->comparison->runs[side]->name);
}

void page_function(struct text *text, const char *name)
{
    char *shorter = strlen(name) > LONG_NAME ? without_template_arguments(name, "...") : NULL;

    text_printable(text, shorter ? shorter : name);
    free(shorter);
}

void page_library(struct text *text, const char *library)
{
    if (*library) {
        text_string(text, " (");
        text_printable(text, library);
        text_char(text, ')');
    }
}

void page_amount(struct text *text, uint64_t amount, const char *noun)
{
    text_printf(text, "%" PRIu64 " %s%s", amount, noun, plural_s(amount));
}
