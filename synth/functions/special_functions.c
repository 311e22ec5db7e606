#include "synth/functions/special_functions.h"

#include "decoder/base/alloc.h"
#include "decoder/dso/load.h"
#include "decoder/maps/map.h"
#include "decoder/x86/x86.h"

#include <fnmatch.h>
#include <string.h>

/* The functions that are known by their code are short, and call nothing. */
enum {
    EXAMINED_SIZE_LIMIT = 512
};

static const struct {
    const char *pattern;
    enum function_kind kind;
} known_kinds[] = {
    {".plt", FUNCTION_PLT_STUB},
    {"*return_thunk*", FUNCTION_RETURN_THUNK},
    {"srso_*safe_ret", FUNCTION_RETURN_THUNK},
    {"*setjmp", FUNCTION_SETJMP},
    {"*getcontext", FUNCTION_SETJMP},
    {"*longjmp*", FUNCTION_UNWINDER},
    {"_Unwind_*", FUNCTION_UNWINDER},
    {"*swapcontext", FUNCTION_STACK_SWITCH},
    {"*setcontext", FUNCTION_STACK_SWITCH},
    {"runtime.mcall", FUNCTION_STACK_SWITCH},
    {"runtime.morestack", FUNCTION_STACK_SWITCH},
    {"runtime.morestack.abi0", FUNCTION_STACK_SWITCH},
    {"make_fcontext", FUNCTION_FIBER_START},
    {"ret_from_fork*", FUNCTION_ENTRY_POINT},
};

enum function_kind kind_by_name(const char *name)
{
    for (size_t known = 0; known < COUNT_OF(known_kinds); known++)
        if (fnmatch(known_kinds[known].pattern, name, 0) == 0)
            return known_kinds[known].kind;
    return FUNCTION_ORDINARY;
}

/* A MOV to the whole of RSP or ESP, other than the one from RBP with which a function may end. */
static bool loads_stack_pointer(const uint8_t *code, size_t length, enum x86_mode mode)
{
    enum {
        REX_W = 0x48,
        REX_R = 4,
        REX_B = 1,
        STORE = 0x89,
        LOAD = 0x8b,
        RSP = 4,
        RBP = 5
    };

    bool has_rex = mode == X86_MODE_64;
    uint8_t rex = has_rex ? *code++ : REX_W;

    if (length < 2U + has_rex || (rex & 0xf8) != REX_W)
        return false;

    unsigned reg = (code[1] >> 3 & 7) | (rex & REX_R ? 8 : 0);
    unsigned operand = (code[1] & 7) | (rex & REX_B ? 8 : 0);
    bool is_register = code[1] >> 6 == 3;

    if (code[0] == LOAD)
        return reg == RSP && !(is_register && operand == RBP);
    return code[0] == STORE && is_register && operand == RSP && reg != RBP;
}

/* REP MOVS or REP STOS. */
static bool repeats(const uint8_t *code, size_t length)
{
    uint8_t opcode = code[length - 1] & 0xfe;

    return code[0] == 0xf3 && (length == 2 || (length == 3 && code[1] == 0x48)) &&
           (opcode == 0xa4 || opcode == 0xaa);
}

/* GCC's return thunk calls over a trap, to code that drops that return address and returns. */
static bool is_return_thunk(const uint8_t *code, size_t size, enum x86_mode mode)
{
    static const char call[] = "\xe8\x07\0\0\0";
    const char *end = mode == X86_MODE_64 ? "\x48\x8d\x64\x24\x08\xc3" : "\x8d\x64\x24\x04\xc3";
    size_t target = sizeof(call) - 1 + (size_t)call[1];

    return size >= target + strlen(end) && memcmp(code, call, sizeof(call) - 1) == 0 &&
           memcmp(code + target, end, strlen(end)) == 0;
}

void examine_code(struct function *function, const struct map *map,
                  const struct code_region *region, uint64_t start)
{
    uint8_t code[EXAMINED_SIZE_LIMIT];
    struct x86_instruction instruction;
    bool switches = false, has_rep = false;

    if (function->examined || (!region->bounds_unknown && region->size > sizeof(code)))
        return;
    function->examined = true;

    enum x86_mode mode = dso_is_64_bit(map->dso) ? X86_MODE_64 : X86_MODE_32;
    size_t size = map_read(map, start, code, region->bounds_unknown ? sizeof(code) : region->size);

    /* An empty function with the thunk inline has the same code, so a name decides. */
    if (!function->has_symbol && is_return_thunk(code, size, mode))
        function->kind = FUNCTION_RETURN_THUNK;
    for (size_t at = 0; at < size && x86_decode(code + at, size - at, mode, &instruction);
         at += instruction.length) {
        if (instruction.operation == X86_CALL)
            return;
        switches |= loads_stack_pointer(code + at, instruction.length, mode);
        has_rep |= repeats(code + at, instruction.length);
        /* Without bounds, all that is sure to be the function's is what comes before a branch. */
        if (region->bounds_unknown && instruction.target != X86_NO_BRANCH)
            break;
    }
    function->has_rep = has_rep;
    /* The kernel changes stacks as it is entered and left, and otherwise only with the thread. */
    if (switches && !(start >> 63))
        function->kind = FUNCTION_STACK_SWITCH;
}

const char *untraced_name(enum untraced_cause cause)
{
    static const char *const untraced_names[UNTRACED_CAUSES] = {
        [UNTRACED_SYSTEM_CALL] = "[system call]",
        [UNTRACED_INTERRUPT] = "[interrupted]",
        [UNTRACED_OTHER] = "[untraced]",
        [UNTRACED_WAITING] = "[waiting]",
    };

    return untraced_names[cause];
}
