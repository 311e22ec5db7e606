#include "tests/random/code.h"

#include "decoder/base/arena.h"
#include "tests/support/elf_builder.h"
#include "tests/support/workspace.h"

#include <elf.h>

#define BYTES(string) (string), sizeof(string) - 1
#define SHORT_REACH 6 /* instructions that a one-byte displacement surely spans */

enum modes {
    IN_64 = 1 << CODE_64_BIT | 1 << CODE_KERNEL,
    IN_32 = 1 << CODE_32_BIT,
    IN_BOTH = IN_64 | IN_32,
};

static const struct encoding {
    enum operation operation;
    enum modes modes;
    const char *bytes;
    size_t size;
    uint8_t displacement_size; /* follows the bytes */
} encodings[] = {
    {OPERATION_PLAIN, IN_BOTH, BYTES("\x90"), 0},
    {OPERATION_PLAIN, IN_BOTH, BYTES("\x55"), 0},
    {OPERATION_PLAIN, IN_BOTH, BYTES("\x31\xc0"), 0},
    {OPERATION_PLAIN, IN_BOTH, BYTES("\xf3\xa4"), 0},
    {OPERATION_PLAIN, IN_BOTH, BYTES("\x8b\x44\x24\x08"), 0},
    {OPERATION_PLAIN, IN_BOTH, BYTES("\x66\x81\xc1\x34\x12"), 0},
    {OPERATION_PLAIN, IN_BOTH, BYTES("\x66\x0f\x1f\x84\x00\x00\x00\x00\x00"), 0},
    {OPERATION_PLAIN, IN_BOTH, BYTES("\xc5\xfd\x6f\x07"), 0},
    {OPERATION_PLAIN, IN_BOTH, BYTES("\x62\xf1\x7d\x48\xfe\xc1"), 0},
    {OPERATION_PLAIN, IN_64, BYTES("\x48\x89\xe5"), 0},
    {OPERATION_PLAIN, IN_64, BYTES("\x48\xb8\x01\x02\x03\x04\x05\x06\x07\x08"), 0},
    {OPERATION_PLAIN, IN_32, BYTES("\x48"), 0},
    {OPERATION_PLAIN, IN_32, BYTES("\xa1\x01\x02\x03\x04"), 0},
    {OPERATION_CONDITIONAL, IN_BOTH, BYTES("\x74"), 1},
    {OPERATION_CONDITIONAL, IN_BOTH, BYTES("\x7f"), 1},
    {OPERATION_CONDITIONAL, IN_BOTH, BYTES("\xe2"), 1},
    {OPERATION_CONDITIONAL, IN_BOTH, BYTES("\xe3"), 1},
    {OPERATION_CONDITIONAL, IN_BOTH, BYTES("\x0f\x85"), 4},
    {OPERATION_JUMP, IN_BOTH, BYTES("\xeb"), 1},
    {OPERATION_JUMP, IN_BOTH, BYTES("\xe9"), 4},
    {OPERATION_CALL, IN_BOTH, BYTES("\xe8"), 4},
    {OPERATION_CALL_NEXT, IN_BOTH, BYTES("\xe8\x00\x00\x00\x00"), 0},
    {OPERATION_INDIRECT_JUMP, IN_BOTH, BYTES("\xff\xe0"), 0},
    {OPERATION_INDIRECT_JUMP, IN_BOTH, BYTES("\x3e\xff\x24\xc5\x00\x10\x00\x00"), 0},
    {OPERATION_INDIRECT_JUMP, IN_BOTH, BYTES("\xff\x28"), 0},
    {OPERATION_INDIRECT_CALL, IN_BOTH, BYTES("\xff\xd0"), 0},
    {OPERATION_INDIRECT_CALL, IN_BOTH, BYTES("\xff\x53\x10"), 0},
    {OPERATION_RETURN, IN_BOTH, BYTES("\xc3"), 0},
    {OPERATION_RETURN, IN_BOTH, BYTES("\xf3\xc3"), 0},
    {OPERATION_RETURN, IN_BOTH, BYTES("\xc2\x08\x00"), 0},
    {OPERATION_SYSTEM_CALL, IN_64, BYTES("\x0f\x05"), 0},
    {OPERATION_SYSTEM_CALL, IN_32, BYTES("\x0f\x34"), 0},
    {OPERATION_SYSTEM_CALL, IN_BOTH, BYTES("\xcd\x80"), 0},
    {OPERATION_PTWRITE, IN_BOTH, BYTES("\xf3\x0f\xae\xe0"), 0},
    {OPERATION_TRANSACTION, IN_BOTH, BYTES("\xc7\xf8\x00\x00\x00\x00"), 0},
    {OPERATION_TRANSACTION, IN_BOTH, BYTES("\x0f\x01\xd5"), 0},
    {OPERATION_INTERRUPT_FLAG, IN_BOTH, BYTES("\xfa"), 0},
    {OPERATION_LEAVE_KERNEL, IN_64, BYTES("\x48\x0f\x07"), 0},
    {OPERATION_LEAVE_KERNEL, IN_64, BYTES("\x48\xcf"), 0},
    {OPERATION_UNLESS_SWITCHING, IN_64, BYTES("\x74"), 1},
    {OPERATION_SWITCH_OUT, IN_64, BYTES("\x90"), 0},
    {OPERATION_SWITCH_IN, IN_64, BYTES("\x90"), 0},
};

/* A call's target is a function here, and that of a conditional branch a count to skip. */
static const struct fixed_function {
    const char *name;
    size_t count;
    struct {
        enum operation operation;
        uint32_t target;
    } steps[6];
} kernel_functions[KERNEL_FIRST_RANDOM] = {
    {"_text",
     5,
     {{OPERATION_PLAIN, 0},
      {OPERATION_INDIRECT_CALL, 0},
      {OPERATION_UNLESS_SWITCHING, 1},
      {OPERATION_CALL, KERNEL_SCHEDULE},
      {OPERATION_LEAVE_KERNEL, 0}}},
    {"interrupt_entry",
     4,
     {{OPERATION_INDIRECT_CALL, 0},
      {OPERATION_UNLESS_SWITCHING, 1},
      {OPERATION_CALL, KERNEL_SCHEDULE},
      {OPERATION_LEAVE_KERNEL, 0}}},
    {"schedule",
     6,
     {{OPERATION_CALL, KERNEL_SCHEDULE_OUT},
      {OPERATION_CALL, KERNEL_SWITCH_TO},
      {OPERATION_INDIRECT_CALL, 0},
      {OPERATION_SWITCH_IN, 0},
      {OPERATION_INDIRECT_CALL, 0},
      {OPERATION_RETURN, 0}}},
    {"__perf_event_task_sched_out",
     5,
     {{OPERATION_INDIRECT_CALL, 0},
      {OPERATION_CALL, KERNEL_TRACEPOINT},
      {OPERATION_SWITCH_OUT, 0},
      {OPERATION_INDIRECT_CALL, 0},
      {OPERATION_RETURN, 0}}},
    {"__switch_to", 2, {{OPERATION_PLAIN, 0}, {OPERATION_RETURN, 0}}},
    {"perf_trace_sched_switch", 1, {{OPERATION_RETURN, 0}}},
};

static void add_instruction(struct random_code *code, enum operation operation, uint32_t target)
{
    VECTOR_PUSH(code->instructions,
                (struct random_instruction){.operation = operation,
                                            .function = (uint32_t)code->functions.count - 1,
                                            .target = target});
}

static enum operation choose_operation(struct dice *dice, bool in_kernel)
{
    static const struct {
        enum operation operation;
        uint32_t in_user, in_kernel; /* weights, out of 100 */
    } mix[] = {
        {OPERATION_CONDITIONAL, 20, 20},  {OPERATION_JUMP, 4, 4},
        {OPERATION_CALL, 8, 3},           {OPERATION_CALL_NEXT, 1, 0},
        {OPERATION_INDIRECT_JUMP, 2, 0},  {OPERATION_INDIRECT_CALL, 4, 0},
        {OPERATION_RETURN, 1, 1},         {OPERATION_SYSTEM_CALL, 2, 0},
        {OPERATION_PTWRITE, 2, 1},        {OPERATION_TRANSACTION, 2, 0},
        {OPERATION_INTERRUPT_FLAG, 1, 4},
    };
    uint32_t rest = roll(dice, 100);

    for (size_t index = 0; index < COUNT_OF(mix); index++) {
        uint32_t weight = in_kernel ? mix[index].in_kernel : mix[index].in_user;

        if (rest < weight)
            return mix[index].operation;
        rest -= weight;
    }
    return OPERATION_PLAIN;
}

/* Until the code is encoded, the target of a call or of a function's last jump is a function. */
static void add_random_function(struct random_code *code, struct dice *dice, uint32_t later)
{
    bool in_kernel = code->kind == CODE_KERNEL;
    uint32_t first = VECTOR_LAST(code->functions), next_function = (uint32_t)code->functions.count;
    uint32_t last = first + roll_between(dice, 1, in_kernel ? 10 : 30);

    for (uint32_t index = first; index < last; index++) {
        enum operation operation = choose_operation(dice, in_kernel);
        uint32_t target = roll_between(dice, index + 1, last);

        if (operation == OPERATION_CALL && !later)
            operation = OPERATION_PLAIN;
        if (operation == OPERATION_CALL)
            target = next_function + roll(dice, later);
        else if (operation == OPERATION_CONDITIONAL && one_in(dice, 3))
            target = roll_between(dice, first, index);
        add_instruction(code, operation, target);
    }
    if (later && one_in(dice, 6))
        add_instruction(code, OPERATION_JUMP, next_function + roll(dice, later));
    else
        add_instruction(code, OPERATION_RETURN, 0);
}

static void add_fixed_function(struct random_code *code, const struct fixed_function *function)
{
    for (size_t step = 0; step < function->count; step++) {
        enum operation operation = function->steps[step].operation;
        uint32_t next = (uint32_t)code->instructions.count + 1;

        add_instruction(code, operation,
                        function->steps[step].target + (operation == OPERATION_CALL ? 0 : next));
    }
}

static void encode(struct random_code *code, struct dice *dice, uint32_t index)
{
    struct random_instruction *instruction = &code->instructions.items[index];
    bool is_last = index + 1 == code->functions.items[instruction->function + 1];
    const struct encoding *encoding;

    if (instruction->operation == OPERATION_CALL ||
        (instruction->operation == OPERATION_JUMP && is_last))
        instruction->target = code->functions.items[instruction->target];
    bool is_near = labs((long)instruction->target - (long)index) <= SHORT_REACH;

    do
        encoding = &PICK(dice, encodings);
    while (encoding->operation != instruction->operation || !(encoding->modes >> code->kind & 1) ||
           (encoding->displacement_size == 1 && !is_near));
    instruction->offset = (uint32_t)code->bytes.count;
    instruction->displacement_size = encoding->displacement_size;
    for (size_t byte = 0; byte < encoding->size + encoding->displacement_size; byte++)
        VECTOR_PUSH(code->bytes, byte < encoding->size ? (uint8_t)encoding->bytes[byte] : 0);
}

static uint32_t offset_of(const struct random_code *code, size_t index)
{
    return index < code->instructions.count ? code->instructions.items[index].offset
                                            : (uint32_t)code->bytes.count;
}

struct random_code code_generate(struct dice *dice, enum code_kind kind)
{
    struct random_code code = {.kind = kind};
    uint32_t fixed = kind == CODE_KERNEL ? KERNEL_FIRST_RANDOM : 0;
    uint32_t count = fixed + roll_between(dice, 3, fixed ? 5 : 12);

    for (uint32_t function = 0; function < count; function++) {
        VECTOR_PUSH(code.functions, (uint32_t)code.instructions.count);
        if (function < fixed)
            add_fixed_function(&code, &kernel_functions[function]);
        else
            add_random_function(&code, dice, count - function - 1);
    }
    VECTOR_PUSH(code.functions, (uint32_t)code.instructions.count);
    for (uint32_t index = 0; index < code.instructions.count; index++)
        encode(&code, dice, index);
    for (uint32_t index = 0; index < code.instructions.count; index++) {
        const struct random_instruction *branch = &code.instructions.items[index];
        uint32_t end = offset_of(&code, index + 1);
        uint32_t displacement = offset_of(&code, branch->target) - end;

        memcpy(code.bytes.items + end - branch->displacement_size, &displacement,
               branch->displacement_size);
    }
    return code;
}

void code_free(struct random_code *code)
{
    VECTOR_FREE(code->instructions);
    VECTOR_FREE(code->functions);
    VECTOR_FREE(code->bytes);
}

uint32_t code_function_offset(const struct random_code *code, uint32_t function)
{
    return offset_of(code, code->functions.items[function]);
}

/* Keeps the boundaries of instructions, so that the decoder meets only well-formed ones. */
static void spoil_instruction(const struct random_code *code, struct dice *dice, uint8_t *bytes)
{
    static const char *const strangers[] = {"\x90\x90", "\xeb\xfe", "\x75\x00", "\xff\xe0",
                                            "\x90\xc3", "\x0f\x05", "\xff\xd0"};
    uint32_t index = roll(dice, code->instructions.count);
    uint32_t start = offset_of(code, index), size = offset_of(code, index + 1) - start;

    memset(bytes + start, 0x90, size);
    if (size >= 2)
        memcpy(bytes + start, PICK(dice, strangers), 2);
}

void code_write(const struct random_code *code, uint64_t address, struct dice *spoil,
                const char *folder, const char *path)
{
    struct elf_builder elf = {.type = ET_EXEC, .is_32_bit = code->kind == CODE_32_BIT};
    struct arena arena = {0};
    uint8_t *bytes = arena_copy(&arena, code->bytes.items, code->bytes.count);

    for (unsigned count = spoil ? roll_between(spoil, 1, 5) : 0; count; count--)
        spoil_instruction(code, spoil, bytes);
    VECTOR_PUSH(elf.segments, (struct elf_segment){address, {bytes, code->bytes.count}});
    for (uint32_t function = 0; function < code_function_count(code); function++) {
        uint32_t start = code_function_offset(code, function);
        bool is_fixed = code->kind == CODE_KERNEL && function < KERNEL_FIRST_RANDOM;
        char name[64];

        snprintf(name, sizeof(name), "%s_%u", basename(path), function);
        VECTOR_PUSH(elf.functions,
                    (struct elf_function){is_fixed ? kernel_functions[function].name
                                                   : arena_copy_string(&arena, name),
                                          address + start,
                                          code_function_offset(code, function + 1) - start});
    }
    elf_builder_write(&elf, folder, path);
    arena_free(&arena);
}
