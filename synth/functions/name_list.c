#include "synth/functions/name_list.h"

#include "decoder/files/line_reader.h"

#include <string.h>

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool add_file(struct name_list *list, const char *path, struct failure *failure)
{
    struct line_reader reader;

    if (!line_reader_open(&reader, path, failure))
        return false;
    for (const char *line; (line = line_reader_next(&reader));)
        VECTOR_PUSH(list->names, arena_copy_string(&list->storage, line));
    return line_reader_close(&reader, failure);
}

/* A comma between brackets is part of a name in C++, Rust or Go. An arrow closes none. */
static size_t item_size(const char *text)
{
    size_t size = 0;

    for (int depth = 0; text[size] && (text[size] != ',' || depth > 0); size++)
        if (strchr("(<[{", text[size]))
            depth++;
        else if (strchr(")>]}", text[size]) &&
                 !(text[size] == '>' && size && text[size - 1] == '-'))
            depth--;
    return size;
}

bool name_list_parse(struct name_list *list, const char *text, struct failure *failure)
{
    static const char file_prefix[] = "file://";

    /* Brackets need not pair up, as in "operator<", so every reading of a comma is kept. */
    for (const char *at = text; *at; at += *at == ',') {
        size_t size = strcspn(at, ","), whole_size = item_size(at);
        char *name = memcpy(arena_allocate(&list->storage, size + 1), at, size);

        if (strncmp(name, file_prefix, strlen(file_prefix)) != 0)
            VECTOR_PUSH(list->names, name);
        else if (!add_file(list, name + strlen(file_prefix), failure))
            return false;
        if (whole_size > size && *at != ' ')
            VECTOR_PUSH(list->names,
                        memcpy(arena_allocate(&list->storage, whole_size + 1), at, whole_size));
        at += size;
    }
    VECTOR_SORT(list->names, compare_names);
    return true;
}

bool name_list_has(const struct name_list *list, const char *name)
{
    return name && list->names.count &&
           bsearch(&name, list->names.items, list->names.count, sizeof(char *), compare_names);
}

void name_list_free(struct name_list *list)
{
    VECTOR_FREE(list->names);
    arena_free(&list->storage);
}
