/* Addresses as text: symbols and files. */
#include "output/script/line.h"

struct location locate(const struct line *line, uint8_t cpumode, uint64_t address)
{
    return text_cache_note(line->cache,
                           view_resolve(&line->sample->context->view, cpumode, address));
}

struct location locate_target(const struct line *line, uint8_t cpumode, uint64_t address)
{
    return text_cache_note(line->cache,
                           view_resolve_target(&line->sample->context->view, cpumode, address));
}

void print_symbol(const struct line *line, struct location place, bool with_offset)
{
    text_string(line->text, place.symbol ? symbol_name(place.symbol) : "[unknown]");
    if (place.symbol && with_offset) {
        text_string(line->text, "+0x");
        text_hex(line->text, place.symbol_offset, 0);
    }
}

void name_kernel_address(void *self, struct text *text, uint64_t address)
{
    struct line line = *(const struct line *)self;
    struct location place = locate(&line, PERF_RECORD_MISC_KERNEL, address);

    line.text = text;
    if (place.symbol)
        print_symbol(&line, place, true);
}

void print_dso_name(const struct line *line, struct location place, bool with_offset)
{
    enum {
        ALIGNED_WIDTH = 50
    };
    const struct script_options *options = line->setting->options;
    const char *name = place.map ? place.file_name : "[unknown]";

    if (place.map && options->show_kernel_path)
        name = place.map->dso->path;
    else if (place.map && with_offset)
        name = dso_name_for_offsets(place.map->dso);
    if (options->aligned_dso_names)
        text_printf(line->text, "%-*.*s", ALIGNED_WIDTH, ALIGNED_WIDTH - 1, name);
    else
        text_string(line->text, name);
}

void print_dso(const struct line *line, struct location place, uint64_t fields)
{
    if (!(fields & FIELD(DSO)))
        return;

    bool with_offset = (fields & FIELD(DSOFF)) && place.map && dso_is_object(place.map->dso);

    text_string(line->text, " (");
    print_dso_name(line, place, with_offset);
    if (with_offset) {
        text_string(line->text, "+0x");
        text_hex(line->text, place.offset, 0);
    }
    text_char(line->text, ')');
}

static void render_ip(const struct line *line, const struct text_key *key)
{
    uint64_t fields = line->layout->ip_fields;

    if (fields & FIELD(IP))
        text_hex(line->text, key->address, 16);
    if (!(fields & (FIELD(SYM) | FIELD(DSO))))
        return;

    struct location place = locate(line, piece_cpumode(key), key->address);

    if (fields & FIELD(SYM)) {
        text_char(line->text, ' ');
        print_symbol(line, place, fields & FIELD(SYMOFF));
    }
    print_dso(line, place, fields);
}

static void render_target(const struct line *line, const struct text_key *key)
{
    text_hex(line->text, key->address, 16);
    if (!addr_has_symbol(&line->sample->event->attr) || !shows(line, FIELD(SYM) | FIELD(DSO)))
        return;

    struct location place = locate_target(line, piece_cpumode(key), key->address);

    if (shows(line, FIELD(SYM))) {
        text_char(line->text, ' ');
        print_symbol(line, place, shows(line, FIELD(SYMOFF)));
    }
    print_dso(line, place, line->layout->fields);
}

static void render_source_line(const struct line *line, const struct text_key *key)
{
    print_source_line(line, "\n  ", piece_cpumode(key), key->address);
}

static struct text_key address_key(const struct line *line, enum piece piece, uint64_t address)
{
    return (struct text_key){.address = address, .tag = piece_tag(piece, line->sample->cpumode)};
}

void print_ip(const struct line *line)
{
    print_part(line, address_key(line, PIECE_IP, line->sample->ip), render_ip);
}

void print_ip_source_line(const struct line *line)
{
    if (line->layout->ip_fields & FIELD(SRCLINE))
        print_part(line, address_key(line, PIECE_SOURCE_LINE, line->sample->ip),
                   render_source_line);
}

void print_target(const struct line *line)
{
    print_part(line, address_key(line, PIECE_TARGET, line->sample->addr), render_target);
}
