/* The brstack, brstacksym and brstackoff fields: the last branches, newest first. */
#include "output/lines/wide_copy.h"
#include "output/perf_text/line.h"

/* For brstackoff. perf shows the address itself, not an offset, in a file that has ELF symbols. */
static uint64_t offset_to_show(struct location location, uint64_t address)
{
    bool has_elf = location.map && dso_has_offset_symbols(location.map->dso);

    return has_elf ? address : location.offset;
}

static void print_branch_address(const struct line *line, uint8_t cpumode, uint64_t address)
{
    bool plain = shows(line, FIELD(BRSTACK));
    struct location location = {0};

    if (!plain || shows(line, FIELD(DSO)))
        location = locate_target(line, cpumode, address);
    if (!plain && shows(line, FIELD(BRSTACKSYM))) {
        print_symbol(line, location, true);
    } else {
        text_string(line->text, "0x");
        text_hex(line->text, plain ? address : offset_to_show(location, address), 0);
    }
    print_dso(line, location, line->layout->fields);
}

static void print_branch_flags(struct text *text, const struct last_branch *branch)
{
    enum {
        EXTENDED_TYPE = 15
    };
    static const char *const types[] = {
        "",       "COND",      "UNCOND",   "IND",  "CALL", "IND_CALL", "RET",   "SYSCALL",
        "SYSRET", "COND_CALL", "COND_RET", "ERET", "IRQ",  "SERROR",   "NO_TX",
    };
    static const char *const extended_types[] = {
        "FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1", "ARCH_2", "ARCH_3", "ARCH_4", "ARCH_5",
    };
    static const char *const speculations[] = {
        "-",
        "SPEC_WRONG_PATH",
        "NON_SPEC_CORRECT_PATH",
        "SPEC_CORRECT_PATH",
    };
    uint64_t flags = branch->flags;
    size_t type = flags >> 20 & 0xf, extended_type = flags >> 26 & 0xf;

    text_string(text, flags & LAST_BRANCH_PREDICTED      ? "/P"
                      : flags & LAST_BRANCH_MISPREDICTED ? "/M"
                                                         : "/-");
    text_string(text, flags & LAST_BRANCH_IN_TX ? "/X" : "/-");
    text_string(text, flags & LAST_BRANCH_ABORT ? "/A/" : "/-/");
    text_unsigned(text, last_branch_cycles(branch), 0);
    text_char(text, '/');
    if (type != EXTENDED_TYPE)
        text_string(text, types[type]);
    else if (extended_type < COUNT_OF(extended_types))
        text_string(text, extended_types[extended_type]);
    text_char(text, '/');
    text_string(text, speculations[flags >> 24 & 0x3]);
    text_char(text, ' ');
}

static void render_branch(const struct line *line, const struct text_key *key)
{
    struct last_branch branch = {key->address, key->target, key->extra};

    if (shows(line, FIELD(BRSTACK)) || !shows(line, FIELD(BRSTACKSYM)))
        text_char(line->text, ' ');
    print_branch_address(line, key_cpumode(key), branch.from);
    text_char(line->text, '/');
    print_branch_address(line, key_cpumode(key), branch.to);
    print_branch_flags(line->text, &branch);
}

void print_branch_stack(const struct line *line)
{
    const struct sample_detail *detail = detail_of(line->sample);
    uint64_t tag = field_tag(CACHED_LAST_BRANCH, line->sample->cpumode);

    if (!shows(line, BRANCH_STACK_FIELDS))
        return;
    for (size_t index = 0; index < detail->last_branch_count; index++) {
        const struct last_branch *branch = &detail->last_branches[index];
        struct text_key key = {branch->from, branch->to, branch->flags, tag};
        const struct cached_text *field = text_cache_try(line->cache, &line->space, key);

        if (UNLIKELY(!field))
            field = find_cached_field(line, key, render_branch);

        char *out = text_reserve(line->text, field->size + COPY_STEP);

        line->text->size += field->size;
        copy_short(out, field->text, field->size, 1);
    }
}
