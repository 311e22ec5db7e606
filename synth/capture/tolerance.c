#include "synth/capture/tolerance.h"

#include "decoder/base/alloc.h"
#include "decoder/base/bytes.h"
#include "decoder/maps/map.h"
#include "decoder/x86/x86.h"

#include <fnmatch.h>
#include <string.h>

struct known_functions {
    const char *pattern;
    struct tolerance tolerance;
};

/* The figures for strings are a little over what glibc's AVX2 code shows as its data moves. */
static const struct known_functions exports[] = {
    {"?(w)mem@(set|cpy|pcpy|move|cmp?(eq))?(_chk)", {WORK_VARIABLE, 24, 45, 16, SLOW_PAGE_END}},
    {"@(str|wcs)?(n)casecmp?(_l)", {WORK_VARIABLE, 96, 65, 104, SLOW_PAGE_END}},
    {"@(str|wcs)?(n)cmp", {WORK_VARIABLE, 48, 65, 72, SLOW_PAGE_END}},
    {"@(@(str|wcs)@(?(n)@(len|cpy|cat)|?(r)chr?(nul)|?(c)spn|pbrk|str)|stp?(n)cpy|?(w|raw)mem?(r)"
     "chr)",
     {WORK_VARIABLE, 12, 60, 36, SLOW_PAGE_END}},
    {"@(@(m|c|re|aligned_)alloc|?(c)free|?(posix_)memalign)",
     {WORK_VARIABLE, 0, 25, 128, SLOW_ARENA}},
    {"pthread_@(create|join|detach)", {WORK_VARIABLE, 0, 100, 1024, SLOW_NONE}},
    {"@(pthread_@(mutex|cond|rwlock|spin|barrier)|sem|mtx|cnd|lll)_*@(lock|wait|post|signal|"
     "broadcast)*",
     {WORK_VARIABLE, 0, 100, 256, SLOW_NONE}},
    {"@(?(secure_)get|?(un)set|put)env", {.kind = WORK_IGNORE_TOTAL}},
};

/* A static program does the loader's work itself. */
static const struct known_functions start_up[] = {
    {"@(tunables_init|dl_non_dynamic_init)", {.kind = WORK_IGNORE_TOTAL}},
    {"start_main?(_impl)", {.kind = WORK_IGNORE_SELF}},
};

static struct tolerance look_up(const struct known_functions *known, size_t count, const char *name)
{
    name += strspn(name, "_");
    if (strncmp(name, "libc_", strlen("libc_")) == 0)
        name += strlen("libc_");
    for (; *name && count--; known++)
        if (fnmatch(known->pattern, name, FNM_EXTMATCH) == 0)
            return known->tolerance;
    return (struct tolerance){.kind = WORK_STEADY};
}

struct tolerance tolerance_of_export(const char *name)
{
    return look_up(exports, COUNT_OF(exports), name);
}

struct tolerance tolerance_of_symbol(const char *name)
{
    static const char *const variants[] = {"_ss", "_avx", "_evex", "_erms", "_generic", "_ia32"};
    char *stem = copy_string(name);

    /* As in __strlen_avx2. */
    for (size_t index = 0; *name == '_' && index < COUNT_OF(variants); index++) {
        char *variant = strstr(stem, variants[index]);

        if (variant)
            *variant = '\0';
    }

    struct tolerance tolerance = tolerance_of_export(stem);

    free(stem);
    return tolerance.kind == WORK_STEADY && *name == '_'
               ? look_up(start_up, COUNT_OF(start_up), name)
               : tolerance;
}

bool is_in_go_runtime(const char *name)
{
    return (*name == 'r' || *name == 'g') &&
           fnmatch("@(runtime[./]*|gogo|gosave_systemstack_switch)", name, FNM_EXTMATCH) == 0;
}

/* An offset in the last 128 bytes of a page, as it is or shifted to the top of the word. */
static bool is_near_page_end(uint32_t constant)
{
    uint32_t offset = constant << 12 ? constant : constant >> 20;

    return offset >= 4096 - 128 && offset < 4096;
}

uint32_t find_page_branch(const struct map *map, uint64_t start, uint64_t size)
{
    uint8_t code[2048];
    struct x86_instruction instruction;
    uint32_t at = sizeof(uint32_t);

    size = map_read(map, start, code, size < sizeof(code) ? size : sizeof(code));
    /* It is the first branch after an instruction that ends with such a constant. */
    while (at < size && !is_near_page_end(load_u32(code + at - sizeof(uint32_t))))
        at++;
    for (; at < size && x86_decode(code + at, size - at, X86_MODE_64, &instruction);
         at += instruction.length)
        if (instruction.target != X86_NO_BRANCH)
            return instruction.operation == X86_CONDITIONAL_JUMP ? at : 0;
    return 0;
}

struct tolerance tolerance_for_32_bits(struct tolerance tolerance)
{
    return (struct tolerance){WORK_VARIABLE, 0, 100, (uint16_t)(2 * tolerance.most), SLOW_NONE};
}
