/*
 * Holds the length and branch decoder against two disassemblers, on real code and on every opcode.
 */
#include "decoder/base/alloc.h"
#include "decoder/x86/x86.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

/* One line of a listing in Intel syntax. */
struct listed {
    uint64_t address;
    uint8_t bytes[2 * X86_MAX_LENGTH];
    size_t length;
    const char *mnemonic, *operand;
};

static bool is_among(const char *word, const char *words)
{
    size_t length = strlen(word);

    for (const char *found = words; (found = strstr(found + 1, word));)
        if (found[-1] == ' ' && found[length] == ' ')
            return true;
    return false;
}

static bool is_prefix(const char *word)
{
    return *word == '{' || strncmp(word, "rex", 3) == 0 ||
           is_among(word, " bnd notrack lock rep repz repnz repne data16 addr16 addr32 cs ds es fs "
                          "gs ss xacquire xrelease ");
}

/* False for a line that holds no whole, valid instruction. */
static bool parse_line(char *line, struct listed *listed)
{
    char *at;

    *listed = (struct listed){.address = strtoull(line, &at, 16)};
    if (*at != ':' || strstr(at, "(bad)") || strstr(at, "<unknown>") || strstr(at, ".byte"))
        return false;
    for (at += 2; strspn(at, "0123456789abcdef") == 2; at += at[2] == ' ' ? 3 : 2)
        listed->bytes[listed->length++] = (uint8_t)strtoul(at, NULL, 16);
    do
        listed->mnemonic = strtok_r(at, " \t\n", &at);
    while (listed->mnemonic && is_prefix(listed->mnemonic));
    listed->operand = at;
    /* Disassemblers show FWAIT and the instruction after it as one. */
    return listed->mnemonic && listed->length &&
           !(*listed->mnemonic == 'f' && memchr(listed->bytes, 0x9b, 2));
}

static enum x86_operation operation_named(const char *mnemonic)
{
    static const char *const names[] = {
        [X86_CALL] = " call callw lcall ",
        [X86_RETURN] = " ret retw retf retfw retfq ",
        [X86_JUMP] = " jmp jmpw ljmp jmpabs ",
        [X86_LOOP] = " loop loope loopne ",
        [X86_IRET] = " iret iretw iretd iretq ",
        [X86_INT] = " int int3 into ",
        [X86_SYSCALL] = " syscall sysenter ",
        [X86_SYSRET] = " sysret sysretd sysretq sysexit sysexitd sysexitq ",
        [X86_VMENTRY] = " vmlaunch vmresume ",
        [X86_ERETS] = " erets ",
        [X86_ERETU] = " eretu ",
        [X86_UIRET] = " uiret ",
    };

    for (size_t operation = 0; operation < COUNT_OF(names); operation++)
        if (names[operation] && is_among(mnemonic, names[operation]))
            return (enum x86_operation)operation;
    return *mnemonic == 'j' ? X86_CONDITIONAL_JUMP : X86_OTHER;
}

/* LLVM decodes an escape after REX2, and VMREAD with a prefix that makes it AMD's EXTRQ. */
static bool is_undefined(const struct listed *listed)
{
    const uint8_t *bytes = listed->bytes;

    return (bytes[0] == 0xd5 && bytes[1] < 0x80 && bytes[2] == 0x0f) ||
           (strcmp(listed->mnemonic, "vmread") == 0 && (bytes[0] == 0x66 || bytes[0] == 0xf2));
}

static bool agrees(const struct listed *listed, enum x86_mode mode)
{
    struct x86_instruction found;

    if (!x86_decode(listed->bytes, sizeof(listed->bytes), mode, &found))
        return false;
    if (found.target == X86_DIRECT || found.target == X86_CONDITIONAL) {
        /* Both follow AMD, where a size prefix shortens a branch in 64-bit code as well. */
        if (listed->bytes[0] == 0x66 || listed->bytes[1] == 0x66)
            return true;
        if ((uint32_t)strtoull(listed->operand, NULL, 16) !=
            (uint32_t)listed->address + found.length + (uint32_t)found.displacement)
            return false;
    }
    return found.length == listed->length && found.operation == operation_named(listed->mnemonic);
}

/* Checks the instructions whose address is a multiple of `stride`, and returns their number. */
static size_t check_listing(const char *command, enum x86_mode mode, uint64_t stride)
{
    FILE *listing = popen(command, "r"); // NOLINT(cert-env33-c)
    char line[4096];
    size_t checked = 0, wrong = 0;
    struct listed listed;

    assert_non_null(listing);
    while (fgets(line, sizeof(line), listing)) {
        char copy[sizeof(line)];

        memcpy(copy, line, strlen(line) + 1);
        if (!parse_line(copy, &listed) || listed.address % stride || is_undefined(&listed))
            continue;
        checked++;
        if (!agrees(&listed, mode) && wrong++ < 20)
            print_error("%s", line);
    }
    assert_int_equal(pclose(listing), 0);
    assert_int_equal(wrong, 0);
    return checked;
}

static void check_library(const char *path, enum x86_mode mode)
{
    char *command = format_string("objdump -d -M intel --insn-width=15 %s", path);

    assert_true(check_listing(command, mode, 1) > 50000);
    free(command);
}

static void agrees_with_objdump_on_libraries(void **state)
{
    (void)state;
    check_library("/usr/lib/x86_64-linux-gnu/libc.so.6", X86_MODE_64);
    check_library("/usr/lib/x86_64-linux-gnu/libm.so.6", X86_MODE_64);
    check_library("/usr/lib/x86_64-linux-gnu/libcrypto.so.3", X86_MODE_64);
    check_library("/usr/lib32/libc.so.6", X86_MODE_32);
}

enum {
    SLOT_BYTES = 16
};

/* Writes every opcode after the prefix, with several ModRM bytes. A label starts each afresh. */
static void write_opcodes(FILE *source, const char *prefix, unsigned *label)
{
    static const uint8_t modrms[] = {0x04, 0x55, 0xa0, 0x3d, 0xc0, 0xca, 0xec, 0xf1};

    for (unsigned opcode = 0; opcode < 256; opcode++)
        for (size_t index = 0; index < sizeof(modrms); index++)
            fprintf(source, "s%u: .byte %s%u, %u; .balign %d, 0x05\n", (*label)++, prefix, opcode,
                    modrms[index], SLOT_BYTES);
}

static size_t check_opcodes(const char *const *prefixes, size_t count)
{
    char object[] = "/tmp/pttool-x86-XXXXXX";
    unsigned label = 0;

    close(mkstemp(object));

    char *assemble = format_string("as --64 -o %s", object);
    char *list = format_string("llvm-objdump-19 -d -M intel %s", object);
    FILE *source = popen(assemble, "w"); // NOLINT(cert-env33-c)

    for (size_t index = 0; index < count; index++)
        write_opcodes(source, prefixes[index], &label);
    assert_int_equal(pclose(source), 0);

    size_t checked = check_listing(list, X86_MODE_64, SLOT_BYTES);

    unlink(object);
    free(assemble);
    free(list);
    return checked;
}

static void agrees_with_llvm_on_legacy_opcodes_and_fred(void **state)
{
    static const char *const prefixes[] = {
        "",           "0x66,",      "0x0f,",           "0x66,0x0f,",      "0xf2,0x0f,",
        "0xf3,0x0f,", "0x0f,0x38,", "0x66,0x0f,0x38,", "0x66,0x0f,0x3a,",
    };

    (void)state;
    assert_true(check_opcodes(prefixes, COUNT_OF(prefixes)) > 8000);
}

/* No prefix here sets B4, with which LLVM 19 misses the displacement of a SIB that has no base. */
static void agrees_with_llvm_on_apx(void **state)
{
    static const char *const prefixes[] = {
        "0xd5,0x00,",           "0xd5,0x48,",           "0xd5,0xc0,",
        "0x62,0xf4,0x7c,0x08,", "0x62,0xf4,0x7d,0x08,", "0x62,0xf4,0xfc,0x18,",
        "0x62,0xf4,0x7d,0x18,", "0x62,0xf4,0x7e,0x08,", "0x62,0xf4,0x7f,0x08,",
        "0x62,0xf4,0x7c,0x0c,", "0x62,0xf7,0x7f,0x08,",
    };

    (void)state;
    assert_true(check_opcodes(prefixes, COUNT_OF(prefixes)) > 5000);
}

static void agrees_with_llvm_on_vector_opcodes(void **state)
{
    static const char *const prefixes[] = {
        "0xc5,0xf8,",           "0xc5,0xf9,",           "0xc5,0xfc,",
        "0xc4,0xe2,0x79,",      "0xc4,0xe3,0x79,",      "0x8f,0xe8,0x78,",
        "0x8f,0xe9,0x78,",      "0x8f,0xea,0x78,",      "0x62,0xf1,0xfd,0x48,",
        "0x62,0xf2,0x7d,0x48,", "0x62,0xf3,0x7d,0x48,", "0x62,0xf5,0x7c,0x48,",
        "0x62,0xf6,0x7d,0x48,",
    };

    (void)state;
    assert_true(check_opcodes(prefixes, COUNT_OF(prefixes)) > 4000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_objdump_on_libraries),
        cmocka_unit_test(agrees_with_llvm_on_legacy_opcodes_and_fred),
        cmocka_unit_test(agrees_with_llvm_on_apx),
        cmocka_unit_test(agrees_with_llvm_on_vector_opcodes),
    };

    return cmocka_run_group_tests_name("x86 sweeps", tests, NULL, NULL);
}
