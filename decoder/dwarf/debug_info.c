#include "decoder/dwarf/debug_info.h"

#include "decoder/elf/compressed_sections.h"
#include "decoder/files/host_file.h"
#include "decoder/files/resident.h"

#include <dwarf.h>
#include <unistd.h>

/* A walk over the units gives back their memory each time that it has passed this many bytes. */
#define RELEASE_STEP ((Dwarf_Off)8 << 20)

static struct elf_section debug_section(const struct elf_file *file, const char *suffix)
{
    char name[32];

    snprintf(name, sizeof(name), ".debug_%s", suffix);

    struct elf_section section = elf_section_named(file, name);

    /* The second name is that of GNU's older way to compress a section. */
    snprintf(name, sizeof(name), ".zdebug_%s", suffix);
    return section.header.sh_type == SHT_PROGBITS ? section : elf_section_named(file, name);
}

bool has_line_table(const struct elf_file *file)
{
    return file && debug_section(file, "line").header.sh_type == SHT_PROGBITS;
}

/* In libdw's copy, the sections are decompressed and relocated. */
static struct elf_file file_of(Dwarf *dwarf)
{
    return (struct elf_file){.elf = dwarf_getelf(dwarf), .is_elf = true};
}

static struct bytes debug_bytes(Dwarf *dwarf, const char *suffix)
{
    struct elf_file file = file_of(dwarf);
    const Elf_Data *data = elf_getdata(debug_section(&file, suffix).handle, NULL);

    return data && data->d_buf ? (struct bytes){data->d_buf, data->d_size} : (struct bytes){0};
}

static struct line_sections line_sections_of(Dwarf *dwarf)
{
    return (struct line_sections){debug_bytes(dwarf, "line"), debug_bytes(dwarf, "str"),
                                  debug_bytes(dwarf, "line_str")};
}

/* The file is already chosen; left to itself, libdw would search on, and ask servers too. */
static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *path, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base;
    (void)path, (void)link, (void)checksum, (void)found;
    return -1;
}

/* Opens the DWARF through libdwfl, which applies the relocations that a kernel module needs. */
static void open_dwarf(struct debug_info *info, const struct elf_file *file)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_no_debug_file,
                                             .section_address = dwfl_offline_section_address};

    bool is_module = file->header.e_type == ET_REL;
    int descriptor = open_with_plain_sections(file, !info->inflates_lines, info->jobs);
    Dwarf_Addr bias;

    if (descriptor < 0)
        descriptor =
            file->path && !is_module ? open_regular_file(file->path) : open_bytes(file->bytes);
    if (descriptor < 0)
        return;
    info->session = dwfl_begin(&callbacks);

    Dwfl_Module *module =
        dwfl_report_offline(info->session, "", file->path ? file->path : "", descriptor);

    if (!module) {
        close(descriptor);
        return;
    }
    dwfl_report_end(info->session, NULL, NULL);
    info->dwarf = dwfl_module_getdwarf(module, &bias);
    if (!info->dwarf)
        return;

    struct elf_file relocated = file_of(info->dwarf);

    if (info->inflates_lines)
        info->sections.strings = debug_bytes(info->dwarf, "str");
    else
        info->sections = line_sections_of(info->dwarf);
    info->entries = debug_bytes(info->dwarf, "info");
    if (is_module)
        info->bias = elf_section_named(&relocated, ".text").header.sh_addr;
    else
        info->mapped.data = (const uint8_t *)elf_rawfile(relocated.elf, &info->mapped.size);
}

static void release_pages(const struct debug_info *info)
{
    release_mapped_pages(info->mapped, info->entries);
    release_mapped_pages(info->mapped, info->sections.programs);
    release_mapped_pages(info->mapped, info->sections.strings);
}

void debug_info_release_pages(const struct debug_info *info)
{
    if (memory_is_scarce())
        release_pages(info);
}

/* Steps to the next unit of any type. */
static bool next_unit(const struct debug_info *info, Dwarf_CU **cursor, uint8_t *type,
                      Dwarf_Die *unit)
{
    Dwarf_Off before = *cursor && unit->addr ? dwarf_dieoffset(unit) : 0;

    if (!info->dwarf ||
        dwarf_get_units(info->dwarf, *cursor, cursor, NULL, type, unit, NULL) != 0) {
        release_pages(info);
        return false;
    }
    if (unit->addr && dwarf_dieoffset(unit) / RELEASE_STEP != before / RELEASE_STEP)
        release_pages(info);
    return true;
}

bool debug_info_is_discarded(const struct debug_info *info, uint64_t start)
{
    return !start && !info->has_text_at_zero;
}

static int compare_ranges(const void *one, const void *other)
{
    const struct unit_range *first = one, *second = other;

    if (first->start != second->start)
        return COMPARE(first->start, second->start);
    /* Of the units that share an inline function, the first has the copy that was linked. */
    return COMPARE(second->unit.addr, first->unit.addr);
}

/* Reads the ranges from the units themselves, because clang writes no .debug_aranges. */
static void index_units(struct debug_info *info)
{
    Dwarf_Die unit;

    for (Dwarf_CU *cursor = NULL; next_unit(info, &cursor, NULL, &unit);) {
        Dwarf_Addr base, start, end;

        for (ptrdiff_t at = 0;
             unit.addr && (at = dwarf_ranges(&unit, at, &base, &start, &end)) > 0;)
            if (start < end && !debug_info_is_discarded(info, start))
                VECTOR_PUSH(info->ranges, (struct unit_range){start, end, unit});
    }
    VECTOR_SORT(info->ranges, compare_ranges);
}

static void read_entries(struct debug_info *info, const struct elf_file *file)
{
    if (info->has_entries || !file->elf)
        return;
    info->has_entries = true;
    open_dwarf(info, file);
    index_units(info);
}

/* The last of those at one address is used: the largest, and of equals the first in the table. */
static int compare_labels(const void *one, const void *other)
{
    const struct code_label *first = one, *second = other;

    if (first->address != second->address)
        return COMPARE(first->address, second->address);
    if (first->size != second->size)
        return COMPARE(first->size, second->size);
    return COMPARE(second->order, first->order);
}

static bool is_code_label(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    bool is_marker = !symbol->st_size && GELF_ST_BIND(symbol->st_info) == STB_LOCAL &&
                     GELF_ST_VISIBILITY(symbol->st_other) == STV_HIDDEN;

    return type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && !is_marker);
}

static void index_labels(struct debug_info *info, const struct elf_file *file)
{
    struct elf_symbols symbols = elf_full_symbols(file);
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

        struct elf_section section = elf_section_at(file, elf_symbol_section(&symbols, order));
        bool is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;

        if (section.header.sh_flags & SHF_ALLOC &&
            (file->header.e_type != ET_REL || strcmp(section.name, ".text") == 0))
            VECTOR_PUSH(info->labels,
                        (struct code_label){
                            symbol.st_value, section.header.sh_addr + section.header.sh_size, name,
                            is_local || has_one_source ? source : NULL, symbol.st_size, order});
    }
    VECTOR_SORT(info->labels, compare_labels);
}

struct debug_info *debug_info_open(const struct elf_file *file, enum demangling demangling,
                                   bool prints_full_paths, unsigned jobs)
{
    struct debug_info *info = NEW(struct debug_info);

    info->demangling = demangling;
    info->prints_full_paths = prints_full_paths;
    info->jobs = jobs;
    pthread_mutex_init(&info->lock, NULL);
    pthread_mutex_init(&info->answer_lock, NULL);
    if (!file)
        return info;
    info->has_text_at_zero = !elf_section_named(file, ".text").header.sh_addr;
    if (file->path && file->header.e_type != ET_REL && can_inflate_lines(file)) {
        info->inflates_lines = true;
        info->compressed = elf_file_borrow(file->bytes);
        info->compressed.path = copy_string(file->path);
    } else {
        read_entries(info, file);
    }
    index_labels(info, file);
    return info;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    dwfl_end(info->session);

    VECTOR_FREE(info->ranges);
    VECTOR_FREE(info->labels);
    VECTOR_FREE(info->line_ranges);
    TABLE_EACH (entry, &info->unit_lines) {
        struct unit_lines *lines = entry->value;

        line_table_free(&lines->table);
        file_table_free(&lines->files);
    }
    table_free(&info->unit_lines);
    if (info->inflates_lines) {
        free(as_writable(info->sections.programs.data));
        free(as_writable(info->sections.line_strings.data));
    }
    elf_file_close(&info->compressed);
    table_free(&info->paths);
    table_free(&info->spellings);
    table_free_with_values(&info->function_lists);
    table_free(&info->inlined_ranges);
    table_free(&info->declarations);
    table_free(&info->answers);
    table_free(&info->demangled);
    arena_free(&info->strings);
    pthread_mutex_destroy(&info->lock);
    pthread_mutex_destroy(&info->answer_lock);
    free(info);
}

bool debug_info_next_unit(struct debug_info *info, Dwarf_CU **cursor, Dwarf_Die *unit)
{
    uint8_t type;

    /* A walk over all units is better off with its lines in pages that it can give back. */
    if (!info->has_entries && !info->has_lines)
        info->inflates_lines = false;
    read_entries(info, &info->compressed);
    while (next_unit(info, cursor, &type, unit))
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            return true;
    return false;
}

Dwarf_Die *debug_info_unit(struct debug_info *info, uint64_t address)
{
    read_entries(info, &info->compressed);
    address += info->bias;

    size_t count = VECTOR_COUNT_UP_TO(info->ranges, start, address);

    return count && address < info->ranges.items[count - 1].end
               ? &info->ranges.items[count - 1].unit
               : NULL;
}

struct line_sections debug_info_line_sections(struct debug_info *info, Dwarf_Die *unit)
{
    /* dwz moves what several files share into another. */
    if (unit && dwarf_cu_getdwarf(unit->cu) != info->dwarf)
        return line_sections_of(dwarf_cu_getdwarf(unit->cu));
    if (info->inflates_lines && !info->has_lines) {
        info->sections.programs = inflate_line_section(&info->compressed, ".debug_line");
        info->sections.line_strings = inflate_line_section(&info->compressed, ".debug_line_str");
        info->has_lines = true;
    }

    struct line_sections sections = info->sections;

    /* No answer may depend on whether the DIEs were read before. */
    if (!unit)
        sections.strings = (struct bytes){0};
    return sections;
}

const struct code_label *debug_info_label(const struct debug_info *info, uint64_t address)
{
    size_t count = VECTOR_COUNT_UP_TO(info->labels, address, address);

    return count && address < info->labels.items[count - 1].section_end
               ? &info->labels.items[count - 1]
               : NULL;
}

const char *string_attribute(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

uint64_t number_attribute(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;

    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &value) == 0 ? value : 0;
}

bool is_scope_tag(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
           tag == DW_TAG_catch_block || tag == DW_TAG_with_stmt;
}

static const char *linkage_name(Dwarf_Die *function)
{
    const char *name = string_attribute(function, DW_AT_linkage_name);

    name = name ? name : string_attribute(function, DW_AT_MIPS_linkage_name);
    return name ? name : string_attribute(function, DW_AT_name);
}

uint32_t declared_line(Dwarf_Die *function)
{
    int line;

    return dwarf_decl_line(function, &line) == 0 ? (uint32_t)line : 0;
}

struct declaration read_declaration(Dwarf_Die *function)
{
    return (struct declaration){linkage_name(function), declared_line(function)};
}

bool is_second_part(Dwarf_Die *inlined, struct declaration own, const char *caller)
{
    int column;

    return own.name && caller && strcmp(own.name, caller) == 0 && own.line &&
           number_attribute(inlined, DW_AT_call_line) == own.line &&
           dwarf_decl_column(inlined, &column) == 0 &&
           number_attribute(inlined, DW_AT_call_column) == (uint64_t)column;
}
