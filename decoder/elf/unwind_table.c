#include "decoder/elf/unwind_table.h"

#include "decoder/base/radix_sort.h"
#include "decoder/elf/elf_file.h"
#include "decoder/perf_data/codec.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* Reads past the end give zeros and leave `at` at `end`. */
struct cursor {
    const uint8_t *at, *end;
    struct loaded_bytes whole;
    const struct unwind_table *table;
};

/* How the entries that share one CIE write their addresses. */
struct encodings {
    Dwarf_Off offset;
    uint8_t code, call_sites;
};

static struct cursor cursor_over(const struct unwind_table *table, struct loaded_bytes whole)
{
    return (struct cursor){whole.bytes.data, whole.bytes.data + whole.bytes.size, whole, table};
}

/* Reads on to the end of the segment; nothing if the file has no byte for the address. */
static struct cursor cursor_at(const struct unwind_table *table, uint64_t address)
{
    static const uint8_t nothing[1];

    VECTOR_EACH (segment, table->segments) {
        uint64_t inside = address - segment->address;

        if (inside < segment->bytes.size)
            return cursor_over(
                table, (struct loaded_bytes){
                           {segment->bytes.data + inside, segment->bytes.size - inside}, address});
    }
    return cursor_over(table, (struct loaded_bytes){{nothing, 0}, address});
}

static uint64_t take_fixed(struct cursor *cursor, size_t size)
{
    if ((size_t)(cursor->end - cursor->at) < size) {
        cursor->at = cursor->end;
        return 0;
    }
    cursor->at += size;
    return load_le(cursor->at - size, size);
}

static uint64_t take_leb128(struct cursor *cursor, bool is_signed)
{
    struct codec codec =
        codec_reader((struct bytes){cursor->at, (size_t)(cursor->end - cursor->at)});
    uint64_t value = codec_take_leb128(&codec, is_signed);

    cursor->at = cursor->end - codec.input.size;
    return value;
}

static uint64_t take_number(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return take_fixed(cursor, cursor->table->pointer_size);
    case DW_EH_PE_udata2:
        return take_fixed(cursor, 2);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)take_fixed(cursor, 2);
    case DW_EH_PE_udata4:
        return take_fixed(cursor, 4);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)take_fixed(cursor, 4);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return take_fixed(cursor, 8);
    default:
        return take_leb128(cursor, (encoding & 0x0f) == DW_EH_PE_sleb128);
    }
}

/* x86-64 has no base for the encodings that count from the text or the data. */
static uint64_t take_address(struct cursor *cursor, uint8_t encoding, uint64_t function)
{
    size_t size = cursor->table->pointer_size;
    uint64_t elf_address =
        cursor->whole.address + (uint64_t)(cursor->at - cursor->whole.bytes.data);
    uint8_t base = encoding & 0x70;

    if (base == DW_EH_PE_aligned)
        take_fixed(cursor, -elf_address % size);

    uint64_t value = take_number(cursor, encoding);

    if (!value)
        return 0;
    value += base == DW_EH_PE_pcrel ? elf_address : base == DW_EH_PE_funcrel ? function : 0;
    if (size == 4)
        value = (uint32_t)value;
    if (!(encoding & DW_EH_PE_indirect))
        return value;

    struct cursor pointer = cursor_at(cursor->table, value);

    return take_fixed(&pointer, size);
}

static struct encodings read_encodings(const Dwarf_CIE *cie, Dwarf_Off offset, struct cursor cursor)
{
    struct encodings encodings = {offset, DW_EH_PE_absptr, DW_EH_PE_omit};

    if (cie->augmentation[0] != 'z' || !cie->augmentation_data)
        return encodings;
    cursor.at = cie->augmentation_data;
    for (const char *letter = cie->augmentation; *letter; letter++)
        if (*letter == 'R')
            encodings.code = (uint8_t)take_fixed(&cursor, 1);
        else if (*letter == 'L')
            encodings.call_sites = (uint8_t)take_fixed(&cursor, 1);
        else if (*letter == 'P')
            take_address(&cursor, (uint8_t)take_fixed(&cursor, 1), 0);
    return encodings;
}

static void add_entry(struct unwind_table *table, const Dwarf_FDE *fde,
                      const struct encodings *encodings, struct cursor cursor)
{
    struct unwind_entry entry = {0};

    cursor.at = fde->start;
    cursor.end = fde->end;
    entry.start = take_address(&cursor, encodings->code, 0);
    entry.end = entry.start + take_number(&cursor, encodings->code);
    if (encodings->call_sites != DW_EH_PE_omit && take_leb128(&cursor, false))
        entry.call_sites = take_address(&cursor, encodings->call_sites, entry.start);
    if (entry.start && entry.start < entry.end)
        VECTOR_PUSH(table->entries, entry);
}

static void read_entries(struct unwind_table *table, const unsigned char *identity,
                         struct cursor cursor, uint64_t count)
{
    Elf_Data *data =
        &(Elf_Data){.d_buf = as_writable(cursor.at), .d_size = cursor.whole.bytes.size};
    struct encodings encodings = {.offset = (Dwarf_Off)-1};
    Dwarf_CFI_Entry entry, common;
    Dwarf_Off next = 0, unused;

    /* After an entry that it cannot use, libdw moves `next` on if it knows where to. */
    for (Dwarf_Off offset = 0; count && offset != (Dwarf_Off)-1;
         offset = next > offset ? next : (Dwarf_Off)-1) {
        if (dwarf_next_cfi(identity, data, true, offset, &next, &entry) || dwarf_cfi_cie_p(&entry))
            continue;
        count--;
        if (entry.fde.CIE_pointer != encodings.offset) {
            if (dwarf_next_cfi(identity, data, true, entry.fde.CIE_pointer, &unused, &common) ||
                !dwarf_cfi_cie_p(&common))
                continue;
            encodings = read_encodings(&common.cie, entry.fde.CIE_pointer, cursor);
        }
        add_entry(table, &entry.fde, &encodings, cursor);
    }
}

/* A file may have more than one section of this name. */
static void read_sections(struct unwind_table *table, const struct elf_file *file)
{
    for (Elf_Scn *handle = NULL; (handle = elf_nextscn(file->elf, handle));) {
        struct elf_section section = elf_section_at(file, elf_ndxscn(handle));
        struct loaded_bytes frames = {.address = section.header.sh_addr};

        if (strcmp(section.name, ".eh_frame") == 0)
            frames.bytes = elf_section_bytes(&section);
        if (frames.bytes.size)
            read_entries(table, file->header.e_ident, cursor_over(table, frames), UINT64_MAX);
    }
}

/* A program needs no sections: .eh_frame_hdr, which has a segment, leads to the entries too. */
static void read_through_index(struct unwind_table *table, uint64_t address,
                               const unsigned char *identity)
{
    struct cursor cursor = cursor_at(table, address);

    if (take_fixed(&cursor, 1) != 1)
        return;

    uint8_t frames_encoding = (uint8_t)take_fixed(&cursor, 1);
    uint8_t count_encoding = (uint8_t)take_fixed(&cursor, 1);

    take_fixed(&cursor, 1); /* the encoding of its search table */

    uint64_t frames = take_address(&cursor, frames_encoding, 0);

    /* Here the data begins with the index. */
    if ((frames_encoding & 0x70) == DW_EH_PE_datarel)
        frames += address;
    read_entries(table, identity, cursor_at(table, frames),
                 count_encoding == DW_EH_PE_omit ? UINT64_MAX
                                                 : take_number(&cursor, count_encoding));
}

static void add_segments(struct unwind_table *table, const struct elf_file *file)
{
    VECTOR_EACH (segment, file->segments) {
        size_t rest = file->bytes.size - segment->p_offset;

        if (segment->p_offset < file->bytes.size)
            VECTOR_PUSH(table->segments,
                        (struct loaded_bytes){{file->bytes.data + segment->p_offset,
                                               segment->p_filesz < rest ? segment->p_filesz : rest},
                                              segment->p_vaddr});
    }
}

void unwind_table_read(struct unwind_table *table, struct bytes bytes)
{
    struct elf_file file = elf_file_borrow(bytes);
    GElf_Phdr index;

    *table = (struct unwind_table){0};
    if (file.is_elf && file.header.e_type != ET_REL) {
        table->pointer_size = file.header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
        table->program_entry = file.header.e_entry;
        add_segments(table, &file);
        read_sections(table, &file);
        if (!table->entries.count && elf_find_segment(&file, PT_GNU_EH_FRAME, &index))
            read_through_index(table, index.p_vaddr, file.header.e_ident);
    }
    elf_file_close(&file);
    VECTOR_SORT_BY(table->entries, start);
}

void unwind_table_free(struct unwind_table *table)
{
    VECTOR_FREE(table->entries);
    VECTOR_FREE(table->segments);
}

bool unwind_table_find(const struct unwind_table *table, uint64_t address,
                       struct unwind_entry *entry)
{
    const struct unwind_entry *entries = table->entries.items;
    size_t low = VECTOR_COUNT_UP_TO(table->entries, start, address);

    if (low > 0 && address < entries[low - 1].end) {
        *entry = entries[low - 1];
        return true;
    }
    *entry = (struct unwind_entry){low > 0 ? entries[low - 1].end : 0,
                                   low < table->entries.count ? entries[low].start : UINT64_MAX, 0};
    return false;
}

uint64_t unwind_table_landing_pad(const struct unwind_table *table, uint64_t address)
{
    struct unwind_entry entry;

    if (!unwind_table_find(table, address, &entry) || !entry.call_sites)
        return 0;

    struct cursor cursor = cursor_at(table, entry.call_sites);
    uint8_t encoding = (uint8_t)take_fixed(&cursor, 1);
    uint64_t pad_base =
        encoding == DW_EH_PE_omit ? entry.start : take_address(&cursor, encoding, entry.start);

    /* Pass over the offset of the caught types. */
    if (take_fixed(&cursor, 1) != DW_EH_PE_omit)
        take_leb128(&cursor, false);
    encoding = (uint8_t)take_fixed(&cursor, 1);

    uint64_t size = take_leb128(&cursor, false);

    if (size < (uint64_t)(cursor.end - cursor.at))
        cursor.end = cursor.at + size;
    while (cursor.at < cursor.end) {
        uint64_t start = entry.start + take_number(&cursor, encoding);
        uint64_t length = take_number(&cursor, encoding);
        uint64_t pad = take_number(&cursor, encoding);

        take_leb128(&cursor, false);
        if (address - start < length)
            return pad ? pad_base + pad : 0;
    }
    return 0;
}
