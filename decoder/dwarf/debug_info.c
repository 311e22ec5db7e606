#include "decoder/dwarf/debug_info.h"

#include "decoder/dso/debuginfod.h"
#include "decoder/dso/search.h"
#include "decoder/elf/zstd_sections.h"
#include "decoder/files/host_file.h"

#include <dwarf.h>
#include <unistd.h>

static struct elf_section line_section(const struct elf_file *file)
{
    struct elf_section section = elf_section_named(file, ".debug_line");

    /* The second name is that of GNU's older way to compress a section. */
    return section.header.sh_type == SHT_PROGBITS ? section
                                                  : elf_section_named(file, ".zdebug_line");
}

static bool has_line_table(const struct elf_file *file)
{
    return file && line_section(file).header.sh_type == SHT_PROGBITS;
}

struct line_index *line_index_choose_file(struct dso *file)
{
    const struct catalog *catalog = file->owner->catalog;

    if (file->lines)
        return file->lines;

    struct line_index *index = file->lines = NEW(struct line_index);

    index->holder = file->debug.elf ? &file->debug : file_trusted_program(file);
    if (has_line_table(index->holder))
        return index;
    index->holder = NULL;
    if (search_open_companion(file,
                              catalog->options.pack ? dso_path_in_pack(file, DSO_FILE_DWARF)
                                                    : debuginfod_debug_file(catalog->debuginfod,
                                                                            search_wanted_id(file)),
                              &index->separate) &&
        has_line_table(&index->separate)) {
        index->holder = &index->separate;
        file->origins[DSO_FILE_DWARF] = index->separate.path;
    }
    return index;
}

/* The file is already chosen; left to itself, libdw would search on, and ask servers too. */
static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *path, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base;
    (void)path, (void)link, (void)checksum, (void)found;
    return -1;
}

/* Through libdwfl, which applies the relocations that a module's DWARF needs. */
static void open_dwarf(struct line_index *index)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_no_debug_file,
                                             .section_address = dwfl_offline_section_address};
    const struct elf_file *holder = index->holder;
    bool is_module = holder->header.e_type == ET_REL;
    int descriptor = open_without_zstd_sections(holder);
    Dwarf_Addr bias;

    if (descriptor < 0)
        descriptor = holder->path && !is_module ? open_regular_file(holder->path)
                                                : open_bytes(holder->bytes);
    if (descriptor < 0)
        return;
    index->session = dwfl_begin(&callbacks);

    Dwfl_Module *module =
        dwfl_report_offline(index->session, "", holder->path ? holder->path : "", descriptor);

    if (!module) {
        close(descriptor);
        return;
    }
    dwfl_report_end(index->session, NULL, NULL);
    index->dwarf = dwfl_module_getdwarf(module, &bias);
    if (!index->dwarf)
        return;

    /* In libdw's copy, the sections are expanded and relocated. */
    struct elf_file placed = {.elf = dwarf_getelf(index->dwarf), .is_elf = true};
    const Elf_Data *lines = elf_getdata(line_section(&placed).handle, NULL);

    if (lines && lines->d_buf)
        index->line_programs = (struct bytes){lines->d_buf, lines->d_size};
    if (is_module)
        index->bias = elf_section_named(&placed, ".text").header.sh_addr;
}

bool line_index_is_discarded(const struct line_index *index, uint64_t start)
{
    return !start && !index->has_text_at_zero;
}

static int compare_ranges(const void *one, const void *other)
{
    const struct unit_range *first = one, *second = other;

    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    /* Of the units that share an inline function, the first has the copy that was linked. */
    return (first->unit.addr < second->unit.addr) - (first->unit.addr > second->unit.addr);
}

/* From the units themselves, because clang writes no .debug_aranges. */
static void index_units(struct line_index *index)
{
    Dwarf_Die unit;

    for (Dwarf_CU *cursor = NULL;
         dwarf_get_units(index->dwarf, cursor, &cursor, NULL, NULL, &unit, NULL) == 0;) {
        Dwarf_Addr base, start, end;

        for (ptrdiff_t at = 0;
             unit.addr && (at = dwarf_ranges(&unit, at, &base, &start, &end)) > 0;)
            if (start < end && !line_index_is_discarded(index, start))
                VECTOR_PUSH(index->ranges, (struct unit_range){start, end, unit});
    }
    VECTOR_SORT(index->ranges, compare_ranges);
}

/* The last of those at one address is used: the largest, and of equals the first in the table. */
static int compare_labels(const void *one, const void *other)
{
    const struct code_label *first = one, *second = other;

    if (first->address != second->address)
        return first->address < second->address ? -1 : 1;
    if (first->size != second->size)
        return first->size < second->size ? -1 : 1;
    return (first->order < second->order) - (first->order > second->order);
}

static bool is_code_label(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    bool is_marker = !symbol->st_size && GELF_ST_BIND(symbol->st_info) == STB_LOCAL &&
                     GELF_ST_VISIBILITY(symbol->st_other) == STV_HIDDEN;

    return type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && !is_marker);
}

static void index_labels(struct line_index *index)
{
    struct elf_symbols symbols = elf_full_symbols(index->holder);
    const char *source = NULL;
    bool has_one_source = true;

    for (size_t order = 1; order < symbols.count; order++) {
        GElf_Sym symbol;
        const char *name = elf_symbol_at(&symbols, order, &symbol);

        if (GELF_ST_TYPE(symbol.st_info) == STT_FILE) {
            source = name;
            has_one_source = order == 1;
        }
        if (!is_code_label(&symbol))
            continue;

        struct elf_section section =
            elf_section_at(index->holder, elf_symbol_section(&symbols, order));
        bool is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;

        if (section.header.sh_flags & SHF_ALLOC &&
            (index->holder->header.e_type != ET_REL || strcmp(section.name, ".text") == 0))
            VECTOR_PUSH(index->labels,
                        (struct code_label){
                            symbol.st_value, section.header.sh_addr + section.header.sh_size, name,
                            is_local || has_one_source ? source : NULL, symbol.st_size, order});
    }
    VECTOR_SORT(index->labels, compare_labels);
}

struct line_index *line_index_open(struct dso *file)
{
    struct line_index *index = line_index_choose_file(file);

    if (index->opened || !index->holder)
        return index;
    index->opened = true;
    index->has_text_at_zero = !elf_section_named(index->holder, ".text").header.sh_addr;
    open_dwarf(index);
    if (index->dwarf)
        index_units(index);
    index_labels(index);
    return index;
}

void line_index_free(struct line_index *index)
{
    if (!index)
        return;
    dwfl_end(index->session);
    elf_file_close(&index->separate);
    VECTOR_FREE(index->ranges);
    VECTOR_FREE(index->labels);
    TABLE_EACH (entry, &index->line_tables) {
        line_table_free(entry->value);
        free(entry->value);
    }
    table_free(&index->line_tables);
    table_free(&index->paths);
    free(index);
}

/*
 * How many of the sorted items, each of which begins with an address, start at or below this one.
 */
static size_t count_up_to(const void *items, size_t count, size_t item_size, uint64_t address)
{
    size_t low = 0;

    while (low < count) {
        size_t middle = low + (count - low) / 2;

        if (load_u64((const uint8_t *)items + middle * item_size) > address)
            count = middle;
        else
            low = middle + 1;
    }
    return low;
}

Dwarf_Die *line_index_unit(struct line_index *index, uint64_t address)
{
    size_t count =
        count_up_to(index->ranges.items, index->ranges.count, sizeof(struct unit_range), address);

    return count && address < index->ranges.items[count - 1].end
               ? &index->ranges.items[count - 1].unit
               : NULL;
}

void line_index_read_table(const struct line_index *index, Dwarf_Die *unit,
                           struct line_table *table)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;

    *table = (struct line_table){0};
    if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) == 0)
        line_table_read(table, index->line_programs, offset, index->has_text_at_zero);
}

const struct table_row *line_index_row(struct line_index *index, Dwarf_Die *unit, uint64_t address)
{
    struct line_table *table = table_get(&index->line_tables, (uintptr_t)unit->addr, 0);

    if (!table) {
        table = NEW(struct line_table);
        line_index_read_table(index, unit, table);
        table_put(&index->line_tables, (uintptr_t)unit->addr, 0, table);
    }

    size_t count =
        count_up_to(table->rows.items, table->rows.count, sizeof(struct table_row), address);

    return count && address < table->rows.items[count - 1].end ? &table->rows.items[count - 1]
                                                               : NULL;
}

const struct code_label *line_index_label(const struct line_index *index, uint64_t address)
{
    size_t count =
        count_up_to(index->labels.items, index->labels.count, sizeof(struct code_label), address);

    return count && address < index->labels.items[count - 1].section_end
               ? &index->labels.items[count - 1]
               : NULL;
}
