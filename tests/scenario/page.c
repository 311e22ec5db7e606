#include "tests/scenario/page.h"

#include "tests/support/workspace.h"

#include <stdarg.h>

#define BLANKS " \t"

void reject(const struct line *line, const char *format, ...)
{
    char cause[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    give_up("%s:%u: %s", line->path, line->number, cause);
}

static char *copy_span(struct arena *arena, const char *start, size_t size)
{
    return memcpy(arena_allocate(arena, size + 1), start, size);
}

static struct word parse_word(const struct line *line, const char **cursor, struct arena *arena)
{
    struct word word = {0};
    const char *start = *cursor;
    size_t size = strcspn(start, BLANKS ";#=\"");

    if (start[size] == '=') {
        word.key = copy_span(arena, start, size);
        start += size + 1;
    }
    bool quoted = *start == '"';

    start += quoted;
    size = strcspn(start, quoted ? "\"" : BLANKS ";#");
    if (quoted && !start[size])
        reject(line, "a quote is not closed");
    word.text = copy_span(arena, start, size);
    *cursor = start + size + quoted;
    return word;
}

static bool at_word(const char **cursor)
{
    *cursor += strspn(*cursor, BLANKS);
    return !strchr(";#", **cursor); /* which finds the terminator too */
}

bool statement_parse(struct statement *statement, const struct line *line, const char **cursor,
                     struct arena *arena)
{
    *cursor += strspn(*cursor, BLANKS ";");
    if (!at_word(cursor))
        return false;
    *statement = (struct statement){.line = line, .name = parse_word(line, cursor, arena).text};
    while (at_word(cursor)) {
        if (statement->word_count == WORD_LIMIT)
            reject(line, "more than %d words", WORD_LIMIT);
        statement->words[statement->word_count++] = parse_word(line, cursor, arena);
    }
    return true;
}

static void split_lines(struct page *page, const char *path)
{
    struct text contents = {0};

    read_whole_file(path, &contents);
    text_char(&contents, '\0');
    for (const char *start = contents.data; *start;) {
        size_t size = strcspn(start, "\n");
        bool carriage_return = size && start[size - 1] == '\r';
        struct line line = {path, (unsigned)page->lines.count + 1,
                            copy_span(&page->arena, start, size - carriage_return)};

        VECTOR_PUSH(page->lines, line);
        start += size + (start[size] == '\n');
    }
    text_free(&contents);
}

void page_read(struct page *page, const char *path)
{
    *page = (struct page){0};
    split_lines(page, arena_copy_string(&page->arena, path));
    VECTOR_EACH (line, page->lines) {
        const char *cursor = line->text;

        if (strncmp(cursor, "==", 2) == 0) {
            struct section section = {.lines = line + 1};

            cursor += 2;
            if (!statement_parse(&section.heading, line, &cursor, &page->arena))
                reject(line, "the section has no name");
            VECTOR_PUSH(page->sections, section);
        } else if (page->sections.count) {
            VECTOR_LAST(page->sections).line_count++;
        } else if (at_word(&cursor)) {
            reject(line, "only comments may come before the first section");
        }
    }
}

void page_free(struct page *page)
{
    VECTOR_FREE(page->lines);
    VECTOR_FREE(page->sections);
    arena_free(&page->arena);
}

/* The first word left that has this key, or none, and this text, or any. */
static const char *take(struct statement *statement, const char *key, const char *text)
{
    for (size_t index = 0; index < statement->word_count; index++) {
        struct word *word = &statement->words[index];
        bool same_key = key && word->key ? strcmp(key, word->key) == 0 : key == word->key;

        if (!word->taken && same_key && (!text || strcmp(text, word->text) == 0)) {
            word->taken = true;
            return word->text;
        }
    }
    return NULL;
}

bool take_flag(struct statement *statement, const char *flag)
{
    return take(statement, NULL, flag);
}

const char *take_option(struct statement *statement, const char *key, const char *fallback)
{
    const char *text = take(statement, key, NULL);

    return text ? text : fallback;
}

const char *take_word(struct statement *statement)
{
    return take(statement, NULL, NULL);
}

const char *need_word(struct statement *statement, const char *what)
{
    const char *text = take_word(statement);

    if (!text)
        reject(statement->line, "%s needs %s", statement->name, what);
    return text;
}

size_t choose(const struct statement *statement, const char *text, const char *const *names,
              size_t count)
{
    for (size_t index = 0; index < count; index++)
        if (names[index] && strcmp(names[index], text) == 0)
            return index;
    reject(statement->line, "%s does not know '%s'", statement->name, text);
}

void statement_finish(const struct statement *statement)
{
    for (size_t index = 0; index < statement->word_count; index++) {
        const struct word *word = &statement->words[index];

        if (!word->taken)
            reject(statement->line, "%s does not take '%s'", statement->name,
                   word->key ? word->key : word->text);
    }
}
