/* Call chains, one frame a line. */
#include "output/perf_text/line.h"

#include "decoder/dwarf/srcline.h"

enum {
    INLINED_FRAME_LIMIT = 64,
    INFO_STOPS = 0, /* of a frame: --stop-bt names it */
};

/* If `inlined` is not NULL, it gives the source line, and the name of an inner frame. */
static void print_frame(const struct line *line, const struct text_key *key,
                        struct location location, const struct inlined_frame *inlined,
                        bool outermost)
{
    uint64_t fields = line->layout->ip_fields;
    struct text *text = line->text;

    if (fields & FIELD(IP)) {
        text_char(text, '\t');
        text_hex(text, key->address, 16);
    }
    if (fields & FIELD(SYM)) {
        text_char(text, ' ');
        if (outermost)
            print_symbol(line, location, fields & FIELD(SYMOFF));
        else
            text_string(text, inlined->function);
        if (!outermost && (fields & FIELD(SYMOFF)))
            text_printf(text, "+0x%" PRIx64, location.symbol_offset);
    }
    if (outermost)
        print_dso(line, location, fields);
    if ((fields & FIELD(SRCLINE)) && inlined && inlined->place.state != SRCLINE_ABSENT)
        text_printf(text, "\n  %s:%" PRIu32, inlined->place.printed_path, inlined->place.line);
    else if (fields & FIELD(SRCLINE))
        print_source_line(line, "\n  ", key_cpumode(key), key->address);
    text_string(text, outermost ? "\n" : " (inlined)\n");
}

static void render_frames(const struct line *line, const struct text_key *key)
{
    struct location location = locate(line, key_cpumode(key), key->address);
    struct inlined_frame frames[INLINED_FRAME_LIMIT];
    size_t count = 0;

    if (line->config->options->inline_frames && location.symbol) {
        /* A return address may already lie outside the function that made the call. */
        bool returns_here = (uint8_t)key->tag == CACHED_FRAME && location.symbol_offset;

        count = map_inlined_frames(location.map, key->address - returns_here, frames,
                                   INLINED_FRAME_LIMIT);
    }
    for (size_t index = 0; index + 1 < count; index++)
        print_frame(line, key, location, &frames[index], false);
    print_frame(line, key, location, count > 1 ? &frames[count - 1] : NULL, true);
    line->info[INFO_STOPS] =
        function_list_covers(&line->config->stop_symbols, location.map, key->address);
}

/* Returns false where --stop-bt ends the chain. */
static bool print_address(const struct line *line, bool first, uint8_t cpumode, uint64_t address)
{
    struct text_key key = {.address = address,
                           .tag = field_tag(first ? CACHED_FIRST_FRAME : CACHED_FRAME, cpumode)};

    return !print_cached_field(line, key, render_frames)->info[INFO_STOPS];
}

/* Returns false if the chain was cut short. */
static bool print_frames(const struct line *line, const struct sample_detail *detail, size_t limit)
{
    struct callchain_cursor walk = callchain_frames(detail);
    size_t start = line->text->size;
    bool printing = true;

    for (size_t count = 0; count < limit && callchain_next(&walk); count++)
        printing = printing && print_address(line, !count, walk.cpumode, walk.address);
    if (walk.corrupt)
        line->text->size = start;
    return printing && !walk.corrupt;
}

/* With `perf record --call-graph lbr`, the branch stack holds the user part of the chain. */
static bool print_lbr_chain(const struct line *line, size_t limit)
{
    struct sample_detail kernel_part = *line->sample->detail;
    const struct last_branch *calls = kernel_part.last_branches;
    size_t user_at = 0;

    limit = limit < kernel_part.callchain_count ? limit : kernel_part.callchain_count;
    while (user_at < limit && kernel_part.callchain[user_at] != (uint64_t)PERF_CONTEXT_USER)
        user_at++;
    if (user_at == limit || !kernel_part.last_branch_count)
        return false;
    kernel_part.callchain_count = user_at;

    bool printing = print_frames(line, &kernel_part, user_at) &&
                    print_address(line, true, PERF_RECORD_MISC_USER, calls[0].to);

    for (size_t index = 0; printing && index < kernel_part.last_branch_count; index++)
        printing = print_address(line, true, PERF_RECORD_MISC_USER, calls[index].from);
    return true;
}

void print_callchain(const struct line *line)
{
    size_t limit = line->config->options->max_stack;
    bool from_lbr = line->sample->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;

    if (!from_lbr || !print_lbr_chain(line, limit))
        print_frames(line, line->sample->detail, limit);
}
