/* A scenario as text: its sections, and the statements on their lines. */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct line {
    const char *path; /* of the page */
    unsigned number;
    const char *text; /* without its line end */
};

/* `key=text`, or `text` alone. */
struct word {
    const char *key; /* NULL when there is none */
    const char *text;
    bool taken;
};

#define WORD_LIMIT 64

/* A name and its words. Whoever carries it out takes the words, flags before the others. */
struct statement {
    const struct line *line;
    const char *name;
    struct word words[WORD_LIMIT];
    size_t word_count;
};

/* A line that starts with "==", and the lines up to the next. */
struct section {
    struct statement heading;
    const struct line *lines;
    size_t line_count;
};

struct page {
    VECTOR(struct line) lines;
    VECTOR(struct section) sections;
    struct arena arena;
};

/* A mistake in a page ends the process, with the place and the cause. */
_Noreturn void reject(const struct line *line, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void page_read(struct page *page, const char *path);
void page_free(struct page *page);

/* Reads the statement at `*cursor`, in the line's text, and steps over it. False at the end. */
bool statement_parse(struct statement *statement, const struct line *line, const char **cursor,
                     struct arena *arena);

bool take_flag(struct statement *statement, const char *flag);
/* The text after `key=`, or `fallback`. */
const char *take_option(struct statement *statement, const char *key, const char *fallback);
/* The next word that has no key, or NULL. */
const char *take_word(struct statement *statement);
/* The same, when one is needed; `what` names it for the message. */
const char *need_word(struct statement *statement, const char *what);
/* The index of `text` among the names. */
size_t choose(const struct statement *statement, const char *text, const char *const *names,
              size_t count);
/* Rejects a word that nobody took. */
void statement_finish(const struct statement *statement);
