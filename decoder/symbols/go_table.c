#include "decoder/symbols/go_table.h"

#include <limits.h>

/* The first byte of the table's magic number, by the release that brought its layout. */
enum go_layout {
    GO_1_2 = 0xfb,
    GO_1_16 = 0xfa,
    GO_1_18 = 0xf0,
    GO_1_20 = 0xf1,
};

/* The rest of the magic number, two zeros, and the length of the shortest instruction. */
static const uint8_t header_mark[] = {0xff, 0xff, 0xff, 0, 0, 1};

enum {
    WORD_SIZE_AT = 1 + sizeof(header_mark),
    HEADER_WORDS_AT = WORD_SIZE_AT + 1,
    /* The word of the runtime's `moduledata` that says where Go's code begins. */
    MODULE_TEXT_WORD = 22,
};

struct go_table {
    struct bytes bytes; /* from its header to the end of its section */
    uint64_t address;
    size_t word_size, field_size; /* a row has two fields: a start, and where its record is */
    uint64_t count;
    uint64_t rows, records, names; /* offsets in `bytes` */
    uint64_t text;                 /* the address that function starts are relative to */
};

/* Zero beyond the end. */
static uint64_t number_at(struct bytes bytes, uint64_t at, size_t size)
{
    return at <= bytes.size && size <= bytes.size - at ? load_le(bytes.data + at, size) : 0;
}

static uint64_t header_word(const struct go_table *table, unsigned index)
{
    return number_at(table->bytes, HEADER_WORDS_AT + index * table->word_size, table->word_size);
}

/* A linker may leave a pointer 0, for the loader to fill in from one of these relocations. */
static Elf_Data *relocations_of(const struct elf_file *program)
{
    struct elf_section section = elf_section_named(program, ".rela.dyn");

    return elf_getdata(section.handle, NULL);
}

static uint64_t pointer_at(const struct elf_file *program, uint64_t address, size_t size)
{
    uint64_t offset;
    uint64_t pointer =
        elf_offset_of(program, address, &offset) ? number_at(program->bytes, offset, size) : 0;
    Elf_Data *relocations = pointer ? NULL : relocations_of(program);
    GElf_Rela relocation;

    for (int index = 0; index < INT_MAX && gelf_getrela(relocations, index, &relocation); index++)
        if (relocation.r_offset == address)
            return (uint64_t)relocation.r_addend;
    return pointer;
}

/* `moduledata` begins with pointers to the table and to its names. Returns 0 if this is not it. */
static uint64_t text_of_module(const struct elf_file *program, const struct go_table *table,
                               uint64_t module)
{
    size_t size = table->word_size;

    if (pointer_at(program, module + size, size) != table->address + table->names)
        return 0;
    return pointer_at(program, module + MODULE_TEXT_WORD * size, size);
}

/* C code may come before Go's, and since Go 1.26 the table's header does not say how much. */
static uint64_t find_text(const struct elf_file *program, const struct go_table *table)
{
    size_t size = table->word_size;
    Elf_Data *relocations = relocations_of(program);
    GElf_Rela relocation;

    for (int index = 0; index < INT_MAX && gelf_getrela(relocations, index, &relocation); index++)
        if ((uint64_t)relocation.r_addend == table->address)
            return text_of_module(program, table, relocation.r_offset);
    VECTOR_EACH (segment, program->segments) {
        if (!(segment->p_flags & PF_W) || segment->p_offset > program->bytes.size)
            continue;
        for (uint64_t at = 0; at < segment->p_filesz && at < program->bytes.size; at += size)
            if (number_at(program->bytes, segment->p_offset + at, size) == table->address)
                return text_of_module(program, table, segment->p_vaddr + at);
    }
    return 0;
}

static bool read_header(struct go_table *table)
{
    size_t word_size = number_at(table->bytes, WORD_SIZE_AT, 1);

    if (word_size != sizeof(uint32_t) && word_size != sizeof(uint64_t))
        return false;
    table->field_size = table->word_size = word_size;
    table->count = header_word(table, 0);
    switch (*table->bytes.data) {
    case GO_1_2:
        table->rows = HEADER_WORDS_AT + word_size;
        break;
    case GO_1_16:
        table->names = header_word(table, 2);
        table->rows = table->records = header_word(table, 6);
        break;
    case GO_1_18:
    case GO_1_20:
        table->field_size = sizeof(uint32_t);
        table->names = header_word(table, 3);
        table->rows = table->records = header_word(table, 7);
        break;
    default:
        return false;
    }
    return table->count && table->rows < table->bytes.size &&
           table->count <= (table->bytes.size - table->rows) / (2 * table->field_size);
}

/* False if the section holds no table. */
static bool find_table(const struct elf_section *section, struct go_table *table)
{
    struct bytes bytes = elf_section_bytes(section);

    for (size_t at = 1; at < bytes.size; at++) {
        const uint8_t *mark =
            memmem(bytes.data + at, bytes.size - at, header_mark, sizeof(header_mark));

        if (!mark)
            break;
        at = (size_t)(mark - bytes.data);
        *table = (struct go_table){.bytes = {mark - 1, bytes.size - (at - 1)},
                                   .address = section->header.sh_addr + at - 1};
        if (read_header(table))
            return true;
    }
    return false;
}

/* An external linker merges the table of a position-independent program with other data. */
static struct elf_section section_of_table(const struct elf_file *program)
{
    struct elf_section section = elf_section_named(program, ".gopclntab");

    if (!section.handle)
        section = elf_section_named(program, ".data.rel.ro.gopclntab");
    if (!section.handle && (elf_section_named(program, ".go.buildinfo").handle ||
                            elf_section_named(program, ".note.go.buildid").handle))
        section = elf_section_named(program, ".data.rel.ro");
    return section;
}

void go_table_read(const struct elf_file *program,
                   void (*visit)(void *self, const struct go_function *function), void *self)
{
    struct elf_section section = section_of_table(program);
    struct go_table table;

    if (!find_table(&section, &table))
        return;
    if (*table.bytes.data == GO_1_18 || *table.bytes.data == GO_1_20) {
        table.text = find_text(program, &table);
        if (!table.text)
            return;
    }

    /* Every name that starts before the last terminator is a whole string. */
    const uint8_t *last_zero = memrchr(table.bytes.data, 0, table.bytes.size);
    size_t size = table.field_size;

    for (uint64_t row = table.rows, left = table.count; left; left--, row += 2 * size) {
        uint64_t record = table.records + number_at(table.bytes, row + size, size);
        uint64_t name = table.names + number_at(table.bytes, record + size, sizeof(uint32_t));
        struct go_function function = {
            .start = table.text + number_at(table.bytes, row, size),
            .end = table.text + number_at(table.bytes, row + 2 * size, size),
        };

        /* A record begins with its function's start, as the row does. */
        if (function.end < function.start || name >= (size_t)(last_zero - table.bytes.data) ||
            table.text + number_at(table.bytes, record, size) != function.start)
            return;
        function.name = (const char *)table.bytes.data + name;
        if (function.end > function.start && *function.name)
            visit(self, &function);
    }
}
