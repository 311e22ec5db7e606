/*
 * Within one copy of a function, a line ran as often as the busiest of its instructions. Its other
 * copies, as inlining and templates make, add to that.
 */
#include "synth/analysis/coverage.h"

#include "decoder/dwarf/function_copies.h"
#include "decoder/dwarf/srcline.h"
#include "decoder/process/location.h"
#include "decoder/x86/x86.h"
#include "synth/analysis/code_counts.h"
#include "synth/analysis/coverage_sums.h"
#include "synth/functions/function_index.h"

#include <string.h>

/* One line's share of the function being visited. */
struct line_in_function {
    struct covered_source *source;
    uint32_t line;
    bool is_statement;
    uint64_t address, count;
    struct placed_copy *copy; /* the inlined one that it lies in, or NULL */
};

struct placed_copy {
    const struct function_copy *code;
    struct covered_source *source; /* that declares it, or NULL */
    size_t function;               /* its index among those of the source, if it is inlined */
    struct placed_copy *next;      /* after a symbol's own copy, the inlined ones that ran */
    const struct line_in_function *opening; /* the first of its statements that ran, or NULL */
};

struct visitor {
    struct coverage *coverage;
    const struct selection *selection;
    struct function_index *functions;
    const char *symfs;
    struct table sources;             /* by hash of the path on this machine */
    struct table sources_by_spelling; /* by the address of the DWARF's path */
    uint32_t branches;

    const struct file_counts *counts;
    enum x86_mode mode;
    struct table visited; /* symbols whose entry has been listed */
    struct function_copies copies;
    struct table hosts; /* symbols to their own placed_copy */

    const struct symbol *symbol;
    bool selected;
    uint64_t entry;                     /* the symbol's address */
    struct covered_source *declared_in; /* whose last function is the symbol's, or NULL */
    VECTOR(struct line_in_function) lines;
};

/* NULL if the source is not at hand. The caller frees it. */
static char *locate(const char *symfs, const char *path)
{
    char *inside = symfs ? format_string("%s/%s", symfs, path) : NULL;
    char *found = inside ? realpath(inside, NULL) : NULL;

    free(inside);
    return found ? found : realpath(path, NULL);
}

/* Units may spell the path of one header in many ways. */
static struct covered_source *source_at(struct visitor *visitor, const char *spelling)
{
    struct covered_source *source =
        table_get(&visitor->sources_by_spelling, (uintptr_t)spelling, 0);

    if (source)
        return source;

    char *found = locate(visitor->symfs, spelling);
    const char *path = found ? found : spelling;

    source = table_get_text(&visitor->sources, 0, path);
    if (!source) {
        source = NEW(struct covered_source);
        source->path = arena_copy_string(&visitor->coverage->strings, path);
        source->is_found = found != NULL;
        table_put_text(&visitor->sources, 0, source->path, source);
        VECTOR_PUSH(visitor->coverage->sources, source);
    }
    table_put(&visitor->sources_by_spelling, (uintptr_t)spelling, 0, source);
    free(found);
    return source;
}

static bool is_cold(const struct symbol *symbol)
{
    return strstr(symbol->raw_name, ".cold") != NULL;
}

static bool is_second_part(const struct symbol *symbol)
{
    return strstr(symbol->raw_name, ".part.") != NULL;
}

/* NULL if there is none. Ends count as inside, since a statement that needs no code lies there. */
static const struct copy_range *range_at(const struct visitor *visitor,
                                         const struct function_copy *copy, uint64_t address)
{
    const struct copy_range *ranges = visitor->copies.ranges.items + copy->first_range;

    for (size_t index = 0; index < copy->range_count; index++)
        if (ranges[index].start <= address && address <= ranges[index].end)
            return &ranges[index];
    return NULL;
}

/* A line is of the function declared last before it, and the address tells of which copy. */
static struct placed_copy *inlined_copy_of(const struct visitor *visitor, struct placed_copy *host,
                                           const struct line_in_function *line)
{
    struct placed_copy *found = NULL;
    uint32_t nearest = 0;

    for (struct placed_copy *copy = host; copy; copy = copy->next) {
        if (copy->source != line->source || copy->code->line > line->line ||
            copy->code->line < nearest)
            continue;
        if (copy->code->line > nearest)
            found = NULL;
        nearest = copy->code->line;
        if (!found && copy != host &&
            (line->address == copy->code->entry || range_at(visitor, copy->code, line->address)))
            found = copy;
    }
    return found;
}

/*
 * The best witness of each line in each copy comes first. The optimiser moves stray instructions of
 * a line to where they run even if the line does not, so the start of a statement outranks them.
 */
static int by_line_then_rank(const void *left, const void *right)
{
    const struct line_in_function *a = left, *b = right;

    if (a->source != b->source)
        return COMPARE((uintptr_t)a->source, (uintptr_t)b->source);
    if (a->line != b->line)
        return COMPARE(a->line, b->line);
    if (a->is_statement != b->is_statement)
        return COMPARE(b->is_statement, a->is_statement);
    return a->copy != b->copy ? COMPARE((uintptr_t)a->copy, (uintptr_t)b->copy)
                              : COMPARE(b->count, a->count);
}

/* The second part of a split function repeats the heading, though it is not called. */
static enum line_origin origin_of(const struct visitor *visitor, uint32_t line)
{
    bool repeats = visitor->declared_in && is_second_part(visitor->symbol) &&
                   VECTOR_LAST(visitor->declared_in->functions).line == line;

    return repeats || is_cold(visitor->symbol) ? SEEN_IN_LATER_PART : SEEN_IN_FIRST_PART;
}

/* Lists the line at `index`, and returns the index of the next. */
static size_t list_line(const struct visitor *visitor, size_t index)
{
    const struct line_in_function *lines = visitor->lines.items, *first = &lines[index], *line;
    const struct line_in_function *end = lines + visitor->lines.count;
    uint64_t inlined = 0;

    for (line = first; line < end && line->source == first->source && line->line == first->line;
         line++)
        if (line->copy && line->is_statement == first->is_statement &&
            (line == first || line->copy != line[-1].copy))
            inlined += line->count;
    /* What lies in no inlined copy may have strayed from one, and so does not add to them. */
    VECTOR_PUSH(first->source->lines,
                (struct covered_line){first->line, origin_of(visitor, first->line),
                                      inlined > first->count ? inlined : first->count});
    return (size_t)(line - lines);
}

/* Where the compiler does not say how a copy was entered, the range of its first statement does. */
static void count_other_entry(const struct visitor *visitor, const struct placed_copy *copy)
{
    struct covered_function *function = &copy->source->functions.items[copy->function];
    const struct copy_range *range = range_at(visitor, copy->code, copy->opening->address);
    uint64_t calls = range ? file_counts_peak(visitor->counts, range->start, range->start) : 0;

    function->has_run = true;
    if (calls > function->calls && !(copy->code->is_entry_stated && function->calls))
        function->calls = calls;
}

static void end_function(struct visitor *visitor)
{
    struct placed_copy *host = table_get(&visitor->hosts, (uintptr_t)visitor->symbol, 0);

    VECTOR_EACH (line, visitor->lines) {
        struct placed_copy *copy = line->count ? inlined_copy_of(visitor, host, line) : NULL;

        line->copy = copy;
        if (copy && line->is_statement && (!copy->opening || line->line < copy->opening->line))
            copy->opening = line;
        if (line->count && visitor->declared_in)
            VECTOR_LAST(visitor->declared_in->functions).has_run = true;
    }
    for (struct placed_copy *copy = host; copy; copy = copy->next) {
        if (copy->opening)
            count_other_entry(visitor, copy);
        copy->opening = NULL;
    }
    VECTOR_SORT(visitor->lines, by_line_then_rank);
    for (size_t index = 0; index < visitor->lines.count;)
        index = list_line(visitor, index);
    visitor->lines.count = 0;
    visitor->symbol = NULL;
    visitor->declared_in = NULL;
}

static bool is_selected(const struct visitor *visitor, const struct map *map,
                        const struct symbol *symbol)
{
    if (!selection_limits_place(visitor->selection))
        return true;

    uint64_t start = map_address(map, symbol->start);
    struct selection_place place = {start, map->dso->short_name, map->dso->path,
                                    .function = function_index_of(visitor->functions, map, symbol),
                                    .functions = visitor->functions};

    return selection_keeps_place(visitor->selection, &place);
}

/* The mapping that holds one of the file's own addresses, and where; NULL for discarded code. */
static const struct map *mapping_of(const struct file_counts *counts, uint64_t elf_address,
                                    uint64_t *address)
{
    VECTOR_EACH (map, counts->mappings) {
        *address = (*map)->start + (elf_address - map_elf_address(*map, (*map)->start));
        if (*address >= (*map)->start && *address < (*map)->end)
            return *map;
    }
    return NULL;
}

static void visit_jumps(struct visitor *visitor, struct covered_source *source,
                        const struct line_row *row, const struct map *map, uint64_t address)
{
    struct x86_instruction instruction;
    uint8_t bytes[X86_MAX_LENGTH];

    for (uint64_t elf_address = row->start;
         elf_address < row->end && address < map->end &&
         x86_decode(bytes, map_read(map, address, bytes, sizeof(bytes)), visitor->mode,
                    &instruction);
         elf_address += instruction.length, address += instruction.length) {
        bool conditional = instruction.target == X86_CONDITIONAL;

        if (!conditional && (instruction.operation != X86_JUMP || instruction.target != X86_DIRECT))
            continue;

        uint64_t taken = file_counts_taken(visitor->counts, elf_address);
        uint64_t target =
            elf_address + instruction.length + (uint64_t)(int64_t)instruction.displacement;

        if (conditional)
            VECTOR_PUSH(source->branches,
                        (struct covered_branch){
                            row->line, visitor->branches++,
                            file_counts_peak(visitor->counts, elf_address, elf_address), taken});
        /* A loop that starts at the function's first instruction does not call it. */
        if (target == visitor->entry && visitor->declared_in) {
            uint64_t *calls = &VECTOR_LAST(visitor->declared_in->functions).calls;

            *calls -= taken < *calls ? taken : *calls;
        }
    }
}

/* Compilers name what they derive from a function after it. */
static void list_function(struct visitor *visitor, struct covered_source *source,
                          const struct line_row *row)
{
    static const char *const marks[] = {".constprop.", ".isra.", ".part.", ".lto_priv.", ".llvm."};
    const struct symbol *symbol = visitor->symbol;
    const struct placed_copy *own = table_get(&visitor->hosts, (uintptr_t)symbol, 0);
    bool is_declared = own && own->source == source;
    char *name = arena_copy_string(&visitor->coverage->strings, symbol->raw_name), *mark;
    uint64_t calls =
        is_second_part(symbol) ? 0 : file_counts_peak(visitor->counts, row->start, row->start);

    for (size_t index = 0; index < COUNT_OF(marks); index++)
        if ((mark = strstr(name, marks[index])) && mark > name)
            *mark = '\0';
    VECTOR_PUSH(source->functions, (struct covered_function){
                                       .line = row->line,
                                       .name = name,
                                       .calls = calls,
                                       .declared_name = is_declared ? own->code->name : name,
                                       .declared_line = is_declared ? own->code->line : row->line});
    visitor->declared_in = source;
    table_put(&visitor->visited, (uintptr_t)symbol, 0, source);
}

static void visit_row(void *self, const struct line_row *row)
{
    struct visitor *visitor = self;
    uint64_t address;
    const struct map *map = mapping_of(visitor->counts, row->start, &address);
    const struct symbol *symbol = map ? map_symbol(map, address) : NULL;

    if (!symbol || symbol->is_plt || !row->line)
        return;
    if (symbol != visitor->symbol) {
        end_function(visitor);
        visitor->symbol = symbol;
        visitor->selected = is_selected(visitor, map, symbol);
        visitor->entry = row->start - (map_offset(map, address) - symbol->start);
        /* The linker points the line tables of an inline function's copies at the one it kept. */
        if (row->start == visitor->entry)
            visitor->selected &= !table_get(&visitor->visited, (uintptr_t)symbol, 0);
    }
    if (!visitor->selected)
        return;

    struct covered_source *source = source_at(visitor, row->path);

    if (row->start == visitor->entry && !visitor->declared_in && !is_cold(symbol))
        list_function(visitor, source, row);
    VECTOR_PUSH(visitor->lines, (struct line_in_function){
                                    source, row->line, row->is_statement, row->start,
                                    file_counts_peak(visitor->counts, row->start, row->end), NULL});
    visit_jumps(visitor, source, row, map, address);
}

static bool any_of_copy_ran(const struct visitor *visitor, const struct function_copy *copy)
{
    const struct copy_range *ranges = visitor->copies.ranges.items + copy->first_range;

    for (size_t index = 0; index < copy->range_count; index++)
        if (file_counts_peak(visitor->counts, ranges[index].start, ranges[index].end))
            return true;
    return false;
}

/* False if the copy is not selected, or is one of those that the linker did not keep. */
static bool claim_symbol(struct visitor *visitor, const struct function_copy *code,
                         struct placed_copy *copy)
{
    uint64_t address;
    const struct map *map = mapping_of(visitor->counts, code->entry, &address);
    const struct symbol *symbol = map ? map_symbol(map, address) : NULL;

    if (!symbol || table_get(&visitor->hosts, (uintptr_t)symbol, 0) ||
        !is_selected(visitor, map, symbol))
        return false;
    table_put(&visitor->hosts, (uintptr_t)symbol, 0, copy);
    return true;
}

static void list_inlined(const struct visitor *visitor, struct placed_copy *copy,
                         struct placed_copy *host)
{
    const struct function_copy *code = copy->code;
    uint64_t calls = file_counts_peak(visitor->counts, code->entry, code->entry);

    copy->function = copy->source->functions.count;
    VECTOR_PUSH(copy->source->functions, (struct covered_function){.line = code->line,
                                                                   .name = code->name,
                                                                   .calls = calls,
                                                                   .declared_name = code->name,
                                                                   .declared_line = code->line,
                                                                   .is_inlined = true});
    if (calls || any_of_copy_ran(visitor, code)) {
        copy->next = host->next;
        host->next = copy;
    }
}

static void visit_file(struct visitor *visitor, const struct file_counts *counts)
{
    visitor->counts = counts;
    visitor->mode = dso_is_64_bit(counts->file) ? X86_MODE_64 : X86_MODE_32;
    visitor->copies = find_function_copies(dso_debug_info(counts->file));

    struct placed_copy *placed = allocate(visitor->copies.copies.count + 1, sizeof(*placed));

    for (size_t index = 0; index < visitor->copies.copies.count; index++) {
        const struct function_copy *code = &visitor->copies.copies.items[index];
        struct placed_copy *copy = &placed[index], *host = &placed[code->host];

        if (copy == host ? !claim_symbol(visitor, code, copy) : !host->code)
            continue;
        copy->code = code;
        copy->source = code->path ? source_at(visitor, code->path) : NULL;
        if (copy != host && copy->source)
            list_inlined(visitor, copy, host);
    }
    each_line_row(dso_debug_info(counts->file), visit_row, visitor);
    end_function(visitor);
    table_free(&visitor->hosts);
    free(placed);
    VECTOR_FREE(visitor->copies.copies);
    VECTOR_FREE(visitor->copies.ranges);
}

static int by_path(const void *left, const void *right)
{
    return strcmp((*(struct covered_source *const *)left)->path,
                  (*(struct covered_source *const *)right)->path);
}

static bool selects_part_of(const struct visitor *visitor, const struct map *map)
{
    struct selection_place nameless = {map->start, map->dso->short_name, map->dso->path,
                                       .function = NULL};
    size_t count;

    for (const struct symbol *symbol = dso_symbols(map->dso, &count); count--; symbol++)
        if (is_selected(visitor, map, symbol))
            return true;
    return selection_keeps_place(visitor->selection, &nameless);
}

static bool selects_nothing(const struct visitor *visitor, const struct code_counts *counts)
{
    if (!counts->files.count)
        return selection_limits_time(visitor->selection) ||
               selection_limits_context(visitor->selection);
    VECTOR_EACH (file, counts->files)
        VECTOR_EACH (map, (*file)->mappings)
            if (selects_part_of(visitor, *map))
                return false;
    return true;
}

bool coverage_gather(struct coverage *coverage, const struct analysis *analysis, const char *symfs,
                     struct failure *failure)
{
    struct code_counts counts = {0};
    struct visitor visitor = {.coverage = coverage,
                              .selection = analysis->selection,
                              .functions = analysis->functions,
                              .symfs = symfs};
    bool counted = code_counts_gather(&counts, analysis, failure);

    for (size_t index = 0; counted && index < counts.files.count; index++)
        visit_file(&visitor, counts.files.items[index]);

    size_t kept = 0;

    VECTOR_EACH (source, coverage->sources) {
        coverage_sum_up(*source, &coverage->strings);
        /* One that only declares a function has nothing to show. */
        if ((*source)->lines.count)
            coverage->sources.items[kept++] = *source;
        else
            free(*source);
    }
    coverage->sources.count = kept;
    VECTOR_SORT(coverage->sources, by_path);
    coverage->nothing_selected = !coverage->sources.count && selects_nothing(&visitor, &counts);
    table_free(&visitor.sources);
    table_free(&visitor.sources_by_spelling);
    table_free(&visitor.visited);
    VECTOR_FREE(visitor.lines);
    code_counts_free(&counts);
    return counted;
}

void coverage_free(struct coverage *coverage)
{
    VECTOR_EACH (source, coverage->sources) {
        VECTOR_FREE((*source)->lines);
        VECTOR_FREE((*source)->functions);
        VECTOR_FREE((*source)->branches);
        free(*source);
    }
    VECTOR_FREE(coverage->sources);
    arena_free(&coverage->strings);
}
