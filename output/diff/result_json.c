#include "output/diff/result.h"

#include "output/text/json.h"

enum {
    SCHEMA_VERSION = 1
};

static const char *const side_keys[SIDES] = {"a", "b"};

static const char *or_null(const char *string)
{
    return *string ? string : NULL;
}

static void put_location_members(struct text *text, const struct run_location *location)
{
    struct location_line line = run_location_line(location);

    json_string(text, "function", or_null(location->name));
    json_string(text, "library", or_null(location->library));
    json_bool(text, "outside", location->outside);
    json_unsigned(text, "offset", location->offset);
    json_string(text, "file", line.file);
    if (line.file)
        json_unsigned(text, "line", line.line);
    else
        json_string(text, "line", NULL);
}

static void put_location(struct text *text, const char *key, const struct run_location *location)
{
    json_open(text, key, '{');
    put_location_members(text, location);
    text_char(text, '}');
}

static void put_edges(struct text *text, const char *key, const struct edge_list *list)
{
    json_open(text, key, '[');
    for (size_t index = 0; index < list->count; index++) {
        json_open(text, NULL, '{');
        json_string(text, "kind", edge_kind_name(list->edges[index]->kind));
        put_location(text, "from", list->edges[index]->from);
        put_location(text, "to", list->edges[index]->to);
        text_char(text, '}');
    }
    text_char(text, ']');
}

static void put_divergence(struct text *text, const struct divergence *divergence)
{
    json_open(text, "divergence", '{');
    json_unsigned(text, "thread", divergence->thread + 1);
    json_unsigned(text, "common_steps", divergence->common_steps);
    put_location_members(text, divergence->location);
    json_open(text, "stack", '[');
    put_location(text, NULL, divergence->location);
    for (size_t index = divergence->callers.count; index-- > 0;)
        put_location(text, NULL, divergence->callers.items[index]);
    text_char(text, ']');
    put_edges(text, "before", &divergence->before);
    for (unsigned side = 0; side < SIDES; side++)
        put_edges(text, side_keys[side], &divergence->after[side]);
    text_char(text, '}');
}

static void put_side(struct text *text, const char *key, const struct traced_run *run)
{
    json_open(text, key, '{');
    json_string(text, "name", run->name);
    json_bool(text, "baseline", run->is_baseline);
    json_string(text, "gap", run->gap != GAP_NONE ? gap_cause_name(run->gap) : NULL);
    if (!run->is_baseline) {
        json_unsigned(text, "instructions", run->instructions);
        json_unsigned(text, "compared_instructions", run_compared(run));
    }
    if (!run->counts_only) {
        json_unsigned(text, "threads", run->threads.count);
        json_unsigned(text, "steps", run_steps(run));
    }
    text_char(text, '}');
}

static void put_pair(struct text *text, const char *key, const uint64_t counts[SIDES])
{
    json_open(text, key, '{');
    for (unsigned side = 0; side < SIDES; side++)
        json_unsigned(text, side_keys[side], counts[side]);
    text_char(text, '}');
}

static void put_change(struct text *text, const struct change *change)
{
    json_open(text, NULL, '{');
    json_string(text, "name", change->name);
    json_string(text, "library", or_null(change->library));
    json_string(text, "which", or_null(change->which));
    put_pair(text, "calls", change->calls);
    put_pair(text, "instructions", change->instructions);
    json_double(text, "percent", change->percent, 4);
    json_bool(text, "exceeds", change->exceeds);
    text_char(text, '}');
}

void comparison_json(struct text *text, const struct comparison *comparison,
                     struct result_style style)
{
    static const char *const results[] = {"same", "different", "unknown"};

    json_open(text, NULL, '{');
    json_unsigned(text, "version", SCHEMA_VERSION);
    json_string(text, "result", results[comparison->verdict]);
    json_string(text, "by", comparison->by_function ? "function" : "flow");
    for (unsigned side = 0; side < SIDES; side++)
        put_side(text, side_keys[side], comparison->runs[side]);
    json_double(text, "compared_percent", comparison_share(comparison), 4);
    if (comparison->by_function)
        json_double(text, "threshold", comparison->threshold, 4);
    else
        json_unsigned(text, "differing_threads", comparison->differing_threads);
    if (comparison->differing_threads)
        put_divergence(text, &comparison->divergence);
    else
        json_string(text, "divergence", NULL);
    json_open(text, "functions", '[');
    for (size_t index = 0;
         index < comparison->changes.all.count && (!style.limit || index < style.limit); index++)
        put_change(text, &comparison->changes.all.items[index]);
    text_string(text, "]}\n");
}
