#include "synth/diff/atlas.h"

#include "decoder/base/suggest.h"
#include "decoder/process/location.h"
#include "synth/diff/linkage.h"
#include "synth/diff/twins.h"
#include "synth/functions/name_match.h"

#include <fnmatch.h>

struct charted_file {
    struct dso *file;
    enum linkage linkage;
    const char *library;    /* NULL outside the scope */
    struct run_count *rest; /* outside the scope */
    struct table exports;
    struct twins twins;
    bool has_exports, has_chosen;
};

/* Makes a vector of pointers long enough to have the index. */
#define EXTEND_TO(vector, index)                                                                   \
    while ((vector).count <= (index))                                                              \
    VECTOR_PUSH(vector, NULL)

bool atlas_init(struct atlas *atlas, struct traced_run *run, struct function_index *index,
                struct failure *failure)
{
    *atlas = (struct atlas){
        .run = run, .index = index, .code = function_index_code_map(index), .drafts.run = run};
    return !run->scope.libraries ||
           name_list_parse(&atlas->libraries, run->scope.libraries, failure);
}

void atlas_free(struct atlas *atlas)
{
    VECTOR_EACH (file, atlas->files) {
        if (*file) {
            table_free(&(*file)->exports);
            twins_free(&(*file)->twins);
        }
    }
    VECTOR_FREE(atlas->files);
    VECTOR_FREE(atlas->functions);
    VECTOR_FREE(atlas->function_names);
    draft_counts_free(&atlas->drafts);
    name_list_free(&atlas->libraries);
}

/* "libz" and "libz.so.1" both name libz.so.1.2.13. */
static bool names_file(const char *name, const struct dso *file)
{
    const char *short_name = file->short_name;
    size_t size = strlen(name);

    return strcmp(name, file->path) == 0 ||
           (size && strncmp(name, short_name, size) == 0 && strchr(".-", short_name[size]));
}

static bool is_included(const struct atlas *atlas, const struct dso *file)
{
    for (size_t index = 0; index < atlas->libraries.names.count; index++)
        if (names_file(atlas->libraries.names.items[index], file))
            return true;
    return atlas->run->scope.everything;
}

/* Without the version, or a process id. */
static const char *library_name(struct atlas *atlas, const struct dso *file)
{
    if (file->kind == DSO_JIT)
        return "[jit]";

    char *name = arena_copy_string(&atlas->run->storage, file->short_name);
    char *suffix = strstr(name, ".so.");

    if (suffix)
        suffix[strlen(".so")] = '\0';
    return name;
}

static struct run_count *open_rest(struct atlas *atlas, const char *library)
{
    char *name = format_string(*library == '[' ? "%s" : "[%s]", library);
    struct run_count count = {
        .kind = COUNT_CALL, .library = "", .name = arena_copy_string(&atlas->run->storage, name)};

    free(name);
    return draft_counts_add(&atlas->drafts, (struct draft_count){.count = count});
}

static struct charted_file *chart_file(struct atlas *atlas, struct dso *file)
{
    uint32_t index = file->index;

    EXTEND_TO(atlas->files, index);
    if (!atlas->files.items[index]) {
        struct charted_file *charted = ARENA_NEW(&atlas->run->storage, struct charted_file);

        charted->file = file;
        charted->twins.set = scope_symbols(&atlas->run->scope);
        charted->linkage = file->kind == DSO_PROGRAM ? file_linkage(file) : LINKAGE_LIBRARY;
        if (charted->linkage == LINKAGE_PROGRAM || charted->linkage == LINKAGE_STATIC_PROGRAM)
            charted->library = "";
        else if (is_included(atlas, file))
            charted->library = library_name(atlas, file);
        else
            charted->rest = open_rest(atlas, library_name(atlas, file));
        atlas->files.items[index] = charted;
    }
    return atlas->files.items[index];
}

static const struct map *find_mapping(const struct view *view, uint64_t address)
{
    const struct map *map = maps_find(&view->user, address);

    return map ? map : maps_find(&view->kernel, address);
}

/* The symbol table will not do: its choice among aliases changes when debug files are installed. */
static const char *export_at(struct atlas *atlas, const struct map *map, uint64_t address,
                             enum export_kind kind)
{
    struct charted_file *file = chart_file(atlas, map->dso);

    if (!file->has_exports && map->dso->kind == DSO_PROGRAM)
        file_list_exports(map, &file->exports, &atlas->run->storage);
    file->has_exports = true;
    return table_get(&file->exports, map_elf_address(map, address), kind);
}

static const char *exported_name(struct atlas *atlas, const struct map *map, uint64_t address)
{
    const char *name = export_at(atlas, map, address, EXPORT_FUNCTION);

    if (!name && !atlas->run->scope.as_version_1)
        name = export_at(atlas, map, address, EXPORT_TARGET);
    return name ? name : "";
}

/* Of a function that is not compared. */
static struct treatment outside_treatment(struct atlas *atlas, const struct view *view,
                                          const struct map *map, uint64_t address)
{
    /* A clock is read again if it ticks meanwhile. */
    static const struct treatment of_vdso = {.kind = WORK_VARIABLE, .percent = 100, .most = 64};
    enum linkage linkage = chart_file(atlas, map->dso)->linkage;
    enum dso_kind kind = map->dso->kind;
    struct code_region region;

    if (linkage == LINKAGE_LOADER || kind == DSO_KERNEL || kind == DSO_MODULE ||
        kind == DSO_KSYMBOL)
        return (struct treatment){.kind = WORK_PASSED};
    if (kind == DSO_VDSO)
        return of_vdso;
    atlas->code.find(atlas->code.self, view, address, &region);
    /* Lazy binding decides whether a resolver runs, and when. */
    if (export_at(atlas, map, region.start, EXPORT_RESOLVER))
        return (struct treatment){.kind = WORK_HIDDEN};
    return linkage == LINKAGE_C_LIBRARY
               ? treatment_of_export(exported_name(atlas, map, region.start))
               : (struct treatment){.kind = WORK_STEADY};
}

static void chart_compared(struct atlas *atlas, struct charted_function *charted,
                           const struct function *function, const struct map *map, uint64_t address)
{
    const struct run_scope *scope = &atlas->run->scope;
    struct charted_file *file = chart_file(atlas, map->dso);
    struct twin twin = twins_find(&file->twins, map, address, &atlas->run->storage);

    charted->is_compared = true;
    charted->is_go_runtime = is_in_go_runtime(function->name);
    charted->library = file->library;
    charted->twin =
        scope->as_version_1 || !twin.source ? twin.number : (uint32_t)hash_text(twin.source);
    charted->count = draft_counts_add(
        &atlas->drafts, (struct draft_count){
                            .count = {.library = file->library, .name = function->name},
                            .program = *file->library ? NULL : function->file_name,
                            .signature = function->signature,
                            .source = twin.source,
                        });
    if (file->linkage == LINKAGE_STATIC_PROGRAM && !scope->everything && !scope->as_version_1)
        charted->treatment = treatment_of_symbol(function->name);
}

static void chart_string_function(struct atlas *atlas, struct charted_function *charted,
                                  const struct view *view, const struct map *map, uint64_t address)
{
    struct code_region region;

    atlas->code.find(atlas->code.self, view, address, &region);
    if (dso_is_64_bit(map->dso))
        charted->page_branch = find_page_branch(map, region.start, region.size);
    else
        charted->treatment = treatment_for_32_bits(charted->treatment);
}

/* The compiler may give some of a function's calls to a copy of it, or of a part. */
static bool is_copy_of(const char *name, const char *original)
{
    size_t size = strlen(original);

    return strncmp(name, original, size) == 0 &&
           fnmatch(".@(constprop|isra|part|lto_priv|llvm|specialized).[0-9]*", name + size,
                   FNM_EXTMATCH) == 0;
}

static bool choose(struct atlas *atlas, const struct function *function)
{
    const struct run_scope *scope = &atlas->run->scope;
    bool is_chosen = false;

    for (size_t index = 0; index < scope->function_count; index++) {
        const char *name = scope->functions[index];

        if (scope->as_version_1
                ? same_text(name, function->name) || same_text(name, function->signature)
                : function_has_name(atlas->index, function, name) ||
                      is_copy_of(function->name, name))
            is_chosen = atlas->has_run[index] = true;
    }
    return is_chosen;
}

struct charted_function *atlas_chart_function(struct atlas *atlas, const struct view *view,
                                              const struct function *function, uint64_t address)
{
    struct charted_function *charted = ARENA_NEW(&atlas->run->storage, struct charted_function);
    const struct map *map = function->role == ROLE_UNTRACED ? NULL : find_mapping(view, address);
    struct charted_file *file = map ? chart_file(atlas, map->dso) : NULL;

    /* The way through a PLT entry depends on who called it first, and on LD_BIND_NOW. */
    if (!file || (function->role == ROLE_STUB && !atlas->run->scope.everything)) {
        charted->treatment.kind = WORK_PASSED;
    } else if (file->library) {
        chart_compared(atlas, charted, function, map, address);
    } else {
        charted->treatment = outside_treatment(atlas, view, map, address);
        charted->count = file->rest;
    }
    if (map && charted->treatment.slow_path == SLOW_PAGE_END)
        chart_string_function(atlas, charted, view, map, address);
    charted->is_chosen = choose(atlas, function);
    if (file)
        file->has_chosen |= charted->is_chosen;
    EXTEND_TO(atlas->functions, function->index);
    atlas->functions.items[function->index] = charted;
    VECTOR_PUSH(atlas->function_names, function->name);
    return charted;
}

/* A function without a symbol is known by its address alone, so that its file can be renamed. */
static const char *signature_of(const struct function *function)
{
    return function->signature + (function->has_symbol ? 0 : strlen(function->file_name));
}

const struct run_place *atlas_place(struct atlas *atlas, const struct view *view, uint64_t address)
{
    /* A part that the compiler moved away has offsets of its own. */
    static const uint64_t cold_twin = UINT64_C(1) << 32;
    const struct map *map = find_mapping(view, address);
    struct code_region region;

    if (!map || !chart_file(atlas, map->dso)->library)
        return NULL;
    atlas->code.find(atlas->code.self, view, address, &region);

    const struct charted_function *charted = atlas_function(atlas, view, region.function, address);

    if (!charted->is_compared)
        return NULL;
    return run_add_place(atlas->run, &(struct run_place){
                                         .library = charted->library,
                                         .signature = signature_of(region.function),
                                         .offset = region.shapeless ? 0 : address - region.start,
                                         .twin = charted->twin + (region.cold ? cold_twin : 0),
                                         .name = region.function->name,
                                         .map = map,
                                         .address = address,
                                     });
}

const struct run_place *atlas_outside_place(struct atlas *atlas, const struct view *view,
                                            uint64_t address)
{
    const struct map *map = address ? maps_find(&view->user, address) : NULL;
    struct run_place place = {.library = "", .signature = "", .name = "", .outside = true};
    struct code_region region;

    if (map) {
        atlas->code.find(atlas->code.self, view, address, &region);
        if (region.function->role == ROLE_STUB) {
            place.signature = region.function->signature;
            place.name = region.function->name;
        } else {
            place.signature = place.name = exported_name(atlas, map, address);
        }
    }
    return run_add_place(atlas->run, &place);
}

bool atlas_has_file(const struct atlas *atlas, const struct dso *file)
{
    return file->index < atlas->files.count && atlas->files.items[file->index];
}

static bool file_may_hold_chosen(struct atlas *atlas, struct dso *file)
{
    size_t count;
    const struct symbol *symbols = dso_symbols(file, &count);

    for (const struct symbol *symbol = symbols; count--; symbol++)
        if (scope_has_function(&atlas->run->scope, symbol->raw_name))
            return true;
    return atlas_has_file(atlas, file) && atlas->files.items[file->index]->has_chosen;
}

bool atlas_may_hold_chosen(struct atlas *atlas, const struct view *view)
{
    const struct maps *spaces[] = {&view->user, &view->kernel};

    for (size_t index = 0; index < atlas->run->scope.function_count; index++)
        if (!atlas->has_run[index])
            return true;
    for (size_t index = 0; index < COUNT_OF(spaces); index++)
        for (const struct map *map = maps_next(spaces[index], 0); map;
             map = maps_next(spaces[index], map->end))
            if (file_may_hold_chosen(atlas, map->dso))
                return true;
    return false;
}

const char *atlas_unused_library(const struct atlas *atlas)
{
    for (size_t name = 0; name < atlas->libraries.names.count; name++) {
        bool used = false;

        for (size_t index = 0; index < atlas->files.count && !used; index++)
            used = atlas->files.items[index] &&
                   names_file(atlas->libraries.names.items[name], atlas->files.items[index]->file);
        if (!used)
            return atlas->libraries.names.items[name];
    }
    return NULL;
}

const char *atlas_nearest_function(const struct atlas *atlas, const char *name)
{
    struct suggestion suggestion = suggestion_for(name, strlen(name));

    for (size_t index = 0; index < atlas->function_names.count; index++)
        suggestion_consider_name(&suggestion, atlas->function_names.items[index]);
    return suggestion.nearest;
}
