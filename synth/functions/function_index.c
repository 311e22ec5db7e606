#include "synth/functions/function_index.h"

#include "decoder/base/arena.h"
#include "decoder/base/table.h"
#include "decoder/dwarf/inlined_copies.h"
#include "decoder/elf/unwind_table.h"
#include "decoder/symbols/symbol_tree.h"
#include "synth/functions/function_names.h"
#include "synth/functions/special_functions.h"
#include "synth/functions/system_calls.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

struct function_index {
    struct arena arena;
    struct name_store store;
    VECTOR(const char *const *) aliases; /* by the index of a function */
    struct table by_offset;    /* (file, offset), or (resolver, 0) for the targets of an IFUNC */
    struct table by_name;      /* (file, raw name): the first of that name */
    struct table system_calls; /* (kind of MNT, number) */
    struct table inlined;      /* (hash of a file and a line, signature) */
    struct table symbols;      /* (file, raw name), once a file has an inlined function */
    code_test *keeps_jumps;    /* may be NULL */
    void *asker;
    struct function untraced[UNTRACED_CAUSES], unknown;
    pthread_mutex_t lock;       /* for what follows, which the decoder's threads use too */
    struct table unwind_tables; /* (file, 0) */
};

static void init_function(struct function_index *index, struct function *function, const char *name,
                          struct dso *file)
{
    *function = (struct function){
        .name = name,
        .signature = name,
        .file = file ? file->path : "",
        .file_name = file ? file->short_name : "",
        .first_of_name = function,
        .index = (uint32_t)index->aliases.count,
    };
    VECTOR_PUSH(index->aliases, NULL);
}

struct function_index *function_index_new(enum symbol_set set)
{
    struct function_index *index = NEW(struct function_index);

    index->store.set = set;
    pthread_mutex_init(&index->lock, NULL);
    for (enum untraced_cause cause = 0; cause < UNTRACED_CAUSES; cause++) {
        init_function(index, &index->untraced[cause], untraced_name(cause), NULL);
        index->untraced[cause].kind = FUNCTION_UNTRACED;
    }
    init_function(index, &index->unknown, "[unknown]", NULL);
    return index;
}

void function_index_free(struct function_index *index)
{
    if (!index)
        return;
    TABLE_EACH (entry, &index->unwind_tables) {
        unwind_table_free(entry->value);
        free(entry->value);
    }
    pthread_mutex_destroy(&index->lock);
    table_free(&index->unwind_tables);
    table_free(&index->by_offset);
    table_free(&index->by_name);
    table_free(&index->inlined);
    table_free(&index->symbols);
    table_free(&index->system_calls);
    VECTOR_FREE(index->aliases);
    name_store_free(&index->store);
    arena_free(&index->arena);
    free(index);
}

static const struct unwind_table *unwind_table_of(struct function_index *index, struct dso *file)
{
    pthread_mutex_lock(&index->lock);

    struct unwind_table *table = table_get(&index->unwind_tables, (uintptr_t)file, 0);

    if (!table) {
        table = NEW(struct unwind_table);
        if (file->kind == DSO_PROGRAM || file->kind == DSO_VDSO)
            unwind_table_read(table, dso_code(file));
        table_put(&index->unwind_tables, (uintptr_t)file, 0, table);
    }
    pthread_mutex_unlock(&index->lock);
    return table;
}

static const struct symbol_tree *symbols_of(const struct function_index *index,
                                            const struct map *map)
{
    return dso_symbol_tree(map->dso, index->store.set);
}

static struct function *add_function(struct function_index *index, struct dso *file,
                                     const void *key, uint64_t subkey, struct function_names names)
{
    struct function *function = ARENA_NEW(&index->arena, struct function);

    init_function(index, function, names.name, file);
    function->signature = names.signature;
    VECTOR_LAST(index->aliases) = names.aliases;
    table_put(&index->by_offset, (uintptr_t)key, subkey, function);
    return function;
}

static bool is_mangled(const char *name)
{
    return strncmp(name, "_Z", 2) == 0 || strncmp(name, "_R", 2) == 0;
}

/* Any alias may be the name that the kind is known by. */
static enum function_kind kind_of(const struct function *function, const struct symbol *symbol)
{
    enum function_kind kind = symbol->is_plt ? FUNCTION_PLT_STUB : kind_by_name(function->name);

    for (; kind == FUNCTION_ORDINARY && symbol; symbol = symbol->alias)
        if (strcmp(symbol->raw_name, function->name) != 0 && !is_mangled(symbol->raw_name))
            kind = kind_by_name(symbol->raw_name);
    return kind;
}

static struct function *named_function(struct function_index *index, const struct map *map,
                                       const struct symbol *symbol)
{
    uintptr_t file = (uintptr_t)map->dso;
    struct function *function = table_get(&index->by_offset, file, symbol->start);

    /* Each version of a generated function has a symbol of its own. */
    if (!function && map->dso->is_generated)
        function = table_get_text(&index->by_name, file, symbol->raw_name);
    if (function)
        return function;
    function = add_function(index, map->dso, map->dso, symbol->start,
                            names_of_symbol(&index->store, map, symbol));
    function->has_symbol = true;
    function->kind = kind_of(function, symbol);
    /* Baselines of version 1, which have perf's names, count it as a function. */
    if (function->kind == FUNCTION_RETURN_THUNK && index->store.set == PERF_SYMBOLS)
        function->kind = FUNCTION_ORDINARY;
    if (function->kind == FUNCTION_PLT_STUB)
        return function;

    const struct function *first = table_get_text(&index->by_name, file, symbol->raw_name);

    if (first)
        function->first_of_name = first;
    else
        table_put_text(&index->by_name, file, symbol->raw_name, function);
    return function;
}

/* The targets of one IFUNC jump into each other, and nothing tells them apart for a reader. */
static struct function *nameless_function(struct function_index *index, const struct map *map,
                                          uint64_t start)
{
    uint64_t offset = map_offset(map, start);
    const struct symbol *resolver = ifunc_resolver_at(&index->store, map, offset);
    const void *key = resolver ? (const void *)resolver : map->dso;
    uint64_t subkey = resolver ? 0 : offset;

    /* So all versions of nameless generated code at one address are one function. */
    if (map->dso->is_generated) {
        key = &map->dso->is_generated;
        subkey = start;
    }

    struct function *function = table_get(&index->by_offset, (uintptr_t)key, subkey);

    if (function)
        return function;
    function =
        add_function(index, map->dso, key, subkey, names_of_offset(&index->store, map, offset));
    function->has_symbol = resolver != NULL;
    return function;
}

/* The function that "NAME.cold" or "NAME.cold.1" was split from, or NULL. */
static const struct function *owner_of_cold_part(struct function_index *index,
                                                 const struct map *map, const struct symbol *part)
{
    size_t length = cold_part_owner_length(part);

    if (!length)
        return NULL;

    char *name = format_string("%.*s", (int)length, part->raw_name);
    const struct function *owner = table_get_text(&index->by_name, (uintptr_t)map->dso, name);

    free(name);
    if (owner)
        return owner;
    VECTOR_EACH (symbol, symbols_of(index, map)->symbols)
        for (const struct symbol *alias = symbol; alias && !symbol->is_plt;
             alias = index->store.set == ALL_SYMBOLS ? alias->alias : NULL)
            if (strncmp(alias->raw_name, part->raw_name, length) == 0 && !alias->raw_name[length])
                return named_function(index, map, symbol)->first_of_name;
    return NULL;
}

/* Narrows the region to what lies at most `below` under and less than `above` over the address. */
static void clip(struct code_region *region, uint64_t address, uint64_t below, uint64_t above)
{
    uint64_t under = address - region->start, over = region->size - under;

    under = below < under ? below : under;
    over = above < over ? above : over;
    region->start = address - under;
    region->size = under + over;
}

/* A symbol without a size reaches to the next one, over any nameless functions between them. */
static const struct symbol *covering_symbol(const struct symbol_tree *symbols,
                                            const struct unwind_table *table, const struct map *map,
                                            uint64_t address, struct code_region *region)
{
    const struct symbol *symbol = symbol_tree_find(symbols, map_offset(map, address));
    uint64_t elf_address = map_elf_address(map, address);
    struct unwind_entry entry;

    if (!symbol || symbol->is_plt)
        return symbol;
    if (unwind_table_find(table, elf_address - (map_offset(map, address) - symbol->start), &entry))
        return symbol;
    if (elf_address >= entry.end)
        return NULL;
    clip(region, address, UINT64_MAX, entry.end - elf_address);
    return symbol;
}

/* Fills in the region, except for its function. Returns its symbol, or NULL. */
static const struct symbol *bound_region(const struct symbol_tree *symbols,
                                         const struct unwind_table *table, const struct map *map,
                                         uint64_t address, struct code_region *region)
{
    *region = (struct code_region){.start = map->start, .size = map->end - map->start};

    const struct symbol *symbol = covering_symbol(symbols, table, map, address, region);
    uint64_t offset = map_offset(map, address);
    size_t before = VECTOR_COUNT_UP_TO(symbols->symbols, start, offset);

    if (before < symbols->symbols.count)
        clip(region, address, UINT64_MAX, symbols->symbols.items[before].start - offset);
    if (symbol) {
        clip(region, address, offset - symbol->start,
             symbol->end > offset ? symbol->end - offset : 1);
        /* A weak symbol in generated code names a later part of a function. */
        region->at_entry =
            offset == symbol->start && !(map->dso->is_generated && symbol->binding == STB_WEAK);
        return symbol;
    }

    uint64_t elf_address = map_elf_address(map, address);
    struct unwind_entry entry;

    region->bounds_unknown = !unwind_table_find(table, elf_address, &entry);
    region->is_patchwork = map->dso->is_generated;
    clip(region, address, elf_address - entry.start, entry.end - elf_address);
    if (before && symbols->symbols.items[before - 1].end <= offset)
        clip(region, address, offset - symbols->symbols.items[before - 1].end, UINT64_MAX);
    region->at_entry =
        region->bounds_unknown ? elf_address == table->program_entry : address == region->start;
    return NULL;
}

const struct map *map_of_code(const struct view *view, uint64_t address)
{
    const struct map *map = maps_find(&view->user, address);

    return map ? map : maps_find(&view->kernel, address);
}

static void find_region(struct function_index *index, const struct map *map, uint64_t address,
                        struct code_region *region)
{
    const struct unwind_table *table = unwind_table_of(index, map->dso);
    const struct symbol *symbol = bound_region(symbols_of(index, map), table, map, address, region);

    region->function = symbol ? owner_of_cold_part(index, map, symbol) : NULL;
    if (region->function) {
        region->cold = true;
        region->at_entry = false;
        return;
    }

    struct function *function =
        symbol ? named_function(index, map, symbol)
               : nameless_function(index, map, region->bounds_unknown ? address : region->start);

    if (region->at_entry && map_elf_address(map, address) == table->program_entry)
        function->kind = FUNCTION_ENTRY_POINT;
    else if ((region->at_entry || region->bounds_unknown) && function->kind == FUNCTION_ORDINARY)
        examine_code(function, map, region, address);
    region->function = function;
}

struct code_region function_index_region(struct function_index *index, const struct map *map,
                                         uint64_t address)
{
    struct code_region region;

    find_region(index, map, address, &region);
    return region;
}

const struct function *function_index_of(struct function_index *index, const struct map *map,
                                         const struct symbol *symbol)
{
    const struct function *owner = owner_of_cold_part(index, map, symbol);

    return owner ? owner : named_function(index, map, symbol);
}

static const struct symbol *symbol_named(struct function_index *index, const struct map *map,
                                         const char *name)
{
    uintptr_t file = (uintptr_t)map->dso;

    /* The empty name marks a file whose symbols are listed. */
    if (!table_get_text(&index->symbols, file, "")) {
        table_put_text(&index->symbols, file, "", map->dso);
        VECTOR_EACH (symbol, symbols_of(index, map)->symbols)
            for (const struct symbol *alias = symbol; alias && !symbol->is_plt;
                 alias = alias->alias)
                if (*alias->raw_name)
                    table_put_text(&index->symbols, file, alias->raw_name, symbol);
    }
    return *name ? table_get_text(&index->symbols, file, name) : NULL;
}

const struct function *function_index_inlined(struct function_index *index, const struct map *map,
                                              const char *name, uint32_t line)
{
    /* Static functions may share a plain name. */
    uint32_t telling_line = is_mangled(name) ? 0 : line;
    uint64_t key = hash_pair((uintptr_t)map->dso, telling_line);
    struct function *function = table_get_text(&index->inlined, key, name);

    if (function)
        return function;

    const struct symbol *symbol = symbol_named(index, map, name);

    if (symbol &&
        (!telling_line ||
         find_declared_line(dso_debug_info(map->dso),
                            map_elf_address(map, map_address(map, symbol->start))) == line)) {
        function = named_function(index, map, symbol);
    } else {
        struct function_names names = names_of_inlined(&index->store, map, name, line);

        /* Each instance of a Rust generic has a linkage name of its own, and all print alike. */
        function = table_get_text(&index->inlined, key, names.signature);
        if (!function)
            function = add_function(index, map->dso, names.aliases, 0, names);
        table_put_text(&index->inlined, key, names.signature, function);
    }
    table_put_text(&index->inlined, key, name, function);
    return function;
}

const char *const *function_index_aliases(const struct function_index *index,
                                          const struct function *function)
{
    static const char *const none[] = {NULL};
    const char *const *aliases = index ? index->aliases.items[function->index] : NULL;

    return aliases ? aliases : none;
}

static bool keeps_jumps_at(const struct function_index *index, const struct map *map,
                           const struct code_region *region, uint64_t address)
{
    return index->keeps_jumps &&
           index->keeps_jumps(index->asker, map, function_address(region, address));
}

static bool find(void *self, const struct view *view, uint64_t address, struct code_region *region)
{
    struct function_index *index = self;
    const struct map *map = map_of_code(view, address);

    if (map)
        find_region(index, map, address, region);
    else
        *region =
            (struct code_region){address, address != 0, &index->unknown, .bounds_unknown = true};
    region->keeps_jumps = map && keeps_jumps_at(index, map, region, address);
    return map;
}

static uint64_t landing_pad(void *self, const struct view *view, uint64_t return_address)
{
    uint64_t call = return_address - 1;
    const struct map *map = map_of_code(view, call);

    if (!map)
        return 0;

    uint64_t elf_address = map_elf_address(map, call);
    uint64_t pad = unwind_table_landing_pad(unwind_table_of(self, map->dso), elf_address);

    return pad ? pad + (call - elf_address) : 0;
}

/* A call of both tables is one function. Each also answers to "[system call]". */
static struct function *name_system_call(struct function_index *index, struct mnt call)
{
    char name[2 * SYSTEM_CALL_NAME_SIZE];

    if (*system_call_name(call))
        snprintf(name, sizeof(name), "[system call: %s]", system_call_name(call));
    else
        snprintf(name, sizeof(name), "[system call: %" PRIu32 "]", call.value);

    struct function *function = table_get_text(&index->by_name, 0, name);
    const char *aliases[] = {untraced_name(UNTRACED_SYSTEM_CALL), NULL};

    if (function)
        return function;
    function = ARENA_NEW(&index->arena, struct function);
    init_function(index, function, arena_copy_string(&index->arena, name), NULL);
    function->kind = FUNCTION_UNTRACED;
    VECTOR_LAST(index->aliases) = arena_copy(&index->arena, aliases, sizeof(aliases));
    table_put_text(&index->by_name, 0, function->name, function);
    return function;
}

static const struct function *system_call(void *self, struct mnt call)
{
    struct function_index *index = self;
    struct function *function = table_get(&index->system_calls, call.kind, call.value);

    if (!function) {
        function = name_system_call(index, call);
        table_put(&index->system_calls, call.kind, call.value, function);
    }
    return function;
}

struct code_map function_index_code_map(struct function_index *index)
{
    return (struct code_map){index, find, landing_pad, index->untraced, system_call};
}

struct code_extent function_index_extent(struct function_index *index, const struct map *map,
                                         uint64_t address)
{
    struct code_region region;

    bound_region(symbols_of(index, map), unwind_table_of(index, map->dso), map, address, &region);
    return (struct code_extent){region.start, region.size,
                                keeps_jumps_at(index, map, &region, address)};
}

void function_index_keep_jumps(struct function_index *index, code_test *keeps_jumps, void *self)
{
    index->keeps_jumps = keeps_jumps;
    index->asker = self;
}
