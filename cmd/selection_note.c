#include "cmd/selection_note.h"

#include "decoder/base/suggest.h"
#include "decoder/image/machine.h"
#include "decoder/image/symbol.h"

/* The name is compared without its parameters, which few people type, and suggested with them. */
static void consider_function(struct suggestion *suggestion, const char *name)
{
    char *bare = copy_string(name);

    if (!memchr(suggestion->typed, '(', suggestion->typed_size))
        bare[strcspn(bare, "(")] = '\0';
    suggestion_consider_name(suggestion, bare);
    if (suggestion->nearest == bare)
        suggestion->nearest = name;
    free(bare);
}

static void consider_file(struct suggestion *suggestion, struct image_file *file,
                          enum selection_list list)
{
    size_t count = 0;

    if (list == SELECTION_DSOS) {
        suggestion_consider_name(suggestion, file_short_name(file));
    } else if (list == SELECTION_SYMBOLS && file_code_was_sought(file)) {
        for (const struct symbol *symbol = file_symbols(file, &count); count--; symbol++)
            consider_function(suggestion, symbol_name(symbol));
    }
}

void note_unmet_selection(const struct source *source, const struct selection *selection)
{
    static const struct {
        const char *option, *noun;
    } words[SELECTION_LISTS] = {
        [SELECTION_COMMS] = {"--comms", "thread"},
        [SELECTION_DSOS] = {"--dsos", "file"},
        [SELECTION_SYMBOLS] = {"--symbols", "function"},
    };

    for (enum selection_list list = 0; list < SELECTION_LISTS; list++) {
        const char *typed = selection_unmet(selection, list);

        if (!typed)
            continue;

        struct suggestion suggestion = suggestion_for(typed, strlen(typed));

        for (size_t index = 0; index < machine_file_count(source->machine); index++)
            consider_file(&suggestion, machine_file_at(source->machine, index), list);
        if (suggestion.nearest && strcmp(suggestion.nearest, typed) == 0)
            warn_user("%s: %s: the %s '%s' exists, but nothing in it was sampled", source->name,
                      words[list].option, words[list].noun, typed);
        else
            warn_user("%s: %s: nothing was sampled in a %s named '%s'%s", source->name,
                      words[list].option, words[list].noun, typed,
                      suggestion_remark(&suggestion, ""));
        return;
    }
}
