#include "decoder/dso/srccode.h"

#include "decoder/dso/debuginfod.h"
#include "decoder/dso/search.h"
#include "decoder/dwarf/srcline.h"
#include "decoder/files/host_file.h"

struct text_file {
    char *path;
    struct elf_file contents;
    VECTOR(struct bytes) lines;
};

struct source_texts {
    pthread_mutex_t lock;
    struct table files; /* by path */
};

struct source_texts *source_texts_new(void)
{
    struct source_texts *texts = NEW(struct source_texts);

    pthread_mutex_init(&texts->lock, NULL);
    return texts;
}

void source_texts_free(struct source_texts *texts)
{
    TABLE_EACH (entry, &texts->files) {
        struct text_file *text = entry->value;

        VECTOR_FREE(text->lines);
        elf_file_close(&text->contents);
        free(text->path);
        free(text);
    }
    table_free(&texts->files);
    pthread_mutex_destroy(&texts->lock);
    free(texts);
}

/* Frees the path, which may be NULL. */
static bool try_open(struct text_file *text, char *path)
{
    bool opened = path && elf_file_open(&text->contents, path, false);

    free(path);
    return opened;
}

static struct text_file *read_text(struct dso *file, const char *path)
{
    const struct catalog *catalog = file->owner->catalog;
    struct text_file *text = NEW(struct text_file);

    text->path = copy_string(path);
    if (!try_open(text, path_under(catalog->options.symfs, path)) &&
        !try_open(text, copy_string(path)))
        try_open(text, debuginfod_source(catalog->debuginfod, search_wanted_id(file), path));

    struct bytes all = text->contents.bytes;

    for (size_t at = 0; at < all.size;) {
        const uint8_t *end = memchr(all.data + at, '\n', all.size - at);
        size_t size = end ? (size_t)(end - all.data) - at : all.size - at;

        VECTOR_PUSH(text->lines, (struct bytes){all.data + at, size});
        at += size + 1;
    }
    return text;
}

struct bytes dso_srccode(struct dso *file, const char *path, uint32_t line)
{
    struct source_texts *texts = file->owner->catalog->texts;

    file_load_code(file);
    pthread_mutex_lock(&texts->lock);

    struct text_file *text = table_get_text(&texts->files, 0, path);

    if (!text) {
        text = read_text(file, path);
        table_put_text(&texts->files, 0, text->path, text);
    }
    pthread_mutex_unlock(&texts->lock);
    return line && line <= text->lines.count ? text->lines.items[line - 1] : (struct bytes){0};
}
