#include "decoder/process/location.h"

#include "decoder/dso/dsos.h"
#include "decoder/process/machines.h"

/* perf builds the name of a PLT entry in a buffer of this size. */
#define PLT_NAME_SIZE 1024

static const struct maps *space_for(const struct view *view, uint8_t cpumode)
{
    bool is_guest_mode =
        cpumode == PERF_RECORD_MISC_GUEST_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_USER;

    if (is_guest_mode && !(view->thread && thread_is_in_guest(view->thread)))
        return NULL;
    if (cpumode == PERF_RECORD_MISC_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_KERNEL)
        return &view->kernel;
    return cpumode == PERF_RECORD_MISC_USER || is_guest_mode ? &view->user : NULL;
}

const struct map *view_find(const struct view *view, uint8_t cpumode, uint64_t address)
{
    const struct maps *space = space_for(view, cpumode);

    return space ? maps_find(space, address) : NULL;
}

bool view_is_kernel_address(const struct view *view, uint64_t address)
{
    return address >= (view->thread ? thread_kernel_start(view->thread) : UPPER_HALF);
}

static struct location locate(const struct map *map, uint64_t address)
{
    if (!map)
        return (struct location){.offset = address};

    struct location location = {
        .map = map,
        .symbol = map_symbol(map, address),
        .file_name = map->dso->printed_name,
        .offset = map_offset(map, address),
    };

    if (location.symbol)
        location.symbol_offset = location.offset - location.symbol->start;
    return location;
}

struct location view_resolve(const struct view *view, uint8_t cpumode, uint64_t address)
{
    return locate(view_find(view, cpumode, address), address);
}

struct location view_resolve_target(const struct view *view, uint8_t cpumode, uint64_t address)
{
    const struct map *map = view_find(view, cpumode, address);

    if (!map && space_for(view, cpumode))
        map =
            maps_find(view_is_kernel_address(view, address) ? &view->kernel : &view->user, address);
    return locate(map, address);
}

const struct symbol *map_symbol(const struct map *map, uint64_t address)
{
    file_load_symbols(map->dso);
    return symbol_tree_find(&map->dso->symbols, map_offset(map, address));
}

static const char *spell(const struct symbol *symbol)
{
    char *demangled = demangle(symbol->raw_name, file_demangling(symbol->file));
    char stub[PLT_NAME_SIZE];

    if (!symbol->is_plt)
        return demangled ? file_keep(symbol->file, demangled) : symbol->raw_name;
    snprintf(stub, sizeof(stub), "%s@plt", demangled ? demangled : symbol->raw_name);
    free(demangled);
    return arena_copy_string(&symbol->file->strings, stub);
}

const char *symbol_name(const struct symbol *symbol)
{
    union {
        const struct symbol *given;
        struct symbol *writable;
    } cache = {symbol};

    if (symbol->printed_name)
        return symbol->printed_name;
    pthread_mutex_lock(&symbol->file->lock);
    if (!symbol->printed_name)
        cache.writable->printed_name = spell(symbol);
    pthread_mutex_unlock(&symbol->file->lock);
    return symbol->printed_name;
}

bool dso_is_demangled(const struct dso *file)
{
    return file_demangling(file) != DEMANGLE_NOTHING;
}

const struct symbol_tree *dso_symbol_tree(struct dso *file, enum symbol_set set)
{
    if (set == PERF_SYMBOLS) {
        file_load_symbols(file);
        return &file->symbols;
    }
    file_load_all_symbols(file);
    return file->all_symbols.root ? &file->all_symbols : &file->symbols;
}

const struct symbol *dso_symbols(struct dso *file, size_t *count)
{
    file_load_symbols(file);
    *count = file->symbols.symbols.count;
    return file->symbols.symbols.items;
}
