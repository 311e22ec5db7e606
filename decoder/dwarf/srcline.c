#include "decoder/dwarf/srcline.h"

#include "decoder/dwarf/debug_info.h"
#include "decoder/files/host_file.h"

#include <dwarf.h>

#define SCOPE_DEPTH_LIMIT 256
/* Damaged DWARF can lead through the same entries again and again. */
#define VISITED_ENTRY_LIMIT (1 << 22)

/* A question about one file, which holds its lock. */
struct inquiry {
    struct dso *file;
    struct line_index *index;
    Dwarf_Die *unit; /* may be NULL */
    uint64_t elf_address, address;
};

static struct inquiry begin_for_file(struct dso *file)
{
    if (file->whole)
        file = file->whole;
    file_load_symbols(file);
    pthread_mutex_lock(&file->lock);
    return (struct inquiry){.file = file, .index = line_index_open(file)};
}

static struct inquiry begin(const struct map *map, uint64_t address)
{
    uint64_t elf_address = map_elf_address(map, address);
    struct inquiry inquiry = begin_for_file(map->dso);

    inquiry.elf_address = elf_address;
    inquiry.address = elf_address + inquiry.index->bias;
    inquiry.unit = line_index_unit(inquiry.index, inquiry.address);
    return inquiry;
}

static void end(const struct inquiry *inquiry)
{
    pthread_mutex_unlock(&inquiry->file->lock);
}

static const char *string_attribute(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static uint64_t number_attribute(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;

    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &value) == 0 ? value : 0;
}

/* Whether libdw made the path from the table's first directory, the folder of the compilation. */
static bool is_in_first_directory(Dwarf_Files *files, const char *path, const char *folder)
{
    size_t length = (size_t)(path_last_part(path) - path), count;
    const char *const *directories;

    if (!starts_with(path, folder) || path[strlen(folder)] != '/' ||
        dwarf_getsrcdirs(files, &directories, &count) != 0)
        return false;
    if (length == strlen(folder) + 1)
        return true;
    for (size_t index = 1; index < count; index++)
        if (strlen(directories[index]) + 1 == length && starts_with(path, directories[index]))
            return false;
    return true;
}

enum path_style {
    PATH_TRUE,
    PATH_AS_ADDR2LINE, /* in DWARF 5, it puts a relative folder in front of itself */
};

/* The path of a file of the unit's table, or NULL. A relative one counts from the unit's folder. */
static const char *whole_path(const struct inquiry *inquiry, uint64_t file, enum path_style style)
{
    Dwarf_Files *files;
    const char *path = dwarf_getsrcfiles(inquiry->unit, &files, NULL) == 0
                           ? dwarf_filesrc(files, file, NULL, NULL)
                           : NULL;

    if (!path || *path == '/')
        return path;

    const char *folder = string_attribute(inquiry->unit, DW_AT_comp_dir);
    char *whole = table_get(&inquiry->index->paths, (uintptr_t)path, (uintptr_t)folder);
    Dwarf_Half version = 0;

    dwarf_cu_info(inquiry->unit->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL);
    if (!folder ||
        ((version < 5 || style == PATH_TRUE) && is_in_first_directory(files, path, folder)))
        return path;
    if (!whole) {
        size_t size = strlen(folder) + strlen(path) + 2;

        whole = arena_allocate(&inquiry->file->strings, size);
        snprintf(whole, size, "%s/%s", folder, path);
        table_put(&inquiry->index->paths, (uintptr_t)path, (uintptr_t)folder, whole);
    }
    return whole;
}

static struct srcline place(const struct inquiry *inquiry, const char *path, uint64_t line)
{
    if (!path)
        return (struct srcline){SRCLINE_UNKNOWN, "??", "??", 0};

    bool in_full = inquiry->file->owner->catalog->options.full_source_paths;

    return (struct srcline){SRCLINE_FOUND, path, in_full ? path : path_last_part(path),
                            (uint32_t)line};
}

static struct srcline find_line(const struct inquiry *inquiry)
{
    const struct table_row *row =
        inquiry->unit ? line_index_row(inquiry->index, inquiry->unit, inquiry->address) : NULL;

    if (row)
        return place(inquiry, whole_path(inquiry, row->file, PATH_AS_ADDR2LINE), row->line);

    const struct code_label *label = line_index_label(inquiry->index, inquiry->elf_address);

    return label ? place(inquiry, label->source, 0) : (struct srcline){.state = SRCLINE_ABSENT};
}

struct srcline map_srcline(const struct map *map, uint64_t address)
{
    struct inquiry inquiry = begin(map, address);
    struct srcline line = find_line(&inquiry);

    end(&inquiry);
    return line;
}

const char *dso_unit_path(struct dso *file, uint64_t elf_address)
{
    struct inquiry inquiry = begin_for_file(file);
    Dwarf_Die *unit = line_index_unit(inquiry.index, elf_address + inquiry.index->bias);
    const char *path = unit ? string_attribute(unit, DW_AT_name) : NULL;
    const char *folder = path && *path != '/' ? string_attribute(unit, DW_AT_comp_dir) : NULL;

    if (folder)
        path = file_keep(inquiry.file, format_string("%s/%s", folder, path));
    end(&inquiry);
    return path;
}

/* The functions around an address, outermost first. */
struct nest {
    Dwarf_Die functions[SCOPE_DEPTH_LIMIT];
    size_t count;
    size_t visited;
    bool thorough; /* look inside functions that do not hold the address too */
};

static bool holds_address(const struct inquiry *inquiry, Dwarf_Die *function)
{
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;)
        if (start <= inquiry->address && inquiry->address < end &&
            !line_index_is_discarded(inquiry->index, start))
            return true;
    return false;
}

static bool is_scope(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
           tag == DW_TAG_catch_block || tag == DW_TAG_with_stmt;
}

static bool descend(const struct inquiry *inquiry, Dwarf_Die *parent, unsigned depth,
                    struct nest *nest)
{
    Dwarf_Die entry;

    if (depth == SCOPE_DEPTH_LIMIT || dwarf_child(parent, &entry) != 0)
        return false;
    do {
        int tag = dwarf_tag(&entry);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;

        if (is_function && holds_address(inquiry, &entry)) {
            nest->functions[nest->count++] = entry;
            nest->thorough = false;
            descend(inquiry, &entry, depth + 1, nest);
            return true;
        }
        if ((is_scope(tag) || nest->thorough) && descend(inquiry, &entry, depth + 1, nest))
            return true;
    } while (++nest->visited < VISITED_ENTRY_LIMIT && dwarf_siblingof(&entry, &entry) == 0);
    return false;
}

static void find_nest(const struct inquiry *inquiry, struct nest *nest)
{
    if (!inquiry->unit || descend(inquiry, inquiry->unit, 0, nest))
        return;
    /* The code of a lambda or a local class lies outside the function that declares it. */
    nest->thorough = true;
    descend(inquiry, inquiry->unit, 0, nest);
}

static const char *function_name(const struct inquiry *inquiry, Dwarf_Die *function)
{
    const struct code_label *label = line_index_label(inquiry->index, inquiry->elf_address);
    const char *name = function ? string_attribute(function, DW_AT_linkage_name) : NULL;

    if (!name && function)
        name = string_attribute(function, DW_AT_MIPS_linkage_name);
    /* A static C++ function has its full name in the symbol table alone. */
    if (!name && label &&
        (!function || (dwarf_tag(function) == DW_TAG_subprogram && starts_with(label->name, "_Z"))))
        name = label->name;
    if (!name && function)
        name = string_attribute(function, DW_AT_name);
    if (!name)
        return "??";

    char *demangled = demangle(name, file_demangling(inquiry->file));

    return demangled ? file_keep(inquiry->file, demangled) : name;
}

static struct srcline call_site(const struct inquiry *inquiry, Dwarf_Die *inlined)
{
    const char *path =
        whole_path(inquiry, number_attribute(inlined, DW_AT_call_file), PATH_AS_ADDR2LINE);

    return place(inquiry, path, number_attribute(inlined, DW_AT_call_line));
}

size_t map_inlined_frames(const struct map *map, uint64_t address, struct inlined_frame *frames,
                          size_t capacity)
{
    struct inquiry inquiry = begin(map, address);
    struct srcline line = find_line(&inquiry);
    struct nest nest = {0};
    size_t count = 0;

    find_nest(&inquiry, &nest);
    while (line.state != SRCLINE_ABSENT && count < capacity) {
        Dwarf_Die *function = nest.count ? &nest.functions[--nest.count] : NULL;

        frames[count++] = (struct inlined_frame){function_name(&inquiry, function), line};
        if (!nest.count || dwarf_tag(function) != DW_TAG_inlined_subroutine)
            break;
        line = call_site(&inquiry, function);
    }
    end(&inquiry);
    return count;
}

typedef VECTOR(struct line_row) row_vector;

static void collect_rows(const struct inquiry *inquiry, row_vector *rows)
{
    uint64_t bias = inquiry->index->bias;
    struct line_table table;
    const char *path = NULL;

    line_index_read_table(inquiry->index, inquiry->unit, &table);
    VECTOR_EACH (row, table.rows) {
        if (row == table.rows.items || row->file != row[-1].file)
            path = whole_path(inquiry, row->file, PATH_TRUE);
        if (path)
            VECTOR_PUSH(*rows, (struct line_row){row->start - bias, row->end - bias, path,
                                                 row->line, row->is_statement});
    }
    line_table_free(&table);
}

/* Moves the inquiry's unit on to the next that has code. The cursor starts as NULL. */
static bool next_unit(const struct inquiry *inquiry, Dwarf_CU **cursor)
{
    Dwarf *dwarf = inquiry->index->dwarf;
    uint8_t type;

    while (dwarf && dwarf_get_units(dwarf, *cursor, cursor, NULL, &type, inquiry->unit, NULL) == 0)
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            return true;
    return false;
}

void dso_each_line(struct dso *file, void (*visit)(void *self, const struct line_row *row),
                   void *self)
{
    struct inquiry inquiry = begin_for_file(file);
    row_vector rows = {0};
    Dwarf_Die unit;

    inquiry.unit = &unit;
    for (Dwarf_CU *cursor = NULL; next_unit(&inquiry, &cursor);) {
        rows.count = 0;
        collect_rows(&inquiry, &rows);
        /* The visitor may well ask for symbols. */
        pthread_mutex_unlock(&inquiry.file->lock);
        VECTOR_EACH (row, rows)
            visit(self, row);
        pthread_mutex_lock(&inquiry.file->lock);
    }
    VECTOR_FREE(rows);
    end(&inquiry);
}

#define NO_HOST SIZE_MAX

struct copy_search {
    struct inquiry inquiry;
    struct function_copies found;
    size_t visited; /* entries and ranges of the unit */
};

/* The declaration may lie in another unit, which numbers its files in its own way. */
static const char *declared_path(struct inquiry inquiry, Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file;
    Dwarf_Die unit;

    if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &file) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL))
        return NULL;
    inquiry.unit = &unit;
    return whole_path(&inquiry, file, PATH_TRUE);
}

static const char *linker_name(Dwarf_Die *function)
{
    const char *name = string_attribute(function, DW_AT_linkage_name);

    return name ? name : string_attribute(function, DW_AT_name);
}

static bool have_one_name(Dwarf_Die *first, Dwarf_Die *second)
{
    const char *name = linker_name(first), *other = linker_name(second);

    return name && other && strcmp(name, other) == 0;
}

/* GCC splits a function, and may inline the second part as if its own heading had called it. */
static bool is_second_part(Dwarf_Die *inlined, Dwarf_Die *caller)
{
    int line, column;

    return dwarf_decl_line(inlined, &line) == 0 && dwarf_decl_column(inlined, &column) == 0 &&
           number_attribute(inlined, DW_AT_call_line) == (uint64_t)line &&
           number_attribute(inlined, DW_AT_call_column) == (uint64_t)column &&
           have_one_name(inlined, caller);
}

/* False if the function has no code here. */
static bool add_copy(struct copy_search *search, Dwarf_Die *function, size_t host)
{
    const struct line_index *index = search->inquiry.index;
    struct function_copies *found = &search->found;
    struct function_copy copy = {.host = host, .first_range = found->ranges.count};
    Dwarf_Addr base, start, end;
    int line = 0;

    for (ptrdiff_t at = 0; ++search->visited < VISITED_ENTRY_LIMIT &&
                           (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;)
        if (!line_index_is_discarded(index, start))
            VECTOR_PUSH(found->ranges, (struct copy_range){start - index->bias, end - index->bias});
    copy.range_count = found->ranges.count - copy.first_range;
    if (!copy.range_count)
        return false;
    copy.entry = dwarf_entrypc(function, &start) == 0 ? start - index->bias
                                                      : found->ranges.items[copy.first_range].start;
    copy.is_entry_stated = dwarf_hasattr(function, DW_AT_entry_pc);
    copy.name = linker_name(function);
    if (copy.name && dwarf_decl_line(function, &line) == 0 && line > 0) {
        copy.path = declared_path(search->inquiry, function);
        copy.line = (uint32_t)line;
    }
    VECTOR_PUSH(found->copies, copy);
    return true;
}

/* `caller` is the innermost function around the entries, if there is a host. */
static void collect_copies(struct copy_search *search, Dwarf_Die *parent, Dwarf_Die *caller,
                           unsigned depth, size_t host)
{
    Dwarf_Die entry;

    if (depth == SCOPE_DEPTH_LIMIT || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        size_t next = search->found.copies.count, inner_host = host;

        if (tag == DW_TAG_subprogram)
            inner_host = add_copy(search, &entry, next) ? next : NO_HOST;
        else if (tag == DW_TAG_inlined_subroutine && host != NO_HOST &&
                 !is_second_part(&entry, caller))
            add_copy(search, &entry, host);
        collect_copies(search, &entry, is_scope(tag) ? caller : &entry, depth + 1, inner_host);
    } while (++search->visited < VISITED_ENTRY_LIMIT && dwarf_siblingof(&entry, &entry) == 0);
}

struct function_copies dso_function_copies(struct dso *file)
{
    struct copy_search search = {.inquiry = begin_for_file(file)};
    Dwarf_Die unit;

    search.inquiry.unit = &unit;
    for (Dwarf_CU *cursor = NULL; next_unit(&search.inquiry, &cursor); search.visited = 0)
        collect_copies(&search, &unit, NULL, 0, NO_HOST);
    end(&search.inquiry);
    return search.found;
}
