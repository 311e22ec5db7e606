#include "synth/capture/scope_index.h"

#include "decoder/base/suggest.h"
#include "decoder/process/location.h"
#include "synth/capture/duplicates.h"
#include "synth/functions/linkage.h"
#include "synth/functions/name_match.h"

#include <fnmatch.h>

struct file_info {
    struct dso *file;
    enum linkage linkage;
    const char *library;    /* NULL outside the scope */
    struct run_count *rest; /* outside the scope */
    struct table exports;
    struct duplicates duplicates;
    bool has_exports, has_named;
};

/* Makes a vector of pointers long enough to have the index. */
#define EXTEND_TO(vector, index)                                                                   \
    while ((vector).count <= (index))                                                              \
    VECTOR_PUSH(vector, NULL)

bool scope_index_init(struct scope_index *scope_index, struct traced_run *run,
                      struct function_index *index, struct failure *failure)
{
    *scope_index = (struct scope_index){
        .run = run, .index = index, .code = function_index_code_map(index), .raw_counts.run = run};
    return !run->scope.libraries ||
           name_list_parse(&scope_index->libraries, run->scope.libraries, failure);
}

void scope_index_free(struct scope_index *scope_index)
{
    VECTOR_EACH (file, scope_index->files) {
        if (*file) {
            table_free(&(*file)->exports);
            duplicates_free(&(*file)->duplicates);
        }
    }
    VECTOR_FREE(scope_index->files);
    VECTOR_FREE(scope_index->functions);
    VECTOR_FREE(scope_index->function_names);
    raw_counts_free(&scope_index->raw_counts);
    name_list_free(&scope_index->libraries);
}

/* "libz" and "libz.so.1" both name libz.so.1.2.13. */
static bool names_file(const char *name, const struct dso *file)
{
    const char *short_name = file->short_name;
    size_t size = strlen(name);

    return strcmp(name, file->path) == 0 ||
           (size && strncmp(name, short_name, size) == 0 && strchr(".-", short_name[size]));
}

static bool is_included(const struct scope_index *scope_index, const struct dso *file)
{
    for (size_t index = 0; index < scope_index->libraries.names.count; index++)
        if (names_file(scope_index->libraries.names.items[index], file))
            return true;
    return scope_index->run->scope.everything;
}

/* Without the version, or a process id. */
static const char *library_name(struct scope_index *scope_index, const struct dso *file)
{
    if (file->kind == DSO_JIT)
        return "[jit]";

    char *name = arena_copy_string(&scope_index->run->storage, file->short_name);
    char *suffix = strstr(name, ".so.");

    if (suffix)
        suffix[strlen(".so")] = '\0';
    return name;
}

static struct run_count *open_rest(struct scope_index *scope_index, const char *library)
{
    char *name = format_string(*library == '[' ? "%s" : "[%s]", library);
    struct run_count count = {.kind = COUNT_CALL,
                              .library = "",
                              .name = arena_copy_string(&scope_index->run->storage, name)};

    free(name);
    return raw_counts_add(&scope_index->raw_counts, (struct raw_count){.count = count});
}

static struct file_info *file_info_of(struct scope_index *scope_index, struct dso *file)
{
    uint32_t index = file->index;

    EXTEND_TO(scope_index->files, index);
    if (!scope_index->files.items[index]) {
        struct file_info *info = ARENA_NEW(&scope_index->run->storage, struct file_info);

        info->file = file;
        info->duplicates.set = scope_symbols(&scope_index->run->scope);
        info->linkage = file->kind == DSO_PROGRAM ? file_linkage(file) : LINKAGE_LIBRARY;
        if (info->linkage == LINKAGE_PROGRAM || info->linkage == LINKAGE_STATIC_PROGRAM)
            info->library = "";
        else if (is_included(scope_index, file))
            info->library = library_name(scope_index, file);
        else
            info->rest = open_rest(scope_index, library_name(scope_index, file));
        scope_index->files.items[index] = info;
    }
    return scope_index->files.items[index];
}

static const struct map *find_mapping(const struct view *view, uint64_t address)
{
    const struct map *map = maps_find(&view->user, address);

    return map ? map : maps_find(&view->kernel, address);
}

/* The symbol table will not do: its choice among aliases changes when debug files are installed. */
static const char *export_at(struct scope_index *scope_index, const struct map *map,
                             uint64_t address, enum export_kind kind)
{
    struct file_info *file = file_info_of(scope_index, map->dso);

    if (!file->has_exports && map->dso->kind == DSO_PROGRAM)
        file_list_exports(map, &file->exports, &scope_index->run->storage);
    file->has_exports = true;
    return table_get(&file->exports, map_elf_address(map, address), kind);
}

static const char *exported_name(struct scope_index *scope_index, const struct map *map,
                                 uint64_t address)
{
    const char *name = export_at(scope_index, map, address, EXPORT_FUNCTION);

    if (!name && !scope_index->run->scope.as_version_1)
        name = export_at(scope_index, map, address, EXPORT_TARGET);
    return name ? name : "";
}

/* Of a function that is not compared. */
static struct tolerance outside_tolerance(struct scope_index *scope_index, const struct view *view,
                                          const struct map *map, uint64_t address)
{
    /* A clock is read again if it ticks meanwhile. */
    static const struct tolerance of_vdso = {.kind = WORK_VARIABLE, .percent = 100, .most = 64};
    enum linkage linkage = file_info_of(scope_index, map->dso)->linkage;
    enum dso_kind kind = map->dso->kind;
    struct code_region region;

    if (linkage == LINKAGE_LOADER || kind == DSO_KERNEL || kind == DSO_MODULE ||
        kind == DSO_KSYMBOL)
        return (struct tolerance){.kind = WORK_IGNORE_SELF};
    if (kind == DSO_VDSO)
        return of_vdso;
    scope_index->code.find(scope_index->code.self, view, address, &region);
    /* Lazy binding decides whether a resolver runs, and when. */
    if (export_at(scope_index, map, region.start, EXPORT_RESOLVER))
        return (struct tolerance){.kind = WORK_IGNORE_TOTAL};
    return linkage == LINKAGE_C_LIBRARY
               ? tolerance_of_export(exported_name(scope_index, map, region.start))
               : (struct tolerance){.kind = WORK_STEADY};
}

static void describe_compared(struct scope_index *scope_index, struct function_info *info,
                              const struct function *function, const struct map *map,
                              uint64_t address)
{
    const struct run_scope *scope = &scope_index->run->scope;
    struct file_info *file = file_info_of(scope_index, map->dso);
    struct duplicate_name discriminator =
        duplicates_find(&file->duplicates, map, address, &scope_index->run->storage);

    info->is_compared = true;
    info->is_go_runtime = is_in_go_runtime(function->name);
    info->library = file->library;
    info->discriminator = scope->as_version_1 || !discriminator.source
                              ? discriminator.number
                              : (uint32_t)hash_text(discriminator.source);
    info->count = raw_counts_add(&scope_index->raw_counts,
                                 (struct raw_count){
                                     .count = {.library = file->library, .name = function->name},
                                     .program = *file->library ? NULL : function->file_name,
                                     .signature = function->signature,
                                     .source = discriminator.source,
                                 });
    if (file->linkage == LINKAGE_STATIC_PROGRAM && !scope->everything && !scope->as_version_1)
        info->tolerance = tolerance_of_symbol(function->name);
}

static void describe_string_function(struct scope_index *scope_index, struct function_info *info,
                                     const struct view *view, const struct map *map,
                                     uint64_t address)
{
    struct code_region region;

    scope_index->code.find(scope_index->code.self, view, address, &region);
    if (dso_is_64_bit(map->dso))
        info->page_branch = find_page_branch(map, region.start, region.size);
    else
        info->tolerance = tolerance_for_32_bits(info->tolerance);
}

/* The compiler may give some of a function's calls to a copy of it, or of a part. */
static bool is_copy_of(const char *name, const char *original)
{
    size_t size = strlen(original);

    return strncmp(name, original, size) == 0 &&
           fnmatch(".@(constprop|isra|part|lto_priv|llvm|specialized).[0-9]*", name + size,
                   FNM_EXTMATCH) == 0;
}

static bool is_named_by_scope(struct scope_index *scope_index, const struct function *function)
{
    const struct run_scope *scope = &scope_index->run->scope;
    bool is_named = false;

    for (size_t index = 0; index < scope->function_count; index++) {
        const char *name = scope->functions[index];

        if (scope->as_version_1
                ? same_text(name, function->name) || same_text(name, function->signature)
                : function_has_name(scope_index->index, function, name) ||
                      is_copy_of(function->name, name))
            is_named = scope_index->has_run[index] = true;
    }
    return is_named;
}

struct function_info *scope_index_add_function(struct scope_index *scope_index,
                                               const struct view *view,
                                               const struct function *function, uint64_t address)
{
    struct function_info *info = ARENA_NEW(&scope_index->run->storage, struct function_info);
    const struct map *map =
        function->kind == FUNCTION_UNTRACED ? NULL : find_mapping(view, address);
    struct file_info *file = map ? file_info_of(scope_index, map->dso) : NULL;

    /* The way through a PLT entry depends on who called it first, and on LD_BIND_NOW. */
    if (!file || (function->kind == FUNCTION_PLT_STUB && !scope_index->run->scope.everything)) {
        info->tolerance.kind = WORK_IGNORE_SELF;
    } else if (file->library) {
        describe_compared(scope_index, info, function, map, address);
    } else {
        info->tolerance = outside_tolerance(scope_index, view, map, address);
        info->count = file->rest;
    }
    if (map && info->tolerance.slow_path == SLOW_PAGE_END)
        describe_string_function(scope_index, info, view, map, address);
    info->is_named = is_named_by_scope(scope_index, function);
    if (file)
        file->has_named |= info->is_named;
    EXTEND_TO(scope_index->functions, function->index);
    scope_index->functions.items[function->index] = info;
    VECTOR_PUSH(scope_index->function_names, function->name);
    return info;
}

/* A function without a symbol is known by its address alone, so that its file can be renamed. */
static const char *signature_of(const struct function *function)
{
    return function->signature + (function->has_symbol ? 0 : strlen(function->file_name));
}

const struct run_location *scope_index_location(struct scope_index *scope_index,
                                                const struct view *view, uint64_t address)
{
    /* A part that the compiler moved away has offsets of its own. */
    static const uint64_t cold_discriminator = UINT64_C(1) << 32;
    const struct map *map = find_mapping(view, address);
    struct code_region region;

    if (!map || !file_info_of(scope_index, map->dso)->library)
        return NULL;
    scope_index->code.find(scope_index->code.self, view, address, &region);

    const struct function_info *info =
        scope_index_function(scope_index, view, region.function, address);

    if (!info->is_compared)
        return NULL;
    return run_add_location(
        scope_index->run,
        &(struct run_location){
            .library = info->library,
            .signature = signature_of(region.function),
            .offset = region.bounds_unknown ? 0 : address - region.start,
            .discriminator = info->discriminator + (region.cold ? cold_discriminator : 0),
            .name = region.function->name,
            .map = map,
            .address = address,
        });
}

const struct run_location *scope_index_outside_location(struct scope_index *scope_index,
                                                        const struct view *view, uint64_t address)
{
    const struct map *map = address ? maps_find(&view->user, address) : NULL;
    struct run_location location = {.library = "", .signature = "", .name = "", .outside = true};
    struct code_region region;

    if (map) {
        scope_index->code.find(scope_index->code.self, view, address, &region);
        if (region.function->kind == FUNCTION_PLT_STUB) {
            location.signature = region.function->signature;
            location.name = region.function->name;
        } else {
            location.signature = location.name = exported_name(scope_index, map, address);
        }
    }
    return run_add_location(scope_index->run, &location);
}

bool scope_index_has_file(const struct scope_index *scope_index, const struct dso *file)
{
    return file->index < scope_index->files.count && scope_index->files.items[file->index];
}

static bool file_may_hold_named(struct scope_index *scope_index, struct dso *file)
{
    size_t count;
    const struct symbol *symbols = dso_symbols(file, &count);

    for (const struct symbol *symbol = symbols; count--; symbol++)
        if (scope_has_function(&scope_index->run->scope, symbol->raw_name))
            return true;
    return scope_index_has_file(scope_index, file) &&
           scope_index->files.items[file->index]->has_named;
}

bool scope_index_may_hold_named(struct scope_index *scope_index, const struct view *view)
{
    const struct maps *spaces[] = {&view->user, &view->kernel};

    for (size_t index = 0; index < scope_index->run->scope.function_count; index++)
        if (!scope_index->has_run[index])
            return true;
    for (size_t index = 0; index < COUNT_OF(spaces); index++)
        for (const struct map *map = maps_next(spaces[index], 0); map;
             map = maps_next(spaces[index], map->end))
            if (file_may_hold_named(scope_index, map->dso))
                return true;
    return false;
}

const char *scope_index_unused_library(const struct scope_index *scope_index)
{
    for (size_t name = 0; name < scope_index->libraries.names.count; name++) {
        bool used = false;

        for (size_t index = 0; index < scope_index->files.count && !used; index++)
            used = scope_index->files.items[index] &&
                   names_file(scope_index->libraries.names.items[name],
                              scope_index->files.items[index]->file);
        if (!used)
            return scope_index->libraries.names.items[name];
    }
    return NULL;
}

const char *scope_index_nearest_function(const struct scope_index *scope_index, const char *name)
{
    struct suggestion suggestion = suggestion_for(name, strlen(name));

    for (size_t index = 0; index < scope_index->function_names.count; index++)
        suggestion_consider_name(&suggestion, scope_index->function_names.items[index]);
    return suggestion.nearest;
}
