#include "decoder/process/symbol.h"

#include "decoder/dso/catalog.h"
#include "decoder/process/machine_state.h"

/* perf builds the name of a PLT entry in a buffer of this size. */
#define PLT_NAME_SIZE 1024

static const struct address_space *space_for(const struct view *view, uint8_t cpumode)
{
    bool is_guest_mode =
        cpumode == PERF_RECORD_MISC_GUEST_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_USER;

    if (is_guest_mode && !(view->thread && thread_is_in_guest(view->thread)))
        return NULL;
    if (cpumode == PERF_RECORD_MISC_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_KERNEL)
        return &view->kernel;
    return cpumode == PERF_RECORD_MISC_USER || is_guest_mode ? &view->user : NULL;
}

const struct mapping *view_find(const struct view *view, uint8_t cpumode, uint64_t address)
{
    const struct address_space *space = space_for(view, cpumode);

    return space ? address_space_find(space, address) : NULL;
}

bool view_is_kernel_address(const struct view *view, uint64_t address)
{
    return address >= (view->thread ? thread_kernel_start(view->thread) : UPPER_HALF);
}

static struct location locate(const struct mapping *mapping, uint64_t address)
{
    if (!mapping)
        return (struct location){.offset = address};

    struct location location = {
        .mapping = mapping,
        .symbol = mapping_symbol(mapping, address),
        .file_name = mapping->file->printed_name,
        .offset = mapping_offset(mapping, address),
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
    const struct mapping *mapping = view_find(view, cpumode, address);

    if (!mapping && space_for(view, cpumode))
        mapping = address_space_find(
            view_is_kernel_address(view, address) ? &view->kernel : &view->user, address);
    return locate(mapping, address);
}

const struct symbol *mapping_symbol(const struct mapping *mapping, uint64_t address)
{
    file_load_symbols(mapping->file);
    return symbol_tree_find(&mapping->file->symbols, mapping_offset(mapping, address));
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

bool file_is_demangled(const struct image_file *file)
{
    return file_demangling(file) != DEMANGLE_NOTHING;
}

const struct symbol_tree *file_symbol_tree(struct image_file *file, enum symbol_set set)
{
    if (set == PERF_SYMBOLS) {
        file_load_symbols(file);
        return &file->symbols;
    }
    file_load_all_symbols(file);
    return file->all_symbols.root ? &file->all_symbols : &file->symbols;
}

const struct symbol *file_symbols(struct image_file *file, size_t *count)
{
    file_load_symbols(file);
    *count = file->symbols.symbols.count;
    return file->symbols.symbols.items;
}
