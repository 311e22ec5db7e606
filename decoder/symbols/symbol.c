#include "decoder/symbols/symbol.h"

#include <stdio.h>
#include <stdlib.h>

/* perf cuts the name of a PLT entry short at this size. */
#define PLT_NAME_SIZE 1024

static const char *make_printed_name(const struct symbol *symbol)
{
    char *demangled = demangle(symbol->raw_name, symbol->names->demangling);
    const char *name = demangled ? demangled : symbol->raw_name;
    char plt_name[PLT_NAME_SIZE];

    if (symbol->is_plt)
        snprintf(plt_name, sizeof(plt_name), "%s@plt", name);
    if (symbol->is_plt || demangled)
        name = arena_copy_string(&symbol->names->strings, symbol->is_plt ? plt_name : demangled);
    free(demangled);
    return name;
}

const char *symbol_name(const struct symbol *symbol)
{
    union {
        const struct symbol *given;
        struct symbol *writable;
    } cache = {symbol};

    if (symbol->printed_name)
        return symbol->printed_name;
    pthread_mutex_lock(&symbol->names->lock);
    if (!symbol->printed_name)
        cache.writable->printed_name = make_printed_name(symbol);
    pthread_mutex_unlock(&symbol->names->lock);
    return symbol->printed_name;
}
