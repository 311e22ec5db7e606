/*
 * The brstackinsn, brstackinsnlen and brstackdisasm fields: the instructions that ran between the
 * last branches, oldest first, and from the newest up to the sample.
 */
#include "output/script/line.h"

#include "decoder/x86/x86.h"

enum {
    READ_AHEAD = X86_MAX_LENGTH,
    LONGEST_STRETCH = 16384 - READ_AHEAD,
    GUESSED_STRETCH = 128, /* when the newest branch leads past the sample */
    JUMP_COLUMN = 30,
};

enum instruction_mark {
    MARK_LENGTH, /* 0 if the bytes are no instruction */
    MARK_ALWAYS_LEAVES,
};

/* Code that ran without a branch. */
struct stretch {
    const struct map *map;
    uint64_t start, end; /* `end` is its last instruction */
    size_t size;         /* of the code at hand from `start`; 0 if there is none */
};

struct listing {
    const struct line *line;
    uint8_t cpumode;
    const struct symbol *function; /* the last one named */
    int cycles;
};

static bool in_kernel(const struct listing *listing, uint64_t address)
{
    return view_is_kernel_address(&listing->line->sample->context->view, address);
}

static bool crosses_rings(const struct listing *listing, uint64_t start, uint64_t end)
{
    return start && end && in_kernel(listing, start) != in_kernel(listing, end);
}

static struct stretch find_stretch(struct listing *listing, uint64_t start, uint64_t end)
{
    const struct line *line = listing->line;
    struct stretch stretch = {.start = start, .end = end};
    uint8_t code[LONGEST_STRETCH + READ_AHEAD];

    if (!start || !end)
        return stretch;
    listing->cpumode = in_kernel(listing, start) ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    if (!crosses_rings(listing, start, end) && end - start <= LONGEST_STRETCH)
        stretch.map = view_find(&line->sample->context->view, listing->cpumode, start);
    if (stretch.map)
        stretch.size = map_read(stretch.map, start, code, end - start + READ_AHEAD);
    return stretch;
}

/* The key's target is the start of the stretch, and its extra the number of bytes to look at. */
static void render_listed(const struct line *line, const struct text_key *key)
{
    uint8_t cpumode = piece_cpumode(key), code[READ_AHEAD];
    const struct map *map = locate(line, cpumode, key->target).map;
    bool is_64_bit = dso_is_64_bit(map->dso);
    size_t size = map_read(map, key->address, code, key->extra), length = 0;
    struct x86_instruction decoded;
    bool valid = x86_decode(code, size, is_64_bit ? X86_MODE_64 : X86_MODE_32, &decoded);

    if (shows(line, FIELD(BRSTACKDISASM)))
        length = print_disassembly(line, (struct bytes){code, size}, key->address, cpumode,
                                   is_64_bit, true);
    if (!length && valid) {
        length = decoded.length;
        text_string(line->text, "insn: ");
        text_hex_bytes(line->text, (struct bytes){code, length});
        text_char(line->text, ' ');
    }
    text_string(line->text, length ? "" : "<bad>");
    line->marks[MARK_LENGTH] = (uint32_t)length;
    line->marks[MARK_ALWAYS_LEAVES] =
        !valid || decoded.target == X86_DIRECT || decoded.target == X86_INDIRECT;
}

static const struct cached_text *print_listed(const struct listing *listing,
                                              const struct stretch *stretch, size_t offset)
{
    const struct line *line = listing->line;
    uint64_t address = stretch->start + offset;
    size_t left = offset < stretch->size ? stretch->size - offset : 0;
    struct text_key key = {address, stretch->start, left < READ_AHEAD ? left : READ_AHEAD,
                           piece_tag(PIECE_LISTED_INSTRUCTION, listing->cpumode)};

    text_char(line->text, '\t');
    text_hex_digits(line->text, address, 16);
    text_char(line->text, '\t');
    return print_piece(line, key, render_listed);
}

static void name_function(struct listing *listing, uint64_t address)
{
    const struct line *line = listing->line;
    const struct symbol *last = listing->function;
    const struct map *map = view_find(&line->sample->context->view, listing->cpumode, address);
    uint64_t offset = map ? map_offset(map, address) : address;

    /* As in perf, the offset alone decides, even in another file. */
    if (last && offset >= last->start && offset < last->end)
        return;

    struct location place = locate(line, listing->cpumode, address);

    if (!place.symbol)
        return;
    listing->function = place.symbol;
    text_printf(line->text, "\t%s", symbol_name(place.symbol));
    if (place.symbol_offset)
        text_printf(line->text, "%+d", (int)place.symbol_offset);
    text_char(line->text, ':');
    if (shows(line, FIELD(SRCLINE)))
        print_source_line(line, "\t", listing->cpumode, address);
    text_char(line->text, '\n');
}

/* Returns the instruction's length. Sets `leaves` if it is a branch that is always taken. */
static size_t list_instruction(const struct listing *listing, const struct stretch *stretch,
                               size_t offset, bool *leaves)
{
    const struct line *line = listing->line;
    const struct cached_text *listed = print_listed(listing, stretch, offset);

    *leaves = listed->marks[MARK_ALWAYS_LEAVES];
    if (shows(line, FIELD(BRSTACKINSNLEN))) {
        text_string(line->text, "\tilen: ");
        text_unsigned(line->text, listed->marks[MARK_LENGTH], 0);
    }
    text_char(line->text, '\n');
    return listed->marks[MARK_LENGTH];
}

/* `count` instructions ran since the previous branch, this one included; 0 if that is unknown. */
static void list_branch(struct listing *listing, const struct stretch *stretch,
                        const struct last_branch *branch, int count)
{
    const struct line *line = listing->line;
    struct text *text = line->text;
    const struct cached_text *listed =
        print_listed(listing, stretch, stretch->end - stretch->start);
    int cycles = last_branch_cycles(branch);

    text_spaces(text, JUMP_COLUMN - (int)listed->size);
    text_char(text, '\t');
    if (shows(line, FIELD(BRSTACKINSNLEN)))
        text_printf(text, "ilen: %" PRIu32 "\t", listed->marks[MARK_LENGTH]);
    if (shows(line, FIELD(SRCLINE))) {
        print_source_line(line, " srcline: ", listing->cpumode, stretch->end);
        text_char(text, '\t');
    }
    text_char(text, '#');
    text_string(text, branch->flags & LAST_BRANCH_PREDICTED ? " PRED" : "");
    text_string(text, branch->flags & LAST_BRANCH_MISPREDICTED ? " MISPRED" : "");
    text_string(text, branch->flags & LAST_BRANCH_IN_TX ? " INTX" : "");
    text_string(text, branch->flags & LAST_BRANCH_ABORT ? " ABORT" : "");
    listing->cycles += cycles;
    if (cycles)
        text_printf(text, " %d cycles [%d]", cycles, listing->cycles);
    if (cycles && count)
        text_printf(text, " %.2f IPC", (double)((float)count / (float)cycles));
    text_char(text, '\n');
    print_source_code(line, listing->cpumode, stretch->end);
}

static void list_up_to_branch(struct listing *listing, const struct stretch *stretch,
                              const struct last_branch *branch)
{
    size_t offset = 0, length;
    bool leaves;

    for (int count = 1; offset < stretch->size; count++, offset += length) {
        name_function(listing, stretch->start + offset);
        if (stretch->start + offset == stretch->end) {
            list_branch(listing, stretch, branch, count);
            return;
        }
        length = list_instruction(listing, stretch, offset, &leaves);
        if (!length)
            break;
        print_source_code(listing->line, listing->cpumode, stretch->start + offset);
    }
    if (stretch->size && stretch->start + offset != stretch->end)
        text_string(listing->line->text, "\tmismatch of LBR data and executable\n");
}

static void list_up_to_sample(struct listing *listing, uint64_t start)
{
    const struct line *line = listing->line;
    uint64_t ip = line->sample->ip;
    uint64_t filter = line->sample->event->attr.branch_sample_type;
    bool has_all_branches = !filter || (filter & PERF_SAMPLE_BRANCH_ANY), leaves;
    struct stretch stretch =
        find_stretch(listing, start, ip < start ? start + GUESSED_STRETCH : ip);

    name_function(listing, start);
    if (!stretch.size)
        stretch = find_stretch(listing, ip, ip);
    for (size_t offset = 0, length; stretch.size && offset <= stretch.end - stretch.start;
         offset += length) {
        length = list_instruction(listing, &stretch, offset, &leaves);
        if (!length)
            return;
        if (has_all_branches && leaves && stretch.start + offset != ip) {
            text_string(line->text, "\t... not reaching sample ...\n");
            return;
        }
        print_source_code(line, listing->cpumode, stretch.start + offset);
    }
}

void print_branch_listing(const struct line *line)
{
    const struct last_branch *branches = detail_of(line->sample)->last_branches;
    size_t count = detail_of(line->sample)->last_branch_count;
    size_t max_blocks = line->setting->options->max_blocks;
    struct listing listing = {.line = line, .cpumode = line->sample->cpumode};

    if (!count || !shows(line, BRANCH_LISTING_FIELDS))
        return;

    size_t index = max_blocks && max_blocks < count ? max_blocks : count - 1;
    struct stretch stretch = find_stretch(&listing, branches[index].from, branches[index].from);

    text_char(line->text, '\n');
    if (stretch.size) {
        name_function(&listing, stretch.start);
        list_branch(&listing, &stretch, &branches[index], 0);
    }
    while (index) {
        uint64_t start = branches[index--].to;

        /* A filter on user branches hides the entry to the kernel, but not the return from it. */
        if (index && crosses_rings(&listing, start, branches[index].from))
            index--;
        stretch = find_stretch(&listing, start, branches[index].from);
        list_up_to_branch(&listing, &stretch, &branches[index]);
    }
    if (branches[0].from != line->sample->ip && !(branches[0].flags & LAST_BRANCH_ABORT))
        list_up_to_sample(&listing, branches[0].to);
}
