#include "output/tracepoint/expression.h"

#include "output/text/text.h"

#include <ctype.h>
#include <inttypes.h>

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum {
    DEPTH_LIMIT = 100
};

static struct trace_value number(uint64_t value)
{
    return (struct trace_value){.number = value};
}

static struct trace_value keep_string(struct evaluation *evaluation, const void *data, size_t size)
{
    char *copy = arena_allocate(&evaluation->strings, size + 1);

    return (struct trace_value){.string = size ? memcpy(copy, data, size) : copy};
}

static struct trace_value keep_text(struct evaluation *evaluation, struct text *text)
{
    struct trace_value value = keep_string(evaluation, text->data, text->size);

    text_free(text);
    return value;
}

static struct trace_value give_up(struct evaluation *evaluation)
{
    evaluation->failed = true;
    evaluation->next = "";
    return number(0);
}

bool accept_token(struct evaluation *evaluation, const char *token)
{
    evaluation->next += strspn(evaluation->next, " \t\n");
    if (strncmp(evaluation->next, token, strlen(token)) != 0)
        return false;
    evaluation->next += strlen(token);
    return true;
}

static void expect(struct evaluation *evaluation, const char *token)
{
    if (!accept_token(evaluation, token))
        give_up(evaluation);
}

static struct bytes part_of(struct bytes data, uint64_t offset, uint64_t size)
{
    if (offset >= data.size || size > data.size - offset)
        return (struct bytes){(const uint8_t *)"", 0};
    return (struct bytes){data.data + offset, size};
}

static struct bytes field_bytes(const struct evaluation *evaluation,
                                const struct trace_field *field)
{
    struct bytes bytes = part_of(evaluation->data, field->offset, field->size);

    if (!field->is_dynamic || bytes.size != 4)
        return bytes;

    uint64_t base = field->is_relative ? (uint64_t)field->offset + field->size : 0;

    return part_of(evaluation->data, base + load_u16(bytes.data), load_u16(bytes.data + 2));
}

struct trace_value field_value(struct evaluation *evaluation, const struct trace_field *field)
{
    struct bytes bytes = field_bytes(evaluation, field);

    if (field->is_array || field->is_dynamic || bytes.size > 8)
        return keep_string(evaluation, bytes.data, bytes.size);
    return number(load_le(bytes.data, bytes.size));
}

static struct trace_value read_field(struct evaluation *evaluation)
{
    accept_token(evaluation, "");

    const char *name = evaluation->next;
    size_t length = strspn(name, WORD_CHARACTERS);

    evaluation->next += length;
    for (size_t index = 0; index < evaluation->fields->count; index++) {
        const struct trace_field *field = &evaluation->fields->items[index];

        if (strlen(field->name) != length || memcmp(field->name, name, length) != 0)
            continue;
        if (!accept_token(evaluation, "["))
            return field_value(evaluation, field);

        uint64_t item = evaluate_expression(evaluation).number;
        struct bytes bytes =
            part_of(field_bytes(evaluation, field), item * field->item_size, field->item_size);

        expect(evaluation, "]");
        return number(load_le(bytes.data, bytes.size));
    }
    return give_up(evaluation);
}

/* After the opening quote. Joins the literals that follow, as C does. */
static struct trace_value read_string(struct evaluation *evaluation)
{
    struct text text = {0};

    do {
        const char *at = evaluation->next;

        for (; *at && *at != '"'; at++) {
            bool escaped = *at == '\\' && at[1];

            at += escaped;
            text_char(&text, escaped && *at == 'n' ? '\n' : escaped && *at == 't' ? '\t' : *at);
        }
        evaluation->next = at;
        expect(evaluation, "\"");
    } while (accept_token(evaluation, "\""));
    return keep_text(evaluation, &text);
}

/* The arguments of __print_flags or __print_symbolic: a value, a separator, {number, name}... */
static struct trace_value name_value(struct evaluation *evaluation, bool as_flags)
{
    uint64_t value = evaluate_expression(evaluation).number;
    const char *separator = NULL;
    struct text text = {0};
    bool named = false;

    if (as_flags && accept_token(evaluation, ","))
        separator = evaluate_expression(evaluation).string;
    while (accept_token(evaluation, ",") && accept_token(evaluation, "{")) {
        uint64_t key = evaluate_expression(evaluation).number;

        expect(evaluation, ",");

        const char *name = evaluate_expression(evaluation).string;

        expect(evaluation, "}");
        if (!name || !(as_flags ? key && (value & key) == key : !named && value == key))
            continue;
        text_string(&text, named && separator ? separator : "");
        text_string(&text, name);
        value &= ~key;
        named = true;
    }
    if (value || (!as_flags && !named))
        text_printf(&text, "%s0x%" PRIx64, named && separator ? separator : "", value);
    expect(evaluation, ")");
    return keep_text(evaluation, &text);
}

static struct trace_value read_operand(struct evaluation *evaluation);

/* After the opening parenthesis: a cast and its operand, or an expression. */
static struct trace_value read_group(struct evaluation *evaluation)
{
    const char *type = evaluation->next;
    size_t length = strspn(type, WORD_CHARACTERS " *");
    bool is_cast = type[length] == ')' && (isalpha((unsigned char)*type) || *type == '_');

    if (is_cast) {
        const char *after = type + length + 1 + strspn(type + length + 1, " ");

        is_cast = *after && strchr(WORD_CHARACTERS "(~!\"", *after);
    }
    if (is_cast)
        evaluation->next += length + 1;

    struct trace_value value = (is_cast ? read_operand : evaluate_expression)(evaluation);

    if (!is_cast)
        expect(evaluation, ")");
    else if (memchr(type, '*', length) || memmem(type, length, "long", 4))
        return value;
    else if (memmem(type, length, "int", 3) || memmem(type, length, "32", 2))
        value.number = (uint32_t)value.number;
    else if (memmem(type, length, "short", 5) || memmem(type, length, "16", 2))
        value.number = (uint16_t)value.number;
    else if (memmem(type, length, "char", 4) || memchr(type, '8', length))
        value.number = (uint8_t)value.number;
    return value;
}

static struct trace_value read_primary(struct evaluation *evaluation)
{
    if (accept_token(evaluation, "REC->") || accept_token(evaluation, "(REC)->"))
        return read_field(evaluation);
    if (accept_token(evaluation, "("))
        return read_group(evaluation);
    if (accept_token(evaluation, "\""))
        return read_string(evaluation);
    if (accept_token(evaluation, "__print_flags("))
        return name_value(evaluation, true);
    if (accept_token(evaluation, "__print_symbolic("))
        return name_value(evaluation, false);
    if (accept_token(evaluation, "__get_str(") || accept_token(evaluation, "__get_rel_str(")) {
        struct trace_value value = read_field(evaluation);

        expect(evaluation, ")");
        return value;
    }

    const char *at = evaluation->next;

    if (at[0] == '\'' && at[1] && at[2] == '\'') {
        evaluation->next += 3;
        return number((unsigned char)at[1]);
    }
    /* The name of a constant that the kernel has not expanded counts as zero, as in perf. */
    evaluation->next += strspn(at, WORD_CHARACTERS);
    if (evaluation->next == at || *evaluation->next == '(')
        return give_up(evaluation);
    return number(strtoull(at, NULL, 0));
}

static struct trace_value read_operand(struct evaluation *evaluation)
{
    struct trace_value value;

    if (++evaluation->depth > DEPTH_LIMIT)
        value = give_up(evaluation);
    else if (accept_token(evaluation, "-"))
        value = number(-read_operand(evaluation).number);
    else if (accept_token(evaluation, "~"))
        value = number(~read_operand(evaluation).number);
    else if (accept_token(evaluation, "!"))
        value = number(!read_operand(evaluation).number);
    else
        value = read_primary(evaluation);
    evaluation->depth--;
    return value;
}

#define PAIR(first, second) ((first) | (second) << 8)

static uint64_t apply(const char *token, uint64_t left, uint64_t right)
{
    switch (PAIR(token[0], token[1])) {
    case '*':
        return left * right;
    case '/':
        return right ? left / right : 0;
    case '%':
        return right ? left % right : 0;
    case '+':
        return left + right;
    case '-':
        return left - right;
    case PAIR('<', '<'):
        return left << (right & 63);
    case PAIR('>', '>'):
        return left >> (right & 63);
    case '<':
        return left < right;
    case '>':
        return left > right;
    case PAIR('<', '='):
        return left <= right;
    case PAIR('>', '='):
        return left >= right;
    case PAIR('=', '='):
        return left == right;
    case PAIR('!', '='):
        return left != right;
    case '&':
        return left & right;
    case '^':
        return left ^ right;
    case '|':
        return left | right;
    case PAIR('&', '&'):
        return left && right;
    default:
        return left || right;
    }
}

static struct trace_value read_binary(struct evaluation *evaluation, int lowest)
{
    /* Longer tokens come first. */
    static const struct {
        const char *token;
        int precedence;
    } operators[] = {
        {"||", 1}, {"&&", 2}, {"==", 6}, {"!=", 6}, {"<=", 7}, {">=", 7},
        {"<<", 8}, {">>", 8}, {"|", 3},  {"^", 4},  {"&", 5},  {"<", 7},
        {">", 7},  {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10},
    };
    struct trace_value value = read_operand(evaluation);

    for (;;) {
        const char *before = evaluation->next;
        size_t index = 0;

        while (index < COUNT_OF(operators) && !accept_token(evaluation, operators[index].token))
            index++;
        if (index == COUNT_OF(operators) || operators[index].precedence < lowest) {
            evaluation->next = before;
            return value;
        }
        value = number(apply(operators[index].token, value.number,
                             read_binary(evaluation, operators[index].precedence + 1).number));
    }
}

struct trace_value evaluate_expression(struct evaluation *evaluation)
{
    struct trace_value condition = read_binary(evaluation, 1);

    if (!accept_token(evaluation, "?"))
        return condition;
    evaluation->depth++;

    struct trace_value if_true = evaluate_expression(evaluation);

    expect(evaluation, ":");

    struct trace_value if_false = evaluate_expression(evaluation);

    evaluation->depth--;
    return condition.number || condition.string ? if_true : if_false;
}
