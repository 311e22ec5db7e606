#include "output/diff/baseline.h"

#include "output/diff/flow_codec.h"

#include <inttypes.h>

/* Plain ASCII survives any editor. Only the last field of a line may hold spaces. */
static void put_text(FILE *stream, const char *text, bool is_last)
{
    fputs(*text ? "" : "-", stream);
    for (const char *at = text; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        bool is_inner_space = byte == ' ' && is_last && at > text && at[1];
        bool is_lone_dash = byte == '-' && at == text && !at[1];

        if (is_inner_space ||
            (byte > ' ' && byte <= '~' && byte != '%' && !is_lone_dash && (is_last || byte != '=')))
            fputc(byte, stream);
        else
            fprintf(stream, "%%%02X", byte);
    }
    if (is_last)
        fputc('\n', stream);
}

static void put_field(FILE *stream, const char *text, bool is_last)
{
    fputc(' ', stream);
    put_text(stream, text, is_last);
}

static void put_setting(FILE *stream, const char *keyword, const char *value)
{
    if (value) {
        fputs(keyword, stream);
        put_field(stream, value, true);
    }
}

static int by_name(const void *left_pointer, const void *right_pointer)
{
    const struct run_count *left = *(struct run_count *const *)left_pointer;
    const struct run_count *right = *(struct run_count *const *)right_pointer;
    int order = COMPARE(left->kind, right->kind);

    order = order ? order : strcmp(left->library, right->library);
    order = order ? order : strcmp(left->name, right->name);
    return order ? order : strcmp(left->which, right->which);
}

static void put_count(const struct run_count *count, FILE *stream)
{
    fprintf(stream, "%s %" PRIu64 " %" PRIu64, count_kind_name(count->kind), count->calls,
            count_instructions(count));
    if (count->variable)
        fprintf(stream, " variable=%" PRIu64, count->variable);
    if (count->allowance)
        fprintf(stream, " allowance=%" PRIu64, count->allowance);
    if (*count->which) {
        fputs(" which=", stream);
        put_text(stream, count->which, false);
    }
    put_field(stream, count->library, false);
    put_field(stream, count->name, true);
}

static void put_counts(struct traced_run *run, FILE *stream)
{
    VECTOR_SORT(run->counts, by_name);
    fputs("# calls, instructions, library, function\n", stream);
    VECTOR_EACH (count, run->counts)
        if (!count_is_empty(*count))
            put_count(*count, stream);
}

/* Whether the reader would take the lines before the flow. */
static bool lines_fit(const struct traced_run *run)
{
    const struct run_scope *scope = &run->scope;
    size_t name_bytes = (scope->libraries ? strlen(scope->libraries) : 0) +
                        (scope->comms ? strlen(scope->comms) : 0);

    for (size_t index = 0; index < scope->function_count; index++)
        name_bytes += strlen(scope->functions[index]);
    VECTOR_EACH (count, run->counts)
        name_bytes += strlen((*count)->library) + strlen((*count)->name) + strlen((*count)->which);
    VECTOR_EACH (thread, run->threads)
        name_bytes += strlen((*thread)->name);
    return run->counts.count <= BASELINE_ITEM_LIMIT && run->threads.count <= BASELINE_ITEM_LIMIT &&
           name_bytes <= BASELINE_NAMES_LIMIT;
}

static bool fail_to_fit(const struct traced_run *run, struct failure *failure)
{
    return fail(failure,
                "%s: too much code ran for a baseline, whose limit is 524,288 places or steps "
                "and 64 MiB of names; narrow it with --function",
                run->name);
}

static bool put_flow(struct traced_run *run, FILE *stream, struct failure *failure)
{
    fputs("# steps, gap after them, name\n", stream);
    VECTOR_EACH (thread, run->threads) {
        fprintf(stream, "thread %" PRIu64 " %s", (*thread)->steps, gap_cause_name((*thread)->gap));
        put_field(stream, (*thread)->name, true);
    }

    struct base64_writer *writer = base64_writer_new(stream);
    bool fits = flow_encode(run, writer);
    const char *problem = base64_writer_finish(writer);

    if (problem)
        return fail(failure, "%s: cannot compress its flow: %s", run->name, problem);
    return fits || fail_to_fit(run, failure);
}

bool baseline_write(struct traced_run *run, FILE *stream, struct failure *failure)
{
    if (!lines_fit(run))
        return fail_to_fit(run, failure);
    fprintf(stream, BASELINE_MAGIC " %d\n", run->scope.as_version_1 ? 1 : BASELINE_VERSION);
    put_setting(stream, "by", run->counts_only ? "function" : "flow");
    put_setting(stream, "code", run->scope.everything ? "all" : "program");
    put_setting(stream, "library", run->scope.libraries);
    for (size_t index = 0; index < run->scope.function_count; index++)
        put_setting(stream, "function", run->scope.functions[index]);
    put_setting(stream, "comms", run->scope.comms);
    put_setting(stream, "names", run->scope.mangled ? "mangled" : NULL);
    put_setting(stream, "gap", run->gap != GAP_NONE ? gap_cause_name(run->gap) : NULL);
    put_counts(run, stream);
    if (!run->counts_only && !put_flow(run, stream, failure))
        return false;
    fputs("end\n", stream);
    return spill_file_check(&run->spill, failure);
}
