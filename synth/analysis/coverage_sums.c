#include "synth/analysis/coverage_sums.h"

#include <inttypes.h>
#include <string.h>

static int by_declaration(const void *left, const void *right)
{
    const struct covered_function *a = left, *b = right;
    int order = a->declared_line != b->declared_line ? COMPARE(a->declared_line, b->declared_line)
                                                     : strcmp(a->declared_name, b->declared_name);

    if (order)
        return order;
    return a->is_inlined != b->is_inlined ? COMPARE(a->is_inlined, b->is_inlined)
                                          : strcmp(a->name, b->name);
}

/* Where GCC inlines a constructor or destructor, it puts 4 for the 1 or 2 in its name. */
static bool is_inlined_form(const char *inlined, const char *name)
{
    size_t at = 0;

    while (name[at] && name[at] == inlined[at])
        at++;
    return name[at] == inlined[at] ||
           (at && strchr("CD", name[at - 1]) && inlined[at] == '4' &&
            (name[at] == '1' || name[at] == '2') && strcmp(name + at + 1, inlined + at + 1) == 0);
}

/* The DWARF lacks the linker's name of a static C++ function, and may have that of an alias. */
static void name_inlined_copies(struct covered_source *source)
{
    VECTOR_SORT(source->functions, by_declaration);
    VECTOR_EACH (copy, source->functions)
        if (copy->is_inlined && copy > source->functions.items &&
            copy->declared_line == copy[-1].declared_line &&
            is_inlined_form(copy->declared_name, copy[-1].declared_name))
            copy->name = copy[-1].name;
}

static int by_name(const void *left, const void *right)
{
    const struct covered_function *a = left, *b = right;
    int order = strcmp(a->name, b->name);

    return order ? order : COMPARE(a->declared_line, b->declared_line);
}

static void sum_functions(struct covered_source *source)
{
    size_t kept = 0;

    VECTOR_SORT(source->functions, by_name);
    VECTOR_EACH (copy, source->functions) {
        if (!kept || by_name(&source->functions.items[kept - 1], copy) != 0) {
            source->functions.items[kept++] = *copy;
            continue;
        }

        struct covered_function *sum = &source->functions.items[kept - 1];

        sum->calls += copy->calls;
        sum->has_run |= copy->has_run;
        sum->line = copy->line < sum->line ? copy->line : sum->line;
    }
    source->functions.count = kept;
    /* It was called before the trace began, or entered where the compiler did not mark. */
    VECTOR_EACH (function, source->functions)
        if (function->has_run && !function->calls)
            function->calls = 1;
}

/* Such as overloads that were always inlined. The functions are in the order of their names. */
static void number_duplicate_names(struct covered_source *source, struct arena *strings)
{
    const char *previous = "";

    VECTOR_EACH (function, source->functions) {
        if (strcmp(function->name, previous) != 0) {
            previous = function->name;
            continue;
        }

        char *name = format_string("%s:%" PRIu32, function->name, function->declared_line);

        function->name = arena_copy_string(strings, name);
        free(name);
    }
}

static int functions_in_order(const void *left, const void *right)
{
    const struct covered_function *a = left, *b = right;

    return a->line != b->line ? COMPARE(a->line, b->line) : strcmp(a->name, b->name);
}

static int lines_in_order(const void *left, const void *right)
{
    const struct covered_line *a = left, *b = right;

    return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->origin, b->origin);
}

static void sum_lines(struct covered_source *source)
{
    struct covered_line *lines = source->lines.items;
    size_t kept = 0;

    VECTOR_SORT(source->lines, lines_in_order);
    VECTOR_EACH (line, source->lines)
        if (kept && lines_in_order(&lines[kept - 1], line) == 0)
            lines[kept - 1].count += line->count;
        else
            lines[kept++] = *line;
    source->lines.count = kept;
}

static void keep_highest_count(struct covered_source *source)
{
    struct covered_line *lines = source->lines.items;
    size_t kept = 0;

    VECTOR_EACH (line, source->lines)
        if (!kept || lines[kept - 1].line != line->line)
            lines[kept++] = *line;
        else if (line->count > lines[kept - 1].count)
            lines[kept - 1].count = line->count;
    source->lines.count = kept;
}

static int branches_in_order(const void *left, const void *right)
{
    const struct covered_branch *a = left, *b = right;

    return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->order, b->order);
}

void coverage_sum_up(struct covered_source *source, struct arena *strings)
{
    name_inlined_copies(source);
    sum_functions(source);
    number_duplicate_names(source, strings);
    VECTOR_SORT(source->functions, functions_in_order);
    VECTOR_EACH (function, source->functions)
        VECTOR_PUSH(source->lines,
                    (struct covered_line){function->line, SEEN_AS_CALLS, function->calls});
    sum_lines(source);
    keep_highest_count(source);
    VECTOR_SORT(source->branches, branches_in_order);
}
