#include "cmd/cli/selection_note.h"

#include "decoder/base/suggest.h"
#include "decoder/process/machine.h"
#include "decoder/symbols/symbol_tree.h"
#include "output/text/text.h"
#include "synth/functions/function_index.h"
#include "synth/functions/name_match.h"

/* Those that have symbols, in the files that the trace ran in; others are not worth loading. */
struct known_functions {
    struct function_index *index;
    VECTOR(const struct function *) all;
};

static struct known_functions list_functions(const struct pttool *pt)
{
    struct known_functions known = {.index = function_index_new(ALL_SYMBOLS)};

    for (size_t index = 0; index < machine_dso_count(pt->machine); index++) {
        struct map whole = {.dso = machine_dso_at(pt->machine, index)};

        if (dso_code_was_sought(whole.dso))
            VECTOR_EACH (symbol, dso_symbol_tree(whole.dso, ALL_SYMBOLS)->symbols)
                VECTOR_PUSH(known.all, function_index_of(known.index, &whole, symbol));
    }
    return known;
}

static void known_functions_free(struct known_functions *known)
{
    function_index_free(known->index);
    VECTOR_FREE(known->all);
}

/* Names are compared without their parameters, unless the user typed some. */
static void suggest_function(struct suggestion *suggestion, const struct known_functions *known)
{
    bool has_parameters = memchr(suggestion->typed, '(', suggestion->typed_size);

    VECTOR_EACH (function, known->all) {
        if (function_has_name(known->index, *function, suggestion->typed) ||
            function_resolves(known->index, *function, suggestion->typed)) {
            suggestion->nearest = suggestion->typed;
            return;
        }
        suggestion_consider_name(suggestion,
                                 has_parameters ? (*function)->signature : (*function)->name);
    }
}

static void suggest_file(struct suggestion *suggestion, const struct pttool *pt)
{
    for (size_t index = 0; index < machine_dso_count(pt->machine); index++)
        suggestion_consider_name(suggestion, machine_dso_at(pt->machine, index)->short_name);
}

bool note_unmet_selection(const struct pttool *pt)
{
    static const struct {
        const char *option, *noun, *link;
    } words[SELECTION_LISTS] = {
        [SELECTION_PIDS] = {"--pid", "process", "numbered"},
        [SELECTION_TIDS] = {"--tid", "thread", "numbered"},
        [SELECTION_COMMS] = {"--comms", "thread", "named"},
        [SELECTION_DSOS] = {"--dsos", "file", "named"},
        [SELECTION_SYMBOLS] = {"--symbols", "function", "named"},
    };
    enum selection_list list = 0;
    const char *typed;

    while (!(typed = selection_unmet(pt->selection, list)))
        if (++list == SELECTION_LISTS)
            return false;

    struct suggestion suggestion = suggestion_for(typed, strlen(typed));
    struct known_functions known = {0};

    if (list == SELECTION_DSOS)
        suggest_file(&suggestion, pt);
    if (list == SELECTION_SYMBOLS) {
        known = list_functions(pt);
        suggest_function(&suggestion, &known);
    }
    if (suggestion.nearest && strcmp(suggestion.nearest, typed) == 0)
        warn_user("%s: %s: the %s '%s' exists, but nothing in it was sampled", pt->input.name,
                  words[list].option, words[list].noun, typed);
    else
        warn_user("%s: %s: nothing was sampled in a %s %s '%s'%s", pt->input.name,
                  words[list].option, words[list].noun, words[list].link, typed,
                  suggestion_remark(&suggestion, ""));
    known_functions_free(&known);
    return true;
}

void note_empty_window(const struct pttool *pt)
{
    const struct selection_options *options = &pt->options.selection;
    struct time_range span = options->time ? handle_time_span(pt) : (struct time_range){0};
    struct text note = {0};

    if (!options->cpus && !options->time)
        return;
    if (options->cpus)
        text_printf(&note, " --cpu %s", options->cpus);
    if (options->time)
        text_printf(&note, " --time %s", options->time);
    text_string(&note, ": no sample is among those selected");
    if (span.end && !options->relative_time) {
        text_string(&note, "; the records run from ");
        text_seconds(&note, span.start, 0, 9);
        text_string(&note, " to ");
        text_seconds(&note, span.end, 0, 9);
    }
    warn_user("%s:%.*s", pt->input.name, (int)note.size, note.data);
    text_free(&note);
}

static bool has_any_function(const struct known_functions *known,
                             const struct function_list *wanted)
{
    VECTOR_EACH (function, known->all)
        if (function_list_has(wanted, known->index, *function))
            return true;
    return false;
}

void note_unknown_functions(const struct pttool *pt, const char *option, const char *list)
{
    /* A file of names may be a pipe, which cannot be read again. */
    if (!list || strstr(list, "file://"))
        return;

    struct known_functions known = list_functions(pt);
    struct function_list wanted = {0};
    struct failure ignored;

    if (function_list_parse(&wanted, list, &ignored) && !has_any_function(&known, &wanted)) {
        struct suggestion suggestion = suggestion_for(list, strlen(list));

        suggest_function(&suggestion, &known);
        warn_user("%s: %s: no function is named '%s'%s", pt->input.name, option, list,
                  suggestion_remark(&suggestion, ""));
    }
    function_list_free(&wanted);
    known_functions_free(&known);
}
