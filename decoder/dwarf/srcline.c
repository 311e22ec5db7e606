#include "decoder/dwarf/srcline.h"

#include "decoder/dwarf/function_ranges.h"
#include "decoder/dwarf/inlined_copies.h"
#include "decoder/dwarf/unit_lines.h"
#include "decoder/files/host_file.h"

#include <dwarf.h>

static struct srcline srcline_of_path(const struct debug_info *info, const char *path,
                                      uint64_t line)
{
    if (!path)
        return (struct srcline){SRCLINE_UNKNOWN, "??", "??", 0};
    return (struct srcline){SRCLINE_FOUND, path,
                            info->prints_full_paths ? path : path_last_part(path), (uint32_t)line};
}

static struct srcline make_srcline(struct debug_info *info, struct unit_lines *lines, uint64_t file,
                                   uint64_t line)
{
    return srcline_of_path(info, file_path(info, lines, file, PATH_AS_ADDR2LINE), line);
}

static struct srcline look_up_line(struct debug_info *info, uint64_t address)
{
    struct unit_lines *lines = lines_at(info, address);
    const struct table_row *row = row_at(info, lines, address);

    if (row)
        return make_srcline(info, lines, row->file, row->line);

    const struct code_label *label = debug_info_label(info, address);

    return label ? srcline_of_path(info, label->source, 0)
                 : (struct srcline){.state = SRCLINE_ABSENT};
}

struct srcline find_srcline(struct debug_info *info, uint64_t address)
{
    pthread_mutex_lock(&info->lock);

    struct srcline line = look_up_line(info, address);

    pthread_mutex_unlock(&info->lock);
    return line;
}

const char *find_unit_path(struct debug_info *info, uint64_t address)
{
    pthread_mutex_lock(&info->lock);

    Dwarf_Die *unit = debug_info_unit(info, address);
    const char *path = unit ? string_attribute(unit, DW_AT_name) : NULL;
    const char *folder = path && *path != '/' ? string_attribute(unit, DW_AT_comp_dir) : NULL;

    if (folder)
        path = arena_take_string(&info->strings, format_string("%s/%s", folder, path));
    pthread_mutex_unlock(&info->lock);
    return path;
}

static const char *demangled_name(struct debug_info *info, const char *name)
{
    char *shown = table_get(&info->demangled, (uintptr_t)name, 0);

    if (!shown) {
        char *demangled = demangle(name, info->demangling);

        shown = arena_copy_string(&info->strings, demangled ? demangled : name);
        table_put(&info->demangled, (uintptr_t)name, 0, shown);
        free(demangled);
    }
    return shown;
}

static const char *function_name(struct debug_info *info, uint64_t address, Dwarf_Die *function)
{
    const struct code_label *label = debug_info_label(info, address);
    const char *name = function ? string_attribute(function, DW_AT_linkage_name) : NULL;

    if (!name && function)
        name = string_attribute(function, DW_AT_MIPS_linkage_name);
    /* A static C++ function has its full name in the symbol table alone. */
    if (!name && label &&
        (!function || (dwarf_tag(function) == DW_TAG_subprogram && starts_with(label->name, "_Z"))))
        name = label->name;
    if (!name && function)
        name = string_attribute(function, DW_AT_name);
    return name ? demangled_name(info, name) : "??";
}

size_t find_inlined_frames(struct debug_info *info, uint64_t address, struct inlined_frame *frames,
                           size_t capacity)
{
    pthread_mutex_lock(&info->lock);

    struct srcline line = look_up_line(info, address);
    Dwarf_Die functions[DIE_DEPTH_LIMIT];
    size_t depth = find_functions_at(info, address, functions), count = 0;

    while (line.state != SRCLINE_ABSENT && count < capacity) {
        Dwarf_Die *function = depth ? &functions[--depth] : NULL;

        frames[count++] = (struct inlined_frame){function_name(info, address, function), line};
        if (!depth || dwarf_tag(function) != DW_TAG_inlined_subroutine)
            break;
        line = make_srcline(info, lines_of_unit(info, debug_info_unit(info, address)),
                            number_attribute(function, DW_AT_call_file),
                            number_attribute(function, DW_AT_call_line));
    }
    pthread_mutex_unlock(&info->lock);
    return count;
}

struct line_row find_call_row(struct debug_info *info, uint64_t address,
                              const struct inlined_copy *copy)
{
    struct line_row found = {0};
    Dwarf_Die call;

    pthread_mutex_lock(&info->lock);

    Dwarf_Die *unit = debug_info_unit(info, address);

    if (unit && dwarf_die_addr_die(info->dwarf, copy->die, &call)) {
        found.path = file_path(info, lines_of_unit(info, unit),
                               number_attribute(&call, DW_AT_call_file), PATH_TRUE);
        found.line = (uint32_t)number_attribute(&call, DW_AT_call_line);
    }
    pthread_mutex_unlock(&info->lock);
    return found;
}

struct line_row find_declaration(struct debug_info *info, uint64_t address,
                                 const struct inlined_copy *copy)
{
    struct line_row found = {0};
    Dwarf_Die function;

    pthread_mutex_lock(&info->lock);
    if (copy ? dwarf_die_addr_die(info->dwarf, copy->die, &function) != NULL
             : find_outermost_function(info, address, &function)) {
        found.path = declared_path(info, &function);
        found.line = declared_line(&function);
    }
    pthread_mutex_unlock(&info->lock);
    return found;
}

typedef VECTOR(struct line_row) row_vector;

static void collect_rows(struct debug_info *info, struct unit_lines *lines, row_vector *rows)
{
    struct line_table table;
    const char *path = NULL;

    if (!lines)
        return;
    line_table_read(&table, lines->sections.programs, lines->offset, info->has_text_at_zero);
    VECTOR_EACH (sequence, table.sequences) {
        line_table_expand(&table, sequence);
        VECTOR_EACH (row, sequence->rows) {
            if (row == sequence->rows.items || row->file != row[-1].file)
                path = file_path(info, lines, row->file, PATH_TRUE);
            if (path)
                VECTOR_PUSH(*rows, line_row_of(info, row, path));
        }
        VECTOR_FREE(sequence->rows);
    }
    line_table_free(&table);
}

void each_line_row(struct debug_info *info, void (*visit)(void *self, const struct line_row *row),
                   void *self)
{
    row_vector rows = {0};
    Dwarf_Die unit;

    pthread_mutex_lock(&info->lock);
    for (Dwarf_CU *cursor = NULL; debug_info_next_unit(info, &cursor, &unit);) {
        rows.count = 0;
        collect_rows(info, lines_of_unit(info, &unit), &rows);
        /* The visitor may look up lines itself. */
        pthread_mutex_unlock(&info->lock);
        VECTOR_EACH (row, rows)
            visit(self, row);
        pthread_mutex_lock(&info->lock);
    }
    pthread_mutex_unlock(&info->lock);
    VECTOR_FREE(rows);
}
