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

/* Never 0. A line of a header has one id in all the programs that include it. */
static uint32_t source_id(const struct line *line, struct srcline source)
{
    struct table *ids = &line->earlier->source_ids;
    uint32_t *id = table_get_text(ids, source.line, source.path);

    if (!id) {
        id = ARENA_NEW(&line->earlier->memory, uint32_t);
        *id = (uint32_t)ids->count + 1;
        table_put_text(ids, source.line, source.path, id);
    }
    return *id;
}

static void render_source_code(const struct line *line, const struct text_key *key)
{
    const struct map *map = locate(line, key_cpumode(key), key->address).map;
    struct srcline source =
        map ? map_srcline(map, key->address) : (struct srcline){.state = SRCLINE_ABSENT};
    struct source_trailer trailer = {0};
    struct bytes code = {0};
    size_t start = line->text->size;

    if (source.state == SRCLINE_FOUND)
        code = dso_srccode(map->dso, source.path, source.line);
    if (code.data) {
        text_printf(line->text, "|%-8" PRIu32 " %.*s\n", source.line, (int)code.size, code.data);
        trailer =
            (struct source_trailer){source_id(line, source), (uint32_t)(line->text->size - start)};
    }
    text_append(line->text, &trailer, sizeof(trailer));
}

uint32_t *last_source_of(const struct line *line)
{
    uintptr_t thread = (uintptr_t)line->sample->context->view.thread;

    return table_get_or_add(&line->earlier->source_lines, thread, 0, &line->earlier->memory,
                            sizeof(uint32_t));
}

void print_source_code(const struct line *line, uint8_t cpumode, uint64_t address)
{
    if (!shows(line, FIELD(SRCCODE)))
        return;

    struct text_key key = {.address = address, .tag = field_tag(CACHED_SOURCE_CODE, cpumode)};

    if (!line->state) {
        render_source_code(line, &key);
        return;
    }

    const struct cached_text *field = find_cached_field(line, key, render_source_code);

    text_append(line->text, field->text, size_with_source(field, last_source_of(line)));
}
