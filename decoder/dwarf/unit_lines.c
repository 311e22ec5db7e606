#include "decoder/dwarf/unit_lines.h"

#include "decoder/base/radix_sort.h"
#include "decoder/files/host_file.h"

#include <dwarf.h>

static struct unit_lines *add_lines(struct debug_info *info, const void *unit,
                                    struct unit_lines lines)
{
    struct unit_lines *kept = ARENA_NEW(&info->strings, struct unit_lines);

    *kept = lines;
    table_put(&info->unit_lines, (uintptr_t)unit, unit ? 0 : lines.offset + 1, kept);
    return kept;
}

struct unit_lines *lines_of_unit(struct debug_info *info, Dwarf_Die *unit)
{
    struct unit_lines *lines = unit ? table_get(&info->unit_lines, (uintptr_t)unit->addr, 0) : NULL;
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    Dwarf_Half version = 0;

    if (lines || !unit ||
        dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) != 0)
        return lines;
    dwarf_cu_info(unit->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL);
    return add_lines(info, unit->addr,
                     (struct unit_lines){debug_info_line_sections(info, unit), offset,
                                         string_attribute(unit, DW_AT_comp_dir),
                                         .is_before_dwarf_5 = version < 5});
}

static struct line_table *table_of(const struct debug_info *info, struct unit_lines *lines)
{
    if (!lines->has_table)
        line_table_read(&lines->table, lines->sections.programs, lines->offset,
                        info->has_text_at_zero);
    lines->has_table = true;
    return &lines->table;
}

/*
 * Since DWARF 5, line programs need nothing from their units. Skimming all of them takes far less
 * time than inflating .debug_info.
 */
static void index_lines(struct debug_info *info)
{
    struct line_sections sections = debug_info_line_sections(info, NULL);
    VECTOR(struct unit_lines) found = {0};

    for (uint64_t next = 0; next < sections.programs.size;) {
        struct unit_lines lines = {sections, .offset = next};

        lines.folder = line_program_folder(&sections, &next);
        if (!lines.folder) {
            found.count = 0;
            break;
        }
        VECTOR_PUSH(found, lines);
    }
    /* Of the units that share an inline function, the first has the copy that was linked. */
    while (found.count) {
        struct unit_lines *lines = add_lines(info, NULL, found.items[--found.count]);
        const struct line_table *table = table_of(info, lines);

        VECTOR_EACH (sequence, table->sequences)
            VECTOR_PUSH(info->line_ranges,
                        (struct lines_range){sequence->start, sequence->end, lines});
    }
    VECTOR_SORT_BY(info->line_ranges, start);
    VECTOR_FREE(found);
}

struct unit_lines *lines_at(struct debug_info *info, uint64_t address)
{
    if (info->inflates_lines && !info->lines_were_indexed)
        index_lines(info);
    info->lines_were_indexed = true;
    if (!info->line_ranges.count)
        return lines_of_unit(info, debug_info_unit(info, address));

    size_t count = VECTOR_COUNT_UP_TO(info->line_ranges, start, address);

    return count && address < info->line_ranges.items[count - 1].end
               ? info->line_ranges.items[count - 1].lines
               : NULL;
}

struct line_sequence *sequence_at(struct debug_info *info, struct unit_lines *lines,
                                  uint64_t address)
{
    address += info->bias;

    struct line_table *table = lines ? table_of(info, lines) : NULL;
    size_t count = table ? VECTOR_COUNT_UP_TO(table->sequences, start, address) : 0;

    return count && address < table->sequences.items[count - 1].end
               ? &table->sequences.items[count - 1]
               : NULL;
}

const struct table_row *row_at(struct debug_info *info, struct unit_lines *lines, uint64_t address)
{
    struct line_sequence *sequence = sequence_at(info, lines, address);

    if (!sequence)
        return NULL;
    if (!sequence->rows.count)
        line_table_expand(&lines->table, sequence);

    size_t count = VECTOR_COUNT_UP_TO(sequence->rows, start, address + info->bias);

    return count ? &sequence->rows.items[count - 1] : NULL;
}

/* Whether the path was made from the table's first directory, the folder of the compilation. */
static bool is_in_first_directory(const struct file_table *table, const char *path,
                                  const char *folder)
{
    size_t length = (size_t)(path_last_part(path) - path);

    if (!starts_with(path, folder) || path[strlen(folder)] != '/')
        return false;
    if (length == strlen(folder) + 1)
        return true;
    for (size_t index = 1; index < table->directories.count; index++) {
        const char *directory = table->directories.items[index];

        if (strlen(directory) + 1 == length && starts_with(path, directory))
            return false;
    }
    return true;
}

/* The caller frees it. */
static char *make_path(const struct unit_lines *lines, struct table_file file,
                       enum path_style style)
{
    char *path = *file.name != '/' && file.directory
                     ? format_string("%s/%s", file.directory, file.name)
                     : copy_string(file.name);

    if (*path == '/' || !lines->folder ||
        ((lines->is_before_dwarf_5 || style == PATH_TRUE) &&
         is_in_first_directory(&lines->files, path, lines->folder)))
        return path;

    char *joined = format_string("%s/%s", lines->folder, path);

    free(path);
    return joined;
}

const char *file_path(struct debug_info *info, struct unit_lines *lines, uint64_t file,
                      enum path_style style)
{
    if (!lines)
        return NULL;
    if (!lines->has_files)
        file_table_read(&lines->files, &lines->sections, lines->offset, lines->folder);
    lines->has_files = true;
    if (file >= lines->files.files.count)
        return NULL;

    uint64_t key = file << 1 | (style == PATH_TRUE);
    char *path = table_get(&info->paths, (uintptr_t)lines, key);

    if (path)
        return path;

    char *made = make_path(lines, lines->files.files.items[file], style);

    path = table_get_text(&info->spellings, 0, made);
    if (!path) {
        path = arena_copy_string(&info->strings, made);
        table_put_text(&info->spellings, 0, path, path);
    }
    free(made);
    table_put(&info->paths, (uintptr_t)lines, key, path);
    return path;
}

/* The declaration may lie in another unit, which numbers its files in its own way. */
const char *declared_path(struct debug_info *info, Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file;
    Dwarf_Die unit;

    if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &file) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL))
        return NULL;
    return file_path(info, lines_of_unit(info, &unit), file, PATH_TRUE);
}
