#include "decoder/symbols/aliases.h"

#include "decoder/files/host_file.h"

/* A symbol with a size beats one without. After that, global beats local, and local beats weak. */
static int rank(const struct symbol *symbol)
{
    int binding = symbol->binding == STB_GLOBAL ? 2 : symbol->binding != STB_WEAK;

    return 3 * (symbol->end != symbol->start) + binding;
}

/* The C1 and C2 constructors, and D1 and D2 destructors, print alike and need no demangling. */
static bool print_alike(const char *one, const char *other)
{
    size_t at = 0;

    while (one[at] && one[at] == other[at])
        at++;
    if (!one[at] || !other[at])
        return one[at] == other[at];
    return at && starts_with(one, "_ZN") && (one[at - 1] == 'C' || one[at - 1] == 'D') &&
           strchr("12", one[at]) && strchr("12", other[at]) &&
           strcmp(one + at + 1, other + at + 1) == 0;
}

static bool is_better_name(const char *name, const char *rival)
{
    size_t underscores = strspn(name, "_"), rival_underscores = strspn(rival, "_");

    if (underscores != rival_underscores)
        return underscores < rival_underscores;
    if (strlen(name) != strlen(rival))
        return strlen(name) > strlen(rival);
    /* Old kernels have such an alias for each system call. */
    return starts_with(rival, "SyS") || starts_with(rival, "compat_SyS");
}

bool perf_prefers_alias(const struct symbol *later, const struct symbol *earlier,
                        enum demangling mode)
{
    if (rank(later) != rank(earlier))
        return rank(later) > rank(earlier);
    if (print_alike(later->raw_name, earlier->raw_name))
        mode = DEMANGLE_NOTHING;

    char *name = demangle(later->raw_name, mode), *rival = demangle(earlier->raw_name, mode);
    bool is_better =
        is_better_name(name ? name : later->raw_name, rival ? rival : earlier->raw_name);

    free(name);
    free(rival);
    return is_better;
}

void keep_as_alias(struct symbol *kept, const struct symbol *dropped, struct arena *arena)
{
    struct symbol *copy = arena_copy(arena, dropped, sizeof(*dropped));
    struct symbol *mine = kept->alias, *theirs = copy;

    kept->is_resolver |= dropped->is_resolver;
    /* Thousands of symbols may share a start, so only the shorter list is walked to its end. */
    for (; mine && mine->alias && theirs->alias; mine = mine->alias)
        theirs = theirs->alias;
    if (mine && !mine->alias) {
        mine->alias = copy;
        return;
    }
    if (mine)
        theirs->alias = kept->alias;
    kept->alias = copy;
}

void merge_aliases(struct symbol_tree *tree)
{
    struct symbol *kept = NULL, *next;

    for (struct symbol *symbol = symbol_tree_next(tree, NULL); symbol; symbol = next) {
        next = symbol_tree_next(tree, symbol);
        if (symbol->end == symbol->start)
            symbol->end = next ? next->start : guessed_end(symbol->start);
        if (!kept || kept->start != symbol->start) {
            kept = symbol;
            continue;
        }

        struct symbol *dropped = symbol;

        if (perf_prefers_alias(symbol, kept, tree->names->demangling)) {
            dropped = kept;
            kept = symbol;
        }
        keep_as_alias(kept, dropped, &tree->arena);
        symbol_tree_remove(tree, dropped);
    }
}
