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

static char *skip_blanks(char *cursor)
{
    while (*cursor == ' ' || *cursor == '\t')
        cursor++;
    return cursor;
}

/* Takes a number and the blanks after it. */
static bool take_number(char **cursor, int base, uint64_t *value)
{
    char *start = *cursor, *end;

    *value = strtoull(start, &end, base);
    *cursor = skip_blanks(end);
    return end != start && *cursor != end;
}

/* The same in base 16. strtoull() would take most of the time of reading kallsyms. */
static bool take_address(char **cursor, uint64_t *address)
{
    char *end = *cursor;
    uint64_t value = 0;

    for (; isxdigit((unsigned char)*end); end++)
        value = value << 4 | (uint64_t)((*end & 15) + 9 * (*end >> 6));
    if (end - *cursor != 16 || *end != ' ')
        return take_number(cursor, 16, address);
    *address = value;
    *cursor = skip_blanks(end);
    return true;
}

/* Ends the word at the cursor, and moves to the next. */
static char *take_word(char **cursor)
{
    char *word = *cursor, *end = word + strcspn(word, BLANKS);

    *cursor = skip_blanks(end);
    *end = '\0';
    return word;
}

static bool next_kallsyms_line(struct line_reader *lines, struct kallsyms_line *line)
{
    for (char *cursor; (cursor = next_line(lines));) {
        if (!take_address(&cursor, &line->address) || !*cursor ||
            skip_blanks(cursor + 1) == cursor + 1)
            continue;
        line->type = *cursor;
        cursor = skip_blanks(cursor + 1);
        line->name = take_word(&cursor);
        line->module = *cursor == '[' ? cursor : "";
        line->number = (uint32_t)lines->number;
        return true;
    }
    return false;
}

static bool is_function(char type)
{
    return type == 'T' || type == 't' || type == 'W' || type == 'w';
}

static uint8_t binding_of(char type)
{
    return type == 'W' ? STB_WEAK : type <= 'Z' ? STB_GLOBAL : STB_LOCAL;
}

/* Passes over the lines that perf makes no symbol of. */
static bool next_symbol_line(struct line_reader *lines, struct kallsyms_line *line)
{
    while (next_kallsyms_line(lines, line))
        if ((is_function(line->type) || strchr("DdBb", line->type)) && *line->name != '$')
            return true;
    return false;
}

uint64_t kallsyms_address(const char *path, const char *name)
{
    struct line_reader lines = open_lines(path);
    struct kallsyms_line line;
    uint64_t address = 0;

    while (!address && next_kallsyms_line(&lines, &line))
        if ((is_function(line.type) || line.type == 'A') && !*line.module &&
            strcmp(line.name, name) == 0)
            address = line.address;
    close_lines(&lines);
    return address;
}

uint64_t kallsyms_find_early(const char *path, const char *name, bool any_binding)
{
    struct line_reader lines = open_lines(path);
    struct kallsyms_line line;
    uint64_t address = 0;
    bool matches = false, found = false;

    /* A name counts only if it is the last for its address, which the next line shows. */
    while (!found && next_symbol_line(&lines, &line) && line.address >= address) {
        found = matches && line.address > address;
        if (found)
            continue;
        address = line.address;
        matches = *line.name == *name && strcmp(line.name, name) == 0 &&
                  (any_binding || binding_of(line.type) == STB_GLOBAL);
    }
    lines.problem = NULL; /* kallsyms_read() tells of it */
    close_lines(&lines);
    return found ? address : 0;
}

bool kallsyms_is_usable(const char *path)
{
    struct line_reader lines = open_lines(path);
    struct kallsyms_line line;
    bool is_usable = false;

    while (!is_usable && next_symbol_line(&lines, &line))
        is_usable = line.address;
    close_lines(&lines);
    return is_usable;
}

static int compare_addresses(const void *one, const void *other)
{
    const struct kallsyms_line *first = one, *second = other;

    if (first->address != second->address)
        return COMPARE(first->address, second->address);
    return COMPARE(first->number, second->number);
}

/* The kernel's own lines come first and in order, so mostly just the modules are left to sort. */
static void sort_lines(struct kallsyms_line *lines, size_t count)
{
    size_t first = count;
    uint64_t lowest = UINT64_MAX;

    for (size_t index = count; index--;)
        if (lines[index].address > lowest)
            first = index;
        else
            lowest = lines[index].address;
    if (first < count)
        qsort(lines + first, count - first, sizeof(*lines), compare_addresses);
}

void kallsyms_read(struct kallsyms *kallsyms, const char *path)
{
    struct line_reader lines = open_lines(path);
    const char *module = "";

    for (struct kallsyms_line line; next_symbol_line(&lines, &line);) {
        if ((*module || *line.module) && strcmp(module, line.module) != 0)
            module = arena_copy_string(&kallsyms->strings, line.module);
        line.module = module;
        line.name = arena_copy_string(&kallsyms->strings, line.name);
        VECTOR_PUSH(kallsyms->lines, line);
    }
    close_lines(&lines);
    sort_lines(kallsyms->lines.items, kallsyms->lines.count);
}

/* A symbol reaches the next, but not across the gap to another module. `next` may be NULL. */
static struct symbol symbol_of_line(const struct kallsyms_line *line,
                                    const struct kallsyms_line *next)
{
    uint64_t end = guessed_end(line->address);

    if (next && (next->address < end || strcmp(line->module, next->module) == 0))
        end = next->address;
    return (struct symbol){
        .start = line->address,
        .end = end,
        .raw_name = line->name,
        .printed_name = line->name,
        .binding = binding_of(line->type),
        .type = is_function(line->type) ? STT_FUNC : STT_OBJECT,
    };
}

bool kallsyms_next(struct kallsyms_reader *reader, struct symbol *symbol)
{
    const struct kallsyms_line *lines = reader->kallsyms->lines.items;
    size_t count = reader->kallsyms->lines.count;

    while (reader->next < count) {
        size_t first = reader->next, last = first;

        /* Of the names for one address only the last gets a size, so perf keeps that one. */
        while (last + 1 < count && lines[last + 1].address == lines[first].address)
            last++;
        reader->next = last + 1;
        if (reader->module && strcmp(lines[last].module, reader->module) != 0)
            continue;
        for (size_t index = first; index <= last; index++) {
            struct symbol later =
                symbol_of_line(&lines[index], index + 1 < count ? &lines[index + 1] : NULL);

            if (index > first)
                keep_as_alias(&later, symbol, reader->aliases);
            *symbol = later;
        }
        return true;
    }
    return false;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
    VECTOR_FREE(kallsyms->lines);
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
