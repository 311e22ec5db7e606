#include "synth/diff/atlas.h"

#include "decoder/base/suggest.h"
#include "decoder/image/symbol.h"
#include "synth/diff/linkage.h"

struct charted_file {
    struct image_file *file;
    const char *library; /* NULL outside the scope */
    struct table exports;
    struct table twins; /* numbers, under (hash of name, start); how many, under (hash, all ones) */
    bool has_exports, has_twins;
};

/* Makes a vector of pointers long enough to have the index. */
#define EXTEND_TO(vector, index)                                                                   \
    while ((vector).count <= (index))                                                              \
    VECTOR_PUSH(vector, NULL)

bool atlas_init(struct atlas *atlas, struct traced_run *run, struct code_map code,
                struct failure *failure)
{
    *atlas = (struct atlas){.run = run, .code = code};
    return !run->scope.libraries ||
           name_list_parse(&atlas->libraries, run->scope.libraries, failure);
}

void atlas_free(struct atlas *atlas)
{
    VECTOR_EACH (file, atlas->files) {
        if (*file) {
            table_free(&(*file)->exports);
            table_free(&(*file)->twins);
        }
    }
    VECTOR_FREE(atlas->files);
    VECTOR_FREE(atlas->functions);
    VECTOR_FREE(atlas->function_names);
    name_list_free(&atlas->libraries);
}

/* "libz" and "libz.so.1" both name libz.so.1.2.13. */
static bool names_file(const char *name, const struct image_file *file)
{
    const char *short_name = file_short_name(file);
    size_t size = strlen(name);

    return strcmp(name, file_path(file)) == 0 ||
           (size && strncmp(name, short_name, size) == 0 && strchr(".-", short_name[size]));
}

static bool is_included(const struct atlas *atlas, const struct image_file *file)
{
    for (size_t index = 0; index < atlas->libraries.names.count; index++)
        if (names_file(atlas->libraries.names.items[index], file))
            return true;
    return atlas->run->scope.everything;
}

/* Without the version, or a process id. */
static const char *library_name(struct atlas *atlas, const struct image_file *file)
{
    if (file_kind(file) == FILE_JIT)
        return "[jit]";

    char *name = arena_copy_string(&atlas->run->storage, file_short_name(file));
    char *suffix = strstr(name, ".so.");

    if (suffix)
        suffix[strlen(".so")] = '\0';
    return name;
}

static struct charted_file *chart_file(struct atlas *atlas, struct image_file *file)
{
    uint32_t index = file_index(file);

    EXTEND_TO(atlas->files, index);
    if (!atlas->files.items[index]) {
        struct charted_file *charted = ARENA_NEW(&atlas->run->storage, struct charted_file);

        charted->file = file;
        if (file_kind(file) == FILE_PROGRAM && file_is_program(file))
            charted->library = "";
        else if (is_included(atlas, file))
            charted->library = library_name(atlas, file);
        atlas->files.items[index] = charted;
    }
    return atlas->files.items[index];
}

static const struct mapping *find_mapping(const struct view *view, uint64_t address)
{
    const struct mapping *mapping = address_space_find(&view->user, address);

    return mapping ? mapping : address_space_find(&view->kernel, address);
}

static uint64_t hash_name(const struct symbol *symbol)
{
    return hash_bytes(symbol->raw_name, strlen(symbol->raw_name));
}

static void list_twins(struct charted_file *file, struct arena *arena)
{
    size_t count;
    const struct symbol *symbols = file_symbols(file->file, &count);

    for (const struct symbol *symbol = symbols; count--; symbol++) {
        uint64_t *seen = table_get(&file->twins, hash_name(symbol), UINT64_MAX);

        if (!seen) {
            seen = ARENA_NEW(arena, uint64_t);
            table_put(&file->twins, hash_name(symbol), UINT64_MAX, seen);
        } else {
            ++*seen;
            table_put(&file->twins, hash_name(symbol), symbol->start,
                      arena_copy(arena, seen, sizeof(*seen)));
        }
    }
    file->has_twins = true;
}

/* How many symbols of the same name precede the one at the address. */
static uint64_t twin_number(struct atlas *atlas, struct charted_file *file,
                            const struct mapping *mapping, uint64_t address)
{
    const struct symbol *symbol = mapping_symbol(mapping, address);

    if (!symbol)
        return 0;
    if (!file->has_twins)
        list_twins(file, &atlas->run->storage);

    const uint64_t *number = table_get(&file->twins, hash_name(symbol), symbol->start);

    return number ? *number : 0;
}

const struct charted_function *atlas_chart_function(struct atlas *atlas, const struct view *view,
                                                    const struct function *function,
                                                    uint64_t address)
{
    const struct run_scope *scope = &atlas->run->scope;
    struct charted_function *charted = ARENA_NEW(&atlas->run->storage, struct charted_function);
    const struct mapping *mapping =
        function->role == ROLE_UNTRACED ? NULL : find_mapping(view, address);
    struct charted_file *file = mapping ? chart_file(atlas, mapping->file) : NULL;

    /* The way through a PLT entry depends on who called it first, and on LD_BIND_NOW. */
    if (file && file->library && (function->role != ROLE_STUB || scope->everything)) {
        charted->library = file->library;
        charted->twin = twin_number(atlas, file, mapping, address);
        charted->count = run_count_of(atlas->run, file->library, function->name);
    }
    charted->is_chosen = scope->function && (strcmp(scope->function, function->name) == 0 ||
                                             strcmp(scope->function, function->signature) == 0);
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
    const struct mapping *mapping = find_mapping(view, address);
    struct code_region region;

    if (!mapping || !chart_file(atlas, mapping->file)->library)
        return NULL;
    atlas->code.find(atlas->code.self, view, address, &region);

    const struct charted_function *charted = atlas_function(atlas, view, region.function, address);

    if (!charted->count)
        return NULL;
    return run_add_place(atlas->run, &(struct run_place){
                                         .library = charted->library,
                                         .signature = signature_of(region.function),
                                         .offset = region.shapeless ? 0 : address - region.start,
                                         .twin = charted->twin + (region.cold ? cold_twin : 0),
                                         .name = region.function->name,
                                         .mapping = mapping,
                                         .address = address,
                                     });
}

/* The symbol table will not do: its choice among aliases changes when debug files are installed. */
static const char *exported_name(struct atlas *atlas, const struct mapping *mapping,
                                 uint64_t address)
{
    struct charted_file *file = chart_file(atlas, mapping->file);

    if (!file->has_exports && file_kind(mapping->file) == FILE_PROGRAM)
        file_list_exports(mapping->file, &file->exports, &atlas->run->storage);
    file->has_exports = true;

    const char *name = table_get(&file->exports, mapping_elf_address(mapping, address), 0);

    return name ? name : "";
}

const struct run_place *atlas_outside_place(struct atlas *atlas, const struct view *view,
                                            uint64_t address)
{
    const struct mapping *mapping = address ? address_space_find(&view->user, address) : NULL;
    struct run_place place = {.library = "", .signature = "", .name = "", .outside = true};
    struct code_region region;

    if (mapping) {
        atlas->code.find(atlas->code.self, view, address, &region);
        if (region.function->role == ROLE_STUB) {
            place.signature = region.function->signature;
            place.name = region.function->name;
        } else {
            place.signature = place.name = exported_name(atlas, mapping, address);
        }
    }
    return run_add_place(atlas->run, &place);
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
