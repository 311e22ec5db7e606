#include "tests/support/call_bench.h"

static const struct instruction_bytes indirect = {2, {0xff, 0xe0}}, direct = {2, {0xeb}};
static const struct step_detail overflow = {.fault = FAULT_OVERFLOW};

static bool find(void *self, const struct view *view, uint64_t address, struct code_region *region)
{
    struct bench *bench = self;

    (void)view;
    *region = (struct code_region){
        .start = address / SIZE * SIZE,
        .size = address ? SIZE : 0,
        .function = &bench->functions[UNTRACED_CAUSES + (address - A) / SIZE % FUNCTION_COUNT],
        .at_entry = address % SIZE == 0,
    };
    return true;
}

static uint64_t no_landing_pad(void *self, const struct view *view, uint64_t return_address)
{
    (void)self, (void)view, (void)return_address;
    return 0;
}

void bench_start(struct bench *bench, struct call_observer observer)
{
    static const char *const names[] = {"S", "I", "U", "a", "b", "c", "d", "e",
                                        "f", "g", "h", "i", "j", "k", "l"};

    *bench = (struct bench){.context = {.view.user.lineage = 1, .pid = 1, .tid = 1, .cpu = -1}};
    for (uint32_t index = 0; index < COUNT_OF(names); index++)
        bench->functions[index] =
            (struct function){names[index],
                              names[index],
                              "app",
                              "app",
                              &bench->functions[index],
                              index,
                              index < UNTRACED_CAUSES ? ROLE_UNTRACED : ROLE_PLAIN,
                              true};
    bench->model = call_model_new((struct code_map){bench, find, no_landing_pad, bench->functions},
                                  NULL, observer);
}

struct step bench_branch(struct bench *bench, unsigned flags, uint64_t from, uint64_t to)
{
    return (struct step){.from = from,
                         .to = to,
                         .ticks = bench->ticks += 10,
                         .instructions = from != 0,
                         .cycles = from ? 3 : 0,
                         .instruction = &indirect,
                         .kinds = STEP_BRANCH,
                         .flags = (uint16_t)(flags | BRANCH_TAKEN)};
}

static uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return (*seed >> 33) % limit;
}

uint64_t bench_follow_nonsense(struct bench *bench, uint64_t seed)
{
    static const unsigned flags[] = {CALL, CALL,        RETURN,    RETURN, JUMP,         JUMP,
                                     IRET, SYSTEM_CALL, INTERRUPT, END,    RETURN | END, BEGIN};
    uint64_t instructions = 0, position = A;

    for (size_t role = ROLE_STUB; role < ROLE_UNTRACED; role++)
        bench->functions[UNTRACED_CAUSES + role].role = (enum function_role)role;
    for (int round = 0; round < 3000; round++) {
        unsigned chosen = flags[random_below(&seed, COUNT_OF(flags))];
        uint64_t to = A + random_below(&seed, FUNCTION_COUNT) * SIZE + 2 * random_below(&seed, 2);
        struct step step =
            bench_branch(bench, chosen, chosen & BEGIN ? 0 : position, chosen & END ? 0 : to);

        if (chosen == JUMP && random_below(&seed, 2))
            step.instruction = &direct;

        /* Half of the returns go where they should. */
        struct call_stack *stack = call_model_stack(bench->model, &bench->context);

        if (chosen == RETURN && round % 2 && stack->frames.count &&
            VECTOR_LAST(stack->frames).return_address)
            to = step.to = VECTOR_LAST(stack->frames).return_address;
        position = to;
        if (random_below(&seed, 100) == 0) {
            step.kinds = STEP_ERROR;
            step.detail = &overflow;
        }
        if (random_below(&seed, 50) == 0)
            bench->context.tid = 1 + (int32_t)random_below(&seed, 3);
        instructions += step.instructions;
        call_model_follow(bench->model, call_model_stack(bench->model, &bench->context), &step, 1);
    }
    call_model_finish(bench->model);
    return instructions;
}
