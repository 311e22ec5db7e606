/* The ip, addr, sym, symoff, dso and dsoff fields. */
#include "output/perf_text/line.h"

struct location locate(const struct line *line, uint8_t cpumode, uint64_t address)
{
    return text_cache_resolve(line->cache, &line->sample->context->view, cpumode, address, false);
}

struct location locate_target(const struct line *line, uint8_t cpumode, uint64_t address)
{
    return text_cache_resolve(line->cache, &line->sample->context->view, cpumode, address, true);
}

void print_symbol(const struct line *line, struct location location, bool with_offset)
{
    text_string(line->text, location.symbol ? symbol_name(location.symbol) : "[unknown]");
    if (location.symbol && with_offset) {
        text_string(line->text, "+0x");
        text_hex(line->text, location.symbol_offset, 0);
    }
}

void name_kernel_address(void *self, struct text *text, uint64_t address)
{
    struct line line = *(const struct line *)self;
    struct location location = locate(&line, PERF_RECORD_MISC_KERNEL, address);

    line.text = text;
    if (location.symbol)
        print_symbol(&line, location, true);
}

void print_dso_name(const struct line *line, struct location location, bool with_offset)
{
    enum {
        ALIGNED_WIDTH = 50
    };
    const struct script_options *options = line->config->options;
    const char *name = location.map ? location.file_name : "[unknown]";

    if (location.map && options->show_kernel_path)
        name = location.map->dso->path;
    else if (location.map && with_offset)
        name = dso_name_for_offsets(location.map->dso);
    if (options->aligned_dso_names)
        text_printf(line->text, "%-*.*s", ALIGNED_WIDTH, ALIGNED_WIDTH - 1, name);
    else
        text_string(line->text, name);
}

void print_dso(const struct line *line, struct location location, uint64_t fields)
{
    if (!(fields & FIELD(DSO)))
        return;

    bool with_offset = (fields & FIELD(DSOFF)) && location.map && dso_is_object(location.map->dso);

    text_string(line->text, " (");
    print_dso_name(line, location, with_offset);
    if (with_offset) {
        text_string(line->text, "+0x");
        text_hex(line->text, location.offset, 0);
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

    struct location location = locate(line, key_cpumode(key), key->address);

    if (fields & FIELD(SYM)) {
        text_char(line->text, ' ');
        print_symbol(line, location, fields & FIELD(SYMOFF));
    }
    print_dso(line, location, fields);
}

static void render_target(const struct line *line, const struct text_key *key)
{
    text_hex(line->text, key->address, 16);
    if (!addr_has_symbol(&line->sample->event->attr) || !shows(line, FIELD(SYM) | FIELD(DSO)))
        return;

    struct location location = locate_target(line, key_cpumode(key), key->address);

    if (shows(line, FIELD(SYM))) {
        text_char(line->text, ' ');
        print_symbol(line, location, shows(line, FIELD(SYMOFF)));
    }
    print_dso(line, location, line->layout->fields);
}

static void render_source_line(const struct line *line, const struct text_key *key)
{
    print_source_line(line, "\n  ", key_cpumode(key), key->address);
}

static struct text_key address_key(const struct line *line, enum cached_field field,
                                   uint64_t address)
{
    return (struct text_key){.address = address, .tag = field_tag(field, line->sample->cpumode)};
}

void print_ip(const struct line *line)
{
    print_field(line, address_key(line, CACHED_IP, line->sample->ip), render_ip);
}

void print_ip_source_line(const struct line *line)
{
    if (line->layout->ip_fields & FIELD(SRCLINE))
        print_field(line, address_key(line, CACHED_SOURCE_LINE, line->sample->ip),
                    render_source_line);
}

void print_target(const struct line *line)
{
    print_field(line, address_key(line, CACHED_TARGET, line->sample->addr), render_target);
}
