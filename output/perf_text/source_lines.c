/* The srcline and srccode fields. */
#include "output/perf_text/line.h"

#include "decoder/dwarf/srcline.h"

void print_source_line(const struct line *line, const char *lead, uint8_t cpumode, uint64_t address)
{
    const struct map *map = locate(line, cpumode, address).map;

    if (!map)
        return;

    struct srcline source = map_srcline(map, address);

    if (source.state == SRCLINE_ABSENT)
        text_printf(line->text, "%s%s[%" PRIx64 "]", lead, map->dso->short_name,
                    map_elf_address(map, address));
    else
        text_printf(line->text, "%s%s:%" PRIu32, lead, source.printed_path, source.line);
}

/* The cache holds one of these and then the line's text, or nothing if there is no source. */
struct shown_source {
    const char *path;
    uint32_t line;
};

static void render_source_code(const struct line *line, const struct text_key *key)
{
    const struct map *map = locate(line, key_cpumode(key), key->address).map;

    if (!map)
        return;

    struct srcline source = map_srcline(map, key->address);
    struct shown_source shown = {source.path, source.line};
    struct bytes code = {0};

    if (source.state == SRCLINE_FOUND)
        code = dso_srccode(map->dso, source.path, source.line);
    if (code.data) {
        text_append(line->text, &shown, sizeof(shown));
        text_printf(line->text, "|%-8" PRIu32 " %.*s\n", source.line, (int)code.size, code.data);
    }
}

void print_source_code(const struct line *line, uint8_t cpumode, uint64_t address)
{
    if (!shows(line, FIELD(SRCCODE)))
        return;

    struct text_key key = {.address = address, .tag = field_tag(CACHED_SOURCE_CODE, cpumode)};
    const struct cached_text *field = find_cached_field(line, key, render_source_code);
    uintptr_t thread = (uintptr_t)line->sample->context->view.thread;
    struct shown_source *last = table_get(&line->earlier->source_lines, thread, 0), now;

    if (!field->size)
        return;
    memcpy(&now, field->text, sizeof(now));
    if (last && last->line == now.line && !strcmp(last->path, now.path))
        return;
    if (!last) {
        last = ARENA_NEW(&line->earlier->memory, struct shown_source);
        table_put(&line->earlier->source_lines, thread, 0, last);
    }
    *last = now;
    text_append(line->text, field->text + sizeof(now), field->size - sizeof(now));
}
