/* The text of a comparison, being written: what its files share. */
#pragma once

#include "output/diff/result.h"
#include "output/text/printable.h"

#define PAGE_BOLD "\033[1m"
#define PAGE_NORMAL "\033[0m"

struct page {
    struct text *text;
    const struct comparison *comparison;
    struct result_style style;
};

/* Adds the escape sequence, if the page has colour. */
void page_paint(const struct page *page, const char *colour);
/* "thread 2 (name)" */
void page_thread(const struct page *page, size_t index);
/* "A, name" */
void page_side_name(const struct page *page, unsigned side);
/* A long name loses its template arguments. */
void page_function(struct text *text, const char *name);
/* " (library)", or nothing for the program's own code. */
void page_library(struct text *text, const char *library);
/* "1 step", "2 steps" */
void page_amount(struct text *text, uint64_t amount, const char *noun);

/* divergence_text.c: where the runs part. It goes on with the verdict's line. */
void page_divergence(const struct page *page);
