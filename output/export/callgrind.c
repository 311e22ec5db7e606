/* A profile in callgrind's format: for each function, the cost of its lines and of their calls. */
#include "output/export/export.h"
#include "output/text/printable.h"
#include "synth/annotation/code_observer.h"
#include "synth/annotation/line_costs.h"

/* Each kind of name is numbered, and spelled out only the first time. */
enum name_kind {
    NAME_OF_OBJECT,
    NAME_OF_SOURCE,
    NAME_OF_FUNCTION,
    NAME_KINDS,
};

struct callgrind_writer {
    const struct export_job *job;
    struct text text;
    struct arena arena;
    struct table numbers[NAME_KINDS];
    const struct function_lines *functions; /* by index */
    const char *home, *path; /* the source of the function, and that of the last line */
    struct table waits;      /* a struct cost for each function that stands for untraced time */
    struct cost total;
};

static void put_name(struct callgrind_writer *writer, const char *key, enum name_kind kind,
                     const char *name)
{
    struct table *numbers = &writer->numbers[kind];
    uint64_t *number = table_get_text(numbers, 0, name);
    bool is_new = !number;

    if (is_new) {
        number = ARENA_NEW(&writer->arena, uint64_t);
        *number = numbers->count + 1;
        table_put_text(numbers, 0, name, number);
    }
    text_string(&writer->text, key);
    text_string(&writer->text, "=(");
    text_unsigned(&writer->text, *number, 0);
    text_string(&writer->text, is_new ? ") " : ")");
    if (is_new)
        text_printable(&writer->text, *name ? name : UNKNOWN_PATH);
    text_char(&writer->text, '\n');
}

static uint64_t weight_of(const struct callgrind_writer *writer, struct cost cost)
{
    return writer->job->weight == WEIGHT_TIME     ? cost.nanoseconds
           : writer->job->weight == WEIGHT_CYCLES ? cost.cycles
                                                  : cost.instructions;
}

static void put_cost(struct callgrind_writer *writer, struct cost cost)
{
    if (writer->job->weight != WEIGHT_INSTRUCTIONS) {
        text_char(&writer->text, ' ');
        text_unsigned(&writer->text, weight_of(writer, cost), 0);
    }
    text_char(&writer->text, ' ');
    text_unsigned(&writer->text, cost.instructions, 0);
    text_char(&writer->text, '\n');
}

static void move_to(struct callgrind_writer *writer, const char *path)
{
    if (path != writer->path)
        put_name(writer, path == writer->home ? "fe" : "fi", NAME_OF_SOURCE, path);
    writer->path = path;
}

static void put_callee(struct callgrind_writer *writer, const struct function_code *callee,
                       uint64_t calls)
{
    const struct function_lines *target = &writer->functions[callee->function->index];

    put_name(writer, "cob", NAME_OF_OBJECT, callee->function->file);
    put_name(writer, "cfi", NAME_OF_SOURCE, target->path);
    put_name(writer, "cfn", NAME_OF_FUNCTION, callee->function->signature);
    /* Readers take the cost of no calls for the caller's own. */
    text_string(&writer->text, "calls=");
    text_unsigned(&writer->text, calls ? calls : 1, 0);
    text_char(&writer->text, ' ');
    text_unsigned(&writer->text, target->line, 0);
    text_char(&writer->text, '\n');
}

static void put_line(struct callgrind_writer *writer, const struct line_cost *line)
{
    struct cost cost = line->amount.cost;

    if (!line->callee && !cost.instructions && !weight_of(writer, cost))
        return;
    move_to(writer, line->path);
    if (line->callee)
        put_callee(writer, line->callee, line->amount.count);
    else
        writer->total = cost_plus(writer->total, cost);
    text_unsigned(&writer->text, line->line, 0);
    put_cost(writer, cost);
}

/* Readers tell functions apart by source and name, so a function must always have the same one. */
static void begin_function(struct callgrind_writer *writer, const struct function_code *code)
{
    writer->home = writer->path = writer->functions[code->function->index].path;
    text_char(&writer->text, '\n');
    put_name(writer, "ob", NAME_OF_OBJECT, code->function->file);
    put_name(writer, "fl", NAME_OF_SOURCE, writer->home);
    put_name(writer, "fn", NAME_OF_FUNCTION, code->function->signature);
}

static void put_function(struct callgrind_writer *writer, const struct function_code *code)
{
    begin_function(writer, code);
    VECTOR_EACH (line, writer->functions[code->function->index].costs) {
        if (line->callee && line->callee->function->kind == FUNCTION_UNTRACED) {
            if (writer->job->weight == WEIGHT_INSTRUCTIONS)
                continue;

            struct cost *wait = table_get_or_add(&writer->waits, (uintptr_t)line->callee, 0,
                                                 &writer->arena, sizeof(*wait));

            *wait = cost_plus(*wait, line->amount.cost);
        }
        put_line(writer, line);
    }
    move_to(writer, writer->home);
    text_flush(&writer->text, writer->job->stream);
}

static void put_profile(struct callgrind_writer *writer, const struct code_profile *profile)
{
    static const char *const events[] = {
        [WEIGHT_INSTRUCTIONS] = "events: Ir\n",
        [WEIGHT_CYCLES] = "events: Cycles Ir\n",
        [WEIGHT_TIME] = "event: ns : Time in nanoseconds\nevents: ns Ir\n",
    };

    text_string(&writer->text, "# callgrind format\nversion: 1\ncreator: pttool\ncmd: ");
    text_printable(&writer->text, writer->job->analysis->name);
    text_printf(&writer->text, "\npositions: line\n%s", events[writer->job->weight]);
    VECTOR_EACH (code, profile->functions)
        if (*code && (*code)->runs.count)
            put_function(writer, *code);
    VECTOR_EACH (code, profile->functions) {
        const struct cost *wait = table_get(&writer->waits, (uintptr_t)*code, 0);

        if (wait) {
            begin_function(writer, *code);
            put_line(writer, &(struct line_cost){writer->home, .amount.cost = *wait});
        }
    }
    text_string(&writer->text, "\ntotals:");
    put_cost(writer, writer->total);
    text_flush(&writer->text, writer->job->stream);
}

static bool has_cycles(const struct code_profile *profile)
{
    VECTOR_EACH (code, profile->functions)
        for (size_t index = 0; *code && index < (*code)->runs.count; index++)
            if ((*code)->runs.items[index]->amount.cost.cycles)
                return true;
    return false;
}

static bool write_callgrind(const struct export_job *job, struct failure *failure)
{
    struct code_profile profile = {.scope.analysis = job->analysis};
    struct callgrind_writer writer = {.job = job};
    bool gathered = code_profile_gather(&profile, job->weight != WEIGHT_INSTRUCTIONS, failure) &&
                    check_weight(job->analysis, job->weight, has_cycles(&profile), failure);

    if (gathered) {
        struct function_lines *functions = gather_line_costs(&profile, job->workers);

        writer.functions = functions;
        put_profile(&writer, &profile);
        line_costs_free(&profile, functions);
    }
    for (enum name_kind kind = 0; kind < NAME_KINDS; kind++)
        table_free(&writer.numbers[kind]);
    table_free(&writer.waits);
    arena_free(&writer.arena);
    text_free(&writer.text);
    code_profile_free(&profile);
    return gathered;
}

const struct export_format callgrind_format = {.is_weighted = true, .write = write_callgrind};
