#include "decoder/dwarf/line_table.h"

#include "decoder/base/hints.h"
#include "decoder/perf_data/codec.h"

#include <dwarf.h>

struct registers {
    uint64_t address;
    uint32_t file, line;
    bool is_statement;
};

struct program {
    struct codec codec;
    const struct line_header *header;
    struct registers registers;
};

enum opcode_result {
    NO_ROW,
    ROW,
    END_OF_SEQUENCE,
};

/* What an opcode does, as far as the end of a sequence depends on it. */
struct effect {
    uint16_t advance;
    bool has_operand;
    bool must_run; /* the other two do not describe it */
};

static uint8_t take_byte(struct codec *codec)
{
    return (uint8_t)codec_take_number(codec, 1);
}

/* Leaves the codec at the opcodes. */
static bool read_header(struct codec *codec, struct line_header *header)
{
    uint64_t length = codec_take_number(codec, 4);
    uint8_t offset_size = length == DWARF3_LENGTH_64_BIT ? 8 : 4;

    *codec =
        codec_reader(codec_take(codec, offset_size == 8 ? codec_take_number(codec, 8) : length));

    uint16_t version = (uint16_t)codec_take_number(codec, 2);

    if (version >= 5)
        codec_take(codec, 2); /* the sizes of an address and of a segment selector */

    struct codec fields = codec_reader(codec_take(codec, codec_take_number(codec, offset_size)));

    header->instruction_size = take_byte(&fields);
    if (version >= 4)
        take_byte(&fields); /* operations in an instruction, which is 1 on x86 */
    header->is_statement = take_byte(&fields);
    header->line_base = (int8_t)take_byte(&fields);
    header->line_range = take_byte(&fields);
    header->first_special = take_byte(&fields);
    header->operand_counts = codec_take(&fields, header->first_special - UINT64_C(1));
    header->names = fields.input;
    header->version = version;
    header->offset_size = offset_size;
    return version >= 2 && version <= 5 && header->line_range && !fields.overrun;
}

ALWAYS_INLINE uint64_t take_operand(struct codec *codec, bool is_signed)
{
    if (codec->input.size && *codec->input.data < (is_signed ? 0x40 : 0x80))
        return take_byte(codec);
    return codec_take_leb128(codec, is_signed);
}

static void begin_sequence(struct program *program)
{
    program->registers =
        (struct registers){.file = 1, .line = 1, .is_statement = program->header->is_statement};
}

static unsigned special_advance(const struct line_header *header, unsigned opcode)
{
    return (opcode - header->first_special) / header->line_range * header->instruction_size;
}

ALWAYS_INLINE enum opcode_result run_extended(struct program *program)
{
    struct codec *codec = &program->codec;
    struct codec operands = codec_reader(codec_take(codec, take_operand(codec, false)));
    uint8_t opcode = take_byte(&operands);

    if (opcode == DW_LNE_set_address && operands.input.size <= sizeof(uint64_t))
        program->registers.address = codec_take_number(&operands, operands.input.size);
    return opcode == DW_LNE_end_sequence ? END_OF_SEQUENCE : NO_ROW;
}

ALWAYS_INLINE enum opcode_result run_opcode(struct program *program)
{
    const struct line_header *header = program->header;
    struct registers *registers = &program->registers;
    struct codec *codec = &program->codec;
    unsigned opcode = take_byte(codec);

    if (opcode >= header->first_special) {
        registers->address += special_advance(header, opcode);
        registers->line +=
            (uint32_t)header->line_base + (opcode - header->first_special) % header->line_range;
        return ROW;
    }
    switch (opcode) {
    case 0:
        return run_extended(program);
    case DW_LNS_copy:
        return ROW;
    case DW_LNS_advance_pc:
        registers->address += take_operand(codec, false) * header->instruction_size;
        break;
    case DW_LNS_advance_line:
        registers->line += (uint32_t)take_operand(codec, true);
        break;
    case DW_LNS_set_file:
        registers->file = (uint32_t)take_operand(codec, false);
        break;
    case DW_LNS_negate_stmt:
        registers->is_statement = !registers->is_statement;
        break;
    case DW_LNS_const_add_pc:
        registers->address += special_advance(header, UINT8_MAX);
        break;
    case DW_LNS_fixed_advance_pc:
        registers->address += codec_take_number(codec, 2);
        break;
    default:
        for (unsigned left = header->operand_counts.data[opcode - 1]; left; left--)
            take_operand(codec, false);
    }
    return NO_ROW;
}

static struct effect effect_of(const struct line_header *header, unsigned opcode)
{
    if (opcode >= header->first_special)
        return (struct effect){.advance = (uint16_t)special_advance(header, opcode)};
    switch (opcode) {
    case 0:
    case DW_LNS_advance_pc:
    case DW_LNS_fixed_advance_pc:
        return (struct effect){.must_run = true};
    case DW_LNS_copy:
    case DW_LNS_negate_stmt:
        return (struct effect){0};
    case DW_LNS_advance_line:
    case DW_LNS_set_file:
        return (struct effect){.has_operand = true};
    case DW_LNS_const_add_pc:
        return (struct effect){.advance = (uint16_t)special_advance(header, UINT8_MAX)};
    default:
        return (struct effect){.has_operand = header->operand_counts.data[opcode - 1],
                               .must_run = header->operand_counts.data[opcode - 1] > 1};
    }
}

/*
 * Follows the address alone, up to an opcode that must be run. Opcodes come in no order that a
 * processor can predict, so this goes by bytes and does not branch on them.
 */
static void skim(struct program *program, const struct effect *effects)
{
    struct bytes input = program->codec.input;
    uint64_t address = program->registers.address;
    size_t at = 0;

    for (unsigned is_opcode = 1; at < input.size; at++) {
        unsigned byte = input.data[at];
        const struct effect *effect = &effects[byte];

        if (effect->must_run & is_opcode)
            break;
        address += effect->advance & -is_opcode;
        is_opcode = ((effect->has_operand & is_opcode) | (byte >> 7 & ~is_opcode)) ^ 1;
    }
    program->registers.address = address;
    codec_take(&program->codec, at);
}

static void find_sequences(struct line_table *table, struct codec codec)
{
    struct program program = {codec, &table->header, {0}};
    struct line_sequence sequence = {.opcodes = codec.input};
    struct effect effects[UINT8_MAX + 1];
    bool has_row = false;

    for (unsigned opcode = 0; opcode < COUNT_OF(effects); opcode++)
        effects[opcode] = effect_of(&table->header, opcode);
    while (program.codec.input.size) {
        enum opcode_result result = run_opcode(&program);

        if (result == END_OF_SEQUENCE) {
            sequence.end = program.registers.address;
            if (has_row)
                VECTOR_PUSH(table->sequences, sequence);
            sequence.opcodes = program.codec.input;
            has_row = false;
            begin_sequence(&program);
        } else if (has_row) {
            skim(&program, effects);
        } else if (result == ROW) {
            sequence.start = program.registers.address;
            has_row = true;
        }
    }
}

/* Where the linker folded functions into one, addr2line takes the last, so that sorts first. */
static int compare_sequences(const void *one, const void *other)
{
    const struct line_sequence *first = one, *second = other;

    return first->start != second->start ? COMPARE(first->start, second->start)
                                         : COMPARE(second->opcodes.data, first->opcodes.data);
}

void line_table_read(struct line_table *table, struct bytes section, uint64_t offset,
                     bool has_code_at_zero)
{
    struct codec codec = codec_reader(section);
    uint64_t reached = has_code_at_zero ? 0 : 1;
    size_t kept = 0;

    *table = (struct line_table){0};
    codec_take(&codec, offset);
    if (read_header(&codec, &table->header) && codec.input.size)
        find_sequences(table, codec);
    VECTOR_SORT(table->sequences, compare_sequences);
    VECTOR_EACH (sequence, table->sequences) {
        if (sequence->start < reached || sequence->start >= sequence->end)
            continue;
        reached = sequence->end;
        table->sequences.items[kept++] = *sequence;
    }
    table->sequences.count = kept;
}

void line_table_expand(const struct line_table *table, struct line_sequence *sequence)
{
    struct program program = {codec_reader(sequence->opcodes), &table->header, {0}};
    uint64_t reached = sequence->start;
    table_rows rows = {0};

    begin_sequence(&program);
    for (enum opcode_result result;
         program.codec.input.size && (result = run_opcode(&program)) != END_OF_SEQUENCE;) {
        struct registers now = program.registers;

        /* Rows that go back, or lie at the end, belong to no instruction of this sequence. */
        if (result != ROW || now.address < reached || now.address >= sequence->end)
            continue;
        reached = now.address;
        VECTOR_PUSH(rows, (struct table_row){now.address, now.line, now.file & INT32_MAX,
                                             now.is_statement});
    }
    VECTOR_RESERVE(rows, 1);
    rows.items[rows.count] = (struct table_row){.start = sequence->end};
    sequence->rows = rows;
}

void line_table_free(struct line_table *table)
{
    VECTOR_EACH (sequence, table->sequences)
        VECTOR_FREE(sequence->rows);
    VECTOR_FREE(table->sequences);
}

struct name_reader {
    struct codec codec;
    const struct line_sections *sections;
    uint8_t offset_size;
};

/* NULL if no whole string is there. */
static const char *string_at(struct bytes section, uint64_t offset)
{
    return offset < section.size && memchr(section.data + offset, 0, section.size - offset)
               ? (const char *)section.data + offset
               : NULL;
}

struct form_value {
    const char *string;
    uint64_t number;
};

static struct form_value take_form(struct name_reader *reader, uint64_t form)
{
    struct codec *codec = &reader->codec;
    struct form_value value = {0};

    switch (form) {
    case DW_FORM_string:
        codec_string(codec, &value.string);
        break;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
        value.string = string_at(form == DW_FORM_strp ? reader->sections->strings
                                                      : reader->sections->line_strings,
                                 codec_take_number(codec, reader->offset_size));
        break;
    case DW_FORM_udata:
        value.number = codec_take_leb128(codec, false);
        break;
    case DW_FORM_data1:
        value.number = codec_take_number(codec, 1);
        break;
    case DW_FORM_data2:
        value.number = codec_take_number(codec, 2);
        break;
    case DW_FORM_data4:
        value.number = codec_take_number(codec, 4);
        break;
    case DW_FORM_data8:
        value.number = codec_take_number(codec, 8);
        break;
    case DW_FORM_data16:
        codec_take(codec, 16);
        break;
    case DW_FORM_block:
        codec_take(codec, codec_take_leb128(codec, false));
        break;
    default:
        codec->overrun = true;
    }
    return value;
}

static void add_file(struct file_table *table, const char *name, uint64_t directory)
{
    VECTOR_PUSH(table->files, (struct table_file){name, directory < table->directories.count
                                                            ? table->directories.items[directory]
                                                            : NULL});
}

/* In DWARF 5, the directories and the files are each a list that describes its own entries. */
static void read_described_list(struct name_reader *reader, struct file_table *table, bool of_files)
{
    struct codec *codec = &reader->codec;
    uint8_t field_count = take_byte(codec);
    struct bytes description = codec->input;

    for (unsigned left = 2U * field_count; left; left--)
        codec_take_leb128(codec, false);
    for (uint64_t left = codec_take_leb128(codec, false); left; left--) {
        struct codec fields = codec_reader(description);
        const char *name = NULL;
        uint64_t directory = 0;

        for (unsigned field = 0; field < field_count; field++) {
            uint64_t content = codec_take_leb128(&fields, false);
            struct form_value value = take_form(reader, codec_take_leb128(&fields, false));

            if (content == DW_LNCT_path)
                name = value.string;
            else if (content == DW_LNCT_directory_index)
                directory = value.number;
        }
        codec->overrun |= !name;
        if (codec->overrun)
            return;
        if (of_files)
            add_file(table, name, directory);
        else
            VECTOR_PUSH(table->directories, name);
    }
}

/* Before DWARF 5, each list ends with an empty name, and is numbered from 1. */
static void read_fixed_lists(struct codec *codec, struct file_table *table, const char *compiled_in)
{
    const char *name;

    VECTOR_PUSH(table->directories, compiled_in);
    for (codec_string(codec, &name); *name; codec_string(codec, &name))
        VECTOR_PUSH(table->directories, name);
    VECTOR_PUSH(table->files, (struct table_file){"???", NULL});
    for (codec_string(codec, &name); *name; codec_string(codec, &name)) {
        add_file(table, name, codec_take_leb128(codec, false));
        codec_take_leb128(codec, false); /* the time */
        codec_take_leb128(codec, false); /* the size */
    }
}

void file_table_read(struct file_table *table, const struct line_sections *sections,
                     uint64_t offset, const char *compiled_in)
{
    struct codec codec = codec_reader(sections->programs);
    struct line_header header;

    *table = (struct file_table){0};
    codec_take(&codec, offset);
    if (!read_header(&codec, &header))
        return;

    struct name_reader reader = {codec_reader(header.names), sections, header.offset_size};

    if (header.version < 5) {
        read_fixed_lists(&reader.codec, table, compiled_in);
        return;
    }
    read_described_list(&reader, table, false);
    read_described_list(&reader, table, true);
}

void file_table_free(struct file_table *table)
{
    VECTOR_FREE(table->directories);
    VECTOR_FREE(table->files);
}

const char *line_program_folder(const struct line_sections *sections, uint64_t *offset)
{
    struct codec codec = codec_reader(sections->programs);
    struct line_header header;
    struct file_table table = {0};

    codec_take(&codec, *offset);
    if (!read_header(&codec, &header) || header.version < 5)
        return NULL;
    *offset = (uint64_t)(codec.input.data - sections->programs.data) + codec.input.size;
    read_described_list(
        &(struct name_reader){codec_reader(header.names), sections, header.offset_size}, &table,
        false);

    const char *folder = table.directories.count ? *table.directories.items : NULL;

    file_table_free(&table);
    return folder;
}
