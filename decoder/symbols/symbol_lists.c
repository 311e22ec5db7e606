#include "decoder/symbols/symbol_lists.h"

#include "decoder/files/host_file.h"
#include "decoder/files/line_reader.h"
#include "decoder/symbols/aliases.h"

#include <ctype.h>

#define BLANKS " \t"

/* A file that is not there has no lines. */
static struct line_reader open_lines(const char *path)
{
    struct line_reader lines = {0};
    struct failure ignored;

    if (is_regular_file(path))
        line_reader_open(&lines, path, &ignored);
    return lines;
}

static char *next_line(struct line_reader *lines)
{
    return lines->stream ? line_reader_next(lines) : NULL;
}

static void close_lines(struct line_reader *lines)
{
    struct failure failure;

    if (lines->stream && !line_reader_close(lines, &failure))
        warn_user("%s; the rest is left out", failure.message);
}

/* Takes a number and the blanks after it. */
static bool take_number(char **cursor, int base, uint64_t *value)
{
    char *start = *cursor;

    *value = strtoull(start, cursor, base);

    size_t blanks = strspn(*cursor, BLANKS);
    bool found = *cursor != start && blanks;

    *cursor += blanks;
    return found;
}

/* Ends the word at the cursor, and moves to the next. */
static char *take_word(char **cursor)
{
    char *word = *cursor + strspn(*cursor, BLANKS), *end = word + strcspn(word, BLANKS);

    *cursor = end + strspn(end, BLANKS);
    *end = '\0';
    return word;
}

struct kallsyms_line {
    uint64_t address;
    char type;
    const char *name, *module;
};

static bool next_kallsyms_line(struct line_reader *lines, struct kallsyms_line *line)
{
    for (char *cursor; (cursor = next_line(lines));) {
        if (!take_number(&cursor, 16, &line->address))
            continue;

        const char *type = take_word(&cursor);

        line->type = *type;
        line->name = take_word(&cursor);
        line->module = *cursor == '[' ? cursor : "";
        if (strlen(type) == 1 && *line->name)
            return true;
    }
    return false;
}

uint64_t kallsyms_address(const char *path, const char *name)
{
    struct line_reader lines = open_lines(path);
    struct kallsyms_line line;
    uint64_t address = 0;

    while (!address && next_kallsyms_line(&lines, &line))
        if (strchr("TtWwA", line.type) && !*line.module && strcmp(line.name, name) == 0)
            address = line.address;
    close_lines(&lines);
    return address;
}

/* Until the ends are known, `end` holds the line's number, which keeps the sort stable. */
static int compare_addresses(const void *one, const void *other)
{
    const struct symbol *first = one, *second = other;

    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    return COMPARE(first->end, second->end);
}

/* A symbol reaches the next, but not across the gap to another module. */
static uint64_t end_of(const struct listed_symbol *symbol, const struct listed_symbol *next)
{
    uint64_t guess = guessed_end(symbol->symbol.start);

    if (next && (strcmp(symbol->module, next->module) == 0 || next->symbol.start < guess))
        return next->symbol.start;
    return guess;
}

static void sort_and_merge(struct kallsyms *kallsyms)
{
    struct listed_symbol *symbols = kallsyms->symbols.items;
    size_t count = kallsyms->symbols.count, kept = 0;

    qsort(symbols, count, sizeof(*symbols), compare_addresses);
    /* Of the names for one address only the last gets a size, which makes it the one to keep. */
    for (size_t index = 0; index < count; index++) {
        struct listed_symbol *next = index + 1 < count ? &symbols[index + 1] : NULL;

        symbols[index].symbol.end = end_of(&symbols[index], next);
        if (!next || next->symbol.start != symbols[index].symbol.start)
            symbols[kept++] = symbols[index];
        else
            keep_as_alias(&next->symbol, &symbols[index].symbol, &kallsyms->strings);
    }
    kallsyms->symbols.count = kept;
}

bool kallsyms_read(struct kallsyms *kallsyms, const char *path)
{
    struct line_reader lines = open_lines(path);
    struct kallsyms_line line;
    const char *module = "";
    bool has_addresses = false;

    while (next_kallsyms_line(&lines, &line)) {
        if (!strchr("TtWwDdBb", line.type) || *line.name == '$')
            continue;
        if (strcmp(module, line.module) != 0)
            module = arena_copy_string(&kallsyms->strings, line.module);

        struct symbol symbol = {
            .start = line.address,
            .end = kallsyms->symbols.count,
            .raw_name = arena_copy_string(&kallsyms->strings, line.name),
            .binding = line.type == 'W'     ? STB_WEAK
                       : isupper(line.type) ? STB_GLOBAL
                                            : STB_LOCAL,
            .type = strchr("TtWw", line.type) ? STT_FUNC : STT_OBJECT,
        };

        symbol.printed_name = symbol.raw_name;
        VECTOR_PUSH(kallsyms->symbols, (struct listed_symbol){symbol, module});
        has_addresses |= line.address != 0;
    }
    close_lines(&lines);
    if (has_addresses)
        sort_and_merge(kallsyms);
    else
        kallsyms_free(kallsyms);
    return has_addresses;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
    VECTOR_FREE(kallsyms->symbols);
    arena_free(&kallsyms->strings);
}

void modules_read(const char *path, void (*visit)(void *self, const struct listed_module *module),
                  void *self)
{
    struct line_reader lines = open_lines(path);

    /* name size users dependents state address [taints] */
    for (char *cursor; (cursor = next_line(&lines));) {
        char *name = format_string("[%s]", take_word(&cursor));
        struct listed_module module = {.name = name};
        const char *address = strcasestr(cursor, " 0x");

        if (address && take_number(&cursor, 10, &module.size)) {
            module.start = strtoull(address, NULL, 16);
            visit(self, &module);
        }
        free(name);
    }
    close_lines(&lines);
}

void jit_map_read(struct symbol_tree *tree, const char *path)
{
    struct line_reader lines = open_lines(path);

    for (char *cursor; (cursor = next_line(&lines));) {
        struct symbol symbol = {.binding = STB_GLOBAL, .type = STT_FUNC};
        uint64_t size;

        /* perf skips names of one or two letters. */
        if (!take_number(&cursor, 16, &symbol.start) || !take_number(&cursor, 16, &size) ||
            strlen(cursor) < 3)
            continue;
        symbol.end = symbol.start + size;
        symbol.printed_name = symbol.raw_name = arena_copy_string(&tree->arena, cursor);
        symbol_tree_add(tree, &symbol);
    }
    close_lines(&lines);
}
