#include "decoder/dwarf/line_table.h"

#include "decoder/perf_data/codec.h"

#include <dwarf.h>

struct header {
    uint16_t version;
    uint8_t offset_size;
    uint8_t instruction_size, line_range, first_special;
    int8_t line_base;
    bool is_statement;
    struct bytes operand_counts; /* of the standard opcodes, from 1 on */
    struct bytes names;          /* the directories and the files */
};

struct sequence {
    uint64_t start, end;
    size_t first_row, row_count;
};

struct program {
    struct codec codec;
    struct header header;
    struct table_row registers;
    VECTOR(struct table_row) rows;
    VECTOR(struct sequence) sequences;
    size_t first_row; /* of the open sequence */
};

static uint8_t take_byte(struct codec *codec)
{
    return (uint8_t)codec_take_number(codec, 1);
}

/* Leaves the codec at the opcodes. */
static bool read_header(struct codec *codec, struct header *header)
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

static void begin_sequence(struct program *program)
{
    program->registers =
        (struct table_row){.file = 1, .line = 1, .is_statement = program->header.is_statement};
    program->first_row = program->rows.count;
}

static void end_sequence(struct program *program)
{
    size_t count = program->rows.count - program->first_row;

    if (count)
        VECTOR_PUSH(program->sequences,
                    (struct sequence){program->rows.items[program->first_row].start,
                                      program->registers.start, program->first_row, count});
    begin_sequence(program);
}

static void advance(struct program *program, uint64_t instructions)
{
    program->registers.start += instructions * program->header.instruction_size;
}

static void run_extended(struct program *program)
{
    struct codec *codec = &program->codec;
    struct codec operands = codec_reader(codec_take(codec, codec_take_leb128(codec, false)));
    uint8_t opcode = take_byte(&operands);

    if (opcode == DW_LNE_end_sequence)
        end_sequence(program);
    else if (opcode == DW_LNE_set_address && operands.input.size <= sizeof(uint64_t))
        program->registers.start = codec_take_number(&operands, operands.input.size);
}

static void run_standard(struct program *program, uint8_t opcode)
{
    const struct header *header = &program->header;
    struct table_row *registers = &program->registers;
    struct codec *codec = &program->codec;

    switch (opcode) {
    case DW_LNS_copy:
        VECTOR_PUSH(program->rows, *registers);
        break;
    case DW_LNS_advance_pc:
        advance(program, codec_take_leb128(codec, false));
        break;
    case DW_LNS_advance_line:
        registers->line += (uint32_t)codec_take_leb128(codec, true);
        break;
    case DW_LNS_set_file:
        registers->file = (uint32_t)codec_take_leb128(codec, false);
        break;
    case DW_LNS_negate_stmt:
        registers->is_statement = !registers->is_statement;
        break;
    case DW_LNS_const_add_pc:
        advance(program, (UINT8_MAX - (unsigned)header->first_special) / header->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        registers->start += codec_take_number(codec, 2);
        break;
    default:
        for (unsigned left = header->operand_counts.data[opcode - 1]; left; left--)
            codec_take_leb128(codec, false);
    }
}

static void run_special(struct program *program, unsigned step)
{
    const struct header *header = &program->header;

    advance(program, step / header->line_range);
    program->registers.line += (uint32_t)header->line_base + step % header->line_range;
    VECTOR_PUSH(program->rows, program->registers);
}

static void run(struct program *program)
{
    begin_sequence(program);
    while (program->codec.input.size) {
        uint8_t opcode = take_byte(&program->codec);

        if (opcode >= program->header.first_special)
            run_special(program, (unsigned)opcode - program->header.first_special);
        else if (opcode)
            run_standard(program, opcode);
        else
            run_extended(program);
    }
}

/* Where the linker folded functions into one, addr2line takes the last, so that sorts first. */
static int compare_sequences(const void *one, const void *other)
{
    const struct sequence *first = one, *second = other;

    return first->start != second->start ? COMPARE(first->start, second->start)
                                         : COMPARE(second->first_row, first->first_row);
}

/* Rows that go back, or lie at the end, belong to no instruction of this sequence. */
static void add_sequence(struct line_table *table, const struct table_row *rows,
                         const struct sequence *sequence)
{
    size_t first = table->rows.count;
    uint64_t reached = sequence->start;

    for (const struct table_row *row = rows; row < rows + sequence->row_count; row++) {
        if (row->start < reached || row->start >= sequence->end)
            continue;
        reached = row->start;
        if (table->rows.count > first)
            VECTOR_LAST(table->rows).end = reached;
        VECTOR_PUSH(table->rows, *row);
        VECTOR_LAST(table->rows).end = sequence->end;
    }
}

void line_table_read(struct line_table *table, struct bytes section, uint64_t offset,
                     bool has_code_at_zero)
{
    struct program program = {.codec = codec_reader(section)};
    uint64_t reached = has_code_at_zero ? 0 : 1;

    *table = (struct line_table){0};
    codec_take(&program.codec, offset);
    if (read_header(&program.codec, &program.header))
        run(&program);
    VECTOR_SORT(program.sequences, compare_sequences);
    VECTOR_EACH (sequence, program.sequences) {
        if (sequence->start < reached || sequence->start >= sequence->end)
            continue;
        add_sequence(table, program.rows.items + sequence->first_row, sequence);
        reached = sequence->end;
    }
    VECTOR_FREE(program.rows);
    VECTOR_FREE(program.sequences);
}

void line_table_free(struct line_table *table)
{
    VECTOR_FREE(table->rows);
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
    struct header header;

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
