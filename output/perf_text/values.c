/* The fields that hold what the hardware measured: weights, registers, page sizes and raw data. */
#include "output/perf_text/line.h"

static void print_data_source(const struct line *line, uint64_t source)
{
    enum {
        LONGEST = 99
    };
    struct text *text = line->text;
    size_t start = text->size;

    text_hex(text, source, 16);
    text_char(text, ' ');
    describe_data_source(text, source);
    if (text->size > start + LONGEST)
        text->size = start + LONGEST;

    int width = (int)(text->size - start);

    if (width > line->earlier->data_source_width)
        line->earlier->data_source_width = width;
    text_spaces(text, line->earlier->data_source_width - width);
}

void print_memory_access(const struct line *line, const struct sample_fields *values)
{
    if (shows(line, FIELD(DATA_SRC)))
        print_data_source(line, values->data_source);
    if (shows(line, FIELD(WEIGHT)))
        text_unsigned(line->text, values->weight, 16);
    if (shows(line, FIELD(INS_LAT)))
        text_unsigned(line->text, values->instruction_latency, 16);
    if (shows(line, FIELD(RETIRE_LAT)))
        text_unsigned(line->text, values->retire_latency, 16);
    if (shows(line, FIELD(CGROUP))) {
        const char *path = table_get(&line->earlier->cgroups, values->cgroup, 0);

        text_char(line->text, ' ');
        text_string(line->text, path ? path : "unknown");
    }
}

void print_registers(const struct line *line, struct sample_registers registers, uint64_t mask)
{
    if (!registers.values.data)
        return;
    text_printf(line->text, " ABI:%" PRIu64 " ", registers.abi);
    for (size_t index = 0; mask && index < word_count(registers.values); index++) {
        text_padded(line->text, x86_register_name((unsigned)__builtin_ctzll(mask)), 5);
        text_string(line->text, ":0x");
        text_hex(line->text, word_at(registers.values, index), 0);
        text_char(line->text, ' ');
        mask &= mask - 1;
    }
}

void print_bpf_output(struct text *text, struct bytes data)
{
    enum {
        ROW = 8
    };
    size_t string_size = 0, zeros = 0;

    text_char(text, '\n');
    for (size_t row = 0; row < data.size; row += ROW) {
        size_t count = data.size - row < ROW ? data.size - row : ROW;

        text_printf(text, "%17s %04zx: ", row ? "" : "BPF output:", row);
        text_hex_dump_row(text, (struct bytes){data.data + row, count}, ROW);
        text_spaces(text, ROW - (int)count);
        text_char(text, '\n');
    }
    while (string_size < data.size && is_printable_ascii(data.data[string_size]))
        string_size++;
    while (string_size + zeros < data.size && !data.data[string_size + zeros])
        zeros++;
    if (zeros && string_size + zeros == data.size)
        text_printf(text, "%17s \"%s\"\n", "BPF string:", (const char *)data.data);
}

static void print_page_size(struct text *text, uint64_t size)
{
    text_string(text, size ? " " : " N/A");
    if (size)
        text_byte_size(text, size);
}

void print_pages(const struct line *line, const struct sample_fields *values)
{
    if (shows(line, FIELD(PHYS_ADDR)))
        text_hex(line->text, values->physical_address, 16);
    if (shows(line, FIELD(DATA_PAGE_SIZE)))
        print_page_size(line->text, values->data_page_size);
    if (shows(line, FIELD(CODE_PAGE_SIZE)))
        print_page_size(line->text, values->code_page_size);
}
