/* Caches the text of single fields, for the lines that cannot use a template. */
#include "output/perf_text/line.h"

struct field_request {
    const struct line *line;
    field_renderer *render;
};

static void render_field(void *self, const struct text_key *key, struct text *text,
                         uint32_t info[3])
{
    const struct field_request *request = self;
    struct line line = *request->line;

    line.text = text;
    line.info = info;
    line.state = NULL;
    request->render(&line, key);
}

const struct cached_text *find_cached_field(const struct line *line, struct text_key key,
                                            field_renderer *render)
{
    struct field_request request = {line, render};

    return text_cache_get(line->cache, &line->space, key,
                          (struct text_renderer){render_field, &request});
}

const struct cached_text *print_cached_field(const struct line *line, struct text_key key,
                                             field_renderer *render)
{
    const struct cached_text *field = find_cached_field(line, key, render);

    text_append(line->text, field->text, field->size);
    return field;
}

void print_field(const struct line *line, struct text_key key, field_renderer *render)
{
    if (line->state)
        print_cached_field(line, key, render);
    else
        render(line, &key);
}
