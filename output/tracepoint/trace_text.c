#include "output/tracepoint/trace_text.h"

#include "output/tracepoint/expression.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    FIELD_LIMIT = 256,
    WIDTH_LIMIT = 1024,
};

struct trace_format {
    trace_fields fields;
    const char *arguments; /* of "print fmt", the string first */
    struct arena names;
};

static uint32_t number_after(const char *line, const char *label)
{
    const char *found = strstr(line, label);

    return found ? (uint32_t)strtoul(found + strlen(label), NULL, 10) : 0;
}

/* The line is like "char comm[16]; offset:8; size:16; signed:1;". */
static struct trace_field parse_field(char *line)
{
    struct trace_field field = {
        .offset = number_after(line, "offset:"),
        .size = number_after(line, "size:"),
        .is_signed = number_after(line, "signed:"),
        .is_relative = strstr(line, "__rel_loc"),
    };
    char *end = line + strcspn(line, ";"), *bracket;
    uint32_t count = 0;

    field.is_dynamic = field.is_relative || strstr(line, "__data_loc");
    *end = 0;
    if (end > line && end[-1] == ']' && (bracket = strrchr(line, '['))) {
        field.is_array = true;
        count = (uint32_t)strtoul(bracket + 1, NULL, 10);
        *(end = bracket) = 0;
    }
    field.item_size = count && field.size / count <= 8 ? field.size / count : 1;
    while (end > line && (isalnum((unsigned char)end[-1]) || end[-1] == '_'))
        end--;
    field.name = end;
    return field;
}

struct trace_format *trace_format_new(const char *source)
{
    struct trace_format *format = NEW(struct trace_format);
    char *rest = arena_copy_string(&format->names, source);
    const char *arguments = strstr(source, "\nprint fmt:");

    format->arguments = arguments ? arguments + strlen("\nprint fmt:") : "";
    for (char *line; (line = strsep(&rest, "\n")) && format->fields.count < FIELD_LIMIT;) {
        line += strspn(line, " \t");
        if (!strncmp(line, "field:", 6)) {
            struct trace_field field = parse_field(line + 6);

            VECTOR_PUSH(format->fields, field);
        }
    }
    return format;
}

void trace_format_free(struct trace_format *format)
{
    VECTOR_FREE(format->fields);
    arena_free(&format->names);
    free(format);
}

/* What stands between a % and its conversion. */
struct conversion {
    bool left, zeros, alternate, plus, blank;
    int width, precision; /* the precision is -1 if not given */
    unsigned bits;
};

static struct trace_value next_argument(struct evaluation *evaluation)
{
    evaluation->failed |= !accept_token(evaluation, ",");
    return evaluate_expression(evaluation);
}

static int read_width(struct evaluation *evaluation, const char **at)
{
    uint64_t width = **at == '*' ? next_argument(evaluation).number : strtoull(*at, NULL, 10);

    *at += **at == '*' ? 1 : strspn(*at, "0123456789");
    return width < WIDTH_LIMIT ? (int)width : WIDTH_LIMIT;
}

static struct conversion read_conversion(struct evaluation *evaluation, const char **at)
{
    struct conversion conversion = {.precision = -1, .bits = 32};

    for (; **at && strchr("-0#+ ", **at); ++*at) {
        conversion.left |= **at == '-';
        conversion.zeros |= **at == '0';
        conversion.alternate |= **at == '#';
        conversion.plus |= **at == '+';
        conversion.blank |= **at == ' ';
    }
    conversion.width = read_width(evaluation, at);
    if (**at == '.') {
        ++*at;
        conversion.precision = read_width(evaluation, at);
    }
    for (; **at && strchr("hlLzZt", **at); ++*at)
        conversion.bits = **at != 'h' ? 64 : conversion.bits == 16 ? 8 : 16;
    return conversion;
}

static void print_integer(struct text *text, struct conversion conversion, char letter,
                          uint64_t value)
{
    uint64_t mask = UINT64_MAX >> (64 - conversion.bits);
    bool is_signed = letter == 'd' || letter == 'i';
    bool negative = is_signed && (value >> (conversion.bits - 1) & 1);
    const char *lead = negative                        ? "-"
                       : is_signed && conversion.plus  ? "+"
                       : is_signed && conversion.blank ? " "
                                                       : "";
    int digits = conversion.precision;

    value = (negative ? -value : value) & mask;
    if (conversion.alternate && value && !is_signed && letter != 'u')
        lead = letter == 'x' ? "0x" : letter == 'X' ? "0X" : "0";
    if (digits < 0 && conversion.zeros && !conversion.left && conversion.width > (int)strlen(lead))
        digits = conversion.width - (int)strlen(lead);
    text_string(text, lead);
    if (letter == 'x')
        text_printf(text, "%.*" PRIx64, digits, value);
    else if (letter == 'X')
        text_printf(text, "%.*" PRIX64, digits, value);
    else if (letter == 'o')
        text_printf(text, "%.*" PRIo64, digits, value);
    else
        text_printf(text, "%.*" PRIu64, digits, value);
}

/* `style` is the letter that follows %p, or 0. */
static void print_pointer(struct text *text, char style, uint64_t address,
                          const struct symbol_namer *namer)
{
    size_t start = text->size;

    if (style && strchr("sSfF", style))
        namer->append(namer->self, text, address);
    if (text->size == start)
        text_printf(text, address ? "0x%" PRIx64 : "(nil)", address);
    else if (islower((unsigned char)style))
        text->size = (size_t)((char *)memrchr(text->data, '+', text->size) - text->data);
}

/* Returns the end of the conversion that starts at `at`, after its %. */
static const char *convert(struct text *text, struct evaluation *evaluation, const char *at,
                           const struct symbol_namer *namer)
{
    struct conversion conversion = read_conversion(evaluation, &at);
    struct trace_value value = next_argument(evaluation);
    struct text item = {0};
    char letter = *at;

    at += letter != 0;
    if (letter == 's' && value.string)
        text_printf(&item, "%.*s", conversion.precision, value.string);
    else if (letter == 'c')
        text_char(&item, (char)value.number);
    else if (letter == 'p' && !value.string)
        print_pointer(&item, isalpha((unsigned char)*at) ? *at++ : 0, value.number, namer);
    else if (letter && strchr("diuxXo", letter))
        print_integer(&item, conversion, letter, value.number);
    else
        evaluation->failed = true;
    text_char(&item, 0);
    text_padded(text, item.data, conversion.left ? -conversion.width : conversion.width);
    text_free(&item);
    return at;
}

static void list_fields(struct text *text, struct evaluation *evaluation)
{
    const char *separator = "";

    for (size_t index = 0; index < evaluation->fields->count; index++) {
        const struct trace_field *field = &evaluation->fields->items[index];
        struct trace_value value = field_value(evaluation, field);
        struct conversion whole = {.precision = -1, .bits = field->size ? 8 * field->size : 8};

        if (!strncmp(field->name, "common_", 7))
            continue;
        text_printf(text, "%s%s=", separator, field->name);
        separator = " ";
        for (const char *at = value.string; at && *at; at++)
            text_char(text, isprint((unsigned char)*at) ? *at : '.');
        if (!value.string && field->size <= 8)
            print_integer(text, whole, field->is_signed ? 'd' : 'u', value.number);
    }
}

void trace_text(struct text *text, const struct trace_format *format, struct bytes data,
                const struct symbol_namer *namer)
{
    struct evaluation evaluation = {
        .next = format->arguments, .fields = &format->fields, .data = data};
    const char *at = evaluate_expression(&evaluation).string;
    size_t start = text->size;

    evaluation.failed |= !at;
    while (at && *at && !evaluation.failed) {
        if (*at != '%' || *++at == '%')
            text_char(text, *at++);
        else
            at = convert(text, &evaluation, at, namer);
    }
    if (evaluation.failed) {
        text->size = start;
        list_fields(text, &evaluation);
    }
    arena_free(&evaluation.strings);
}
