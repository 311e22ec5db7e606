#include "synth/annotation/annotation.h"

#include "synth/annotation/code_observer.h"
#include "synth/annotation/loops.h"

/* What may tell how often a line ran in one copy of its function. The later is the surer. */
enum evidence {
    BY_INLINED_CALL,
    BY_INSTRUCTION,
    BY_STATEMENT, /* the optimiser moves other instructions to where they run without their line */
};

struct line_in_copy {
    enum evidence evidence;
    uint64_t count;
};

struct line_builder {
    struct annotation *annotation;
    struct annotated_function *function;
    struct table lines;  /* (path, line) */
    struct table copies; /* (line, inlined copy or NULL) */
};

static struct annotated_line *line_of(struct line_builder *builder, const char *path,
                                      uint32_t number)
{
    struct annotated_line *line = table_get(&builder->lines, (uintptr_t)path, number);

    if (!line) {
        line = ARENA_NEW(&builder->annotation->arena, struct annotated_line);
        *line = (struct annotated_line){path, .line = number};
        table_put(&builder->lines, (uintptr_t)path, number, line);
        VECTOR_PUSH(builder->function->lines, line);
    }
    return line;
}

/* The busiest of the surest counts in each copy, and the copies add up. */
static void count_line(struct line_builder *builder, struct annotated_line *line,
                       const struct instruction *instruction, enum evidence evidence,
                       uint64_t count)
{
    struct line_in_copy *copy =
        table_get_or_add(&builder->copies, (uintptr_t)line, (uintptr_t)instruction->place.copy,
                         &builder->annotation->arena, sizeof(*copy));

    if (evidence > copy->evidence || (evidence == copy->evidence && count > copy->count)) {
        line->count += count - copy->count;
        *copy = (struct line_in_copy){evidence, count};
    }
}

/* LLVM states no entry for a copy in several parts. Its calls begin where control first came in. */
static void learn_entry(struct annotation *annotation, const struct inlined_copy *copy,
                        struct instruction *instruction)
{
    if (!copy || copy->entry)
        return;

    const struct instruction *known = table_get(&annotation->entries, (uintptr_t)copy, 0);

    if (!known || instruction->order < known->order)
        table_put(&annotation->entries, (uintptr_t)copy, 0, instruction);
}

static void count_jumps(struct annotation *annotation, const struct inlined_copy *copy,
                        const struct instruction *instruction)
{
    if (!copy || !direct_jumps_of(instruction))
        return;

    uint64_t *jumps =
        table_get_or_add(&annotation->jumps, (uintptr_t)copy, direct_target_of(instruction),
                         &annotation->arena, sizeof(*jumps));

    *jumps += direct_jumps_of(instruction);
}

/* The copy's own jump back to its entry begins no call, but that of its caller's loop does. */
static uint64_t calls_at(const struct annotation *annotation, const struct instruction *instruction,
                         const struct inlined_copy *copy)
{
    if (!copy || (copy->entry != instruction->elf_address &&
                  table_get(&annotation->entries, (uintptr_t)copy, 0) != instruction))
        return 0;

    const uint64_t *jumps =
        table_get(&annotation->jumps, (uintptr_t)copy, instruction->elf_address);

    if (!jumps)
        return instruction->count;
    /* The trace may have begun inside the loop. */
    return instruction->count > *jumps ? instruction->count - *jumps : 1;
}

static void add_to_line(struct line_builder *builder, const struct instruction *instruction)
{
    struct annotated_line *line = line_of(builder, instruction->path, instruction->line);

    line->total = cost_plus(line->total, instruction->total);
    line->self = cost_plus(line->self, instruction->self);
    if (instruction->inlined) {
        uint64_t calls = calls_at(builder->annotation, instruction, instruction->place.callee);

        count_line(builder, line, instruction, BY_INLINED_CALL, calls ? calls : 1);
        VECTOR_PUSH(line->callees,
                    (struct target){instruction->inlined, NULL, true, {calls, instruction->total}});
        return;
    }
    count_line(builder, line, instruction, BY_INSTRUCTION, instruction->count);
    VECTOR_EACH (target, instruction->targets)
        if (target->function)
            VECTOR_PUSH(line->callees, *target);
}

/* Statements outside the function's lines belong to what is inlined in it, or around it. */
static void count_statements(struct line_builder *builder)
{
    const struct annotated_function *function = builder->function;
    struct line_row rows[STATEMENTS_AT_ONE_ADDRESS];
    uint32_t last = 0;

    VECTOR_EACH (line, function->lines)
        if ((*line)->path == function->path && (*line)->line > last)
            last = (*line)->line;
    VECTOR_EACH (each, function->instructions) {
        const struct instruction *instruction = *each;
        size_t count = instruction->path
                           ? read_statements(&builder->annotation->reader,
                                             dso_debug_info(instruction->map->dso),
                                             instruction->elf_address, rows, COUNT_OF(rows))
                           : 0;

        for (const struct line_row *row = rows; row < rows + count; row++)
            if (row->path == function->path && row->line >= function->line && row->line <= last)
                count_line(builder, line_of(builder, row->path, row->line), instruction,
                           BY_STATEMENT, instruction->count);
    }
}

static int by_place(const void *left, const void *right, void *function)
{
    const char *home = ((const struct annotated_function *)function)->path;
    const struct annotated_line *a = *(struct annotated_line *const *)left;
    const struct annotated_line *b = *(struct annotated_line *const *)right;

    if (a->path == b->path)
        return COMPARE(a->line, b->line);
    if (!a->path || !b->path)
        return a->path ? -1 : 1;
    return a->path == home ? -1 : b->path == home ? 1 : strcmp(a->path, b->path);
}

static void build_lines(struct annotation *annotation, struct annotated_function *function)
{
    struct line_builder builder = {annotation, .function = function};

    VECTOR_EACH (instruction, function->instructions)
        add_to_line(&builder, *instruction);
    count_statements(&builder);
    VECTOR_EACH (line, function->lines)
        target_list_finish(&(*line)->callees);
    qsort_r(function->lines.items, function->lines.count, sizeof(*function->lines.items), by_place,
            function);
    table_free(&builder.lines);
    table_free(&builder.copies);
}

static void find_line(struct annotation *annotation, struct instruction *instruction)
{
    struct code_scope *scope = &annotation->profile.scope;
    const struct inlined_copy *callee = instruction->place.callee;

    if (!instruction->map || !dso_has_dwarf(instruction->map->dso))
        return;

    struct debug_info *info = dso_debug_info(instruction->map->dso);
    struct line_row row = callee
                              ? find_call_row(info, instruction->elf_address, callee)
                              : read_line_row(&annotation->reader, info, instruction->elf_address);

    instruction->inlined = callee ? function_of_copy(scope, instruction->map, callee) : NULL;
    instruction->path = row.line ? row.path : NULL;
    instruction->line = instruction->path ? row.line : 0;
}

static struct annotated_function *function_for(struct annotation *annotation,
                                               const struct function *function)
{
    VECTOR_EACH (known, annotation->functions)
        if ((*known)->function == function)
            return *known;
    VECTOR_PUSH(annotation->functions, ARENA_NEW(&annotation->arena, struct annotated_function));
    VECTOR_LAST(annotation->functions)->function = function;
    return VECTOR_LAST(annotation->functions);
}

static void add_instruction(struct annotated_function *function, struct instruction *instruction,
                            uint64_t entry)
{
    VECTOR_PUSH(function->instructions, instruction);
    function->self = cost_plus(function->self, instruction->self);
    function->total = cost_plus(function->total, instruction->total);
    if (function->path || !instruction->path)
        return;

    struct line_row declared =
        find_declaration(dso_debug_info(instruction->map->dso), entry, instruction->place.copy);

    function->file = instruction->map->dso;
    function->path = declared.path ? declared.path : instruction->path;
    function->line = declared.path ? declared.line : instruction->line;
}

static void add_host(struct annotation *annotation, const struct function_code *code)
{
    struct code_scope *scope = &annotation->profile.scope;
    instruction_list instructions = instructions_of(code, &annotation->arena);
    uint64_t entry = code->map ? map_elf_address(code->map, code->address) : 0;
    struct annotated_function *function = NULL;

    find_loops(&instructions, entry);
    VECTOR_EACH (each, instructions) {
        struct instruction *instruction = *each;
        struct scoped_place place = instruction->place =
            place_in_scope(scope, code->function, instruction->map, instruction->address);

        instruction->host = code->function;
        VECTOR_PUSH(annotation->instructions, instruction);
        if (!place.function)
            continue;
        if (!function || function->function != place.function) {
            function = function_for(annotation, place.function);
            function->calls += place.copy ? 0 : code->calls;
        }
        learn_entry(annotation, place.copy, instruction);
        learn_entry(annotation, place.callee, instruction);
        count_jumps(annotation, place.copy, instruction);
        count_jumps(annotation, place.callee, instruction);
        find_line(annotation, instruction);
        add_instruction(function, instruction, entry);
    }
    VECTOR_FREE(instructions);
}

static int costliest_first(const void *left, const void *right)
{
    const struct annotated_function *a = *(struct annotated_function *const *)left;
    const struct annotated_function *b = *(struct annotated_function *const *)right;
    int order = compare_costs(b->total, a->total);

    return order ? order : COMPARE(a->function->index, b->function->index);
}

bool annotation_gather(struct annotation *annotation, const struct analysis *analysis,
                       const char *name, bool inlined, struct failure *failure)
{
    annotation->profile.scope = (struct code_scope){analysis, name, .inlined = inlined};
    if (!code_profile_gather(&annotation->profile, true, failure))
        return false;
    annotation->timed = session_timing(analysis->session).timed;
    VECTOR_EACH (code, annotation->profile.functions)
        if (*code && (*code)->is_followed)
            add_host(annotation, *code);
    VECTOR_EACH (function, annotation->functions) {
        VECTOR_EACH (instruction, (*function)->instructions)
            (*function)->calls += calls_at(annotation, *instruction, (*instruction)->place.copy);
        if ((*function)->path)
            build_lines(annotation, *function);
    }
    VECTOR_SORT(annotation->functions, costliest_first);
    return true;
}

bool annotation_fail_unmet(const struct annotation *annotation, struct failure *failure)
{
    const struct code_scope *scope = &annotation->profile.scope;
    struct suggestion suggestion = suggestion_for(scope->name, strlen(scope->name));
    struct analysis analysis = *scope->analysis;

    VECTOR_EACH (code, annotation->profile.functions)
        if (*code && (*code)->map)
            suggestion_consider_name(&suggestion, (*code)->function->name);
    /* An inlined function is meant only if none that was called can be. */
    if (!suggestion.qualified_count)
        VECTOR_EACH (function, scope->compared)
            suggestion_consider_qualified(&suggestion, (*function)->name);
    analysis.frames.inlined = scope->inlined;
    analysis.frames.is_never_inlined = false;
    return analysis_fail_unmet(&analysis, &suggestion, failure);
}

void annotation_free(struct annotation *annotation)
{
    VECTOR_EACH (function, annotation->functions) {
        VECTOR_EACH (line, (*function)->lines)
            VECTOR_FREE((*line)->callees);
        VECTOR_FREE((*function)->lines);
        VECTOR_FREE((*function)->instructions);
    }
    VECTOR_EACH (instruction, annotation->instructions)
        VECTOR_FREE((*instruction)->targets);
    VECTOR_FREE(annotation->instructions);
    VECTOR_FREE(annotation->functions);
    table_free(&annotation->entries);
    table_free(&annotation->jumps);
    line_reader_free(&annotation->reader);
    code_profile_free(&annotation->profile);
    arena_free(&annotation->arena);
    *annotation = (struct annotation){0};
}
