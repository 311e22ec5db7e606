#include "decoder/files/line_reader.h"

#include "decoder/base/alloc.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#define BLOCK_SIZE (32 << 10)

bool line_reader_open(struct line_reader *reader, const char *path, struct failure *failure)
{
    *reader = (struct line_reader){.stream = fopen(path, "re"), .path = path};
    if (!reader->stream) {
        abandon_if_out_of_descriptors(path);
        return fail(failure, "%s: %s", path, strerror(errno));
    }
    /* A longest line and its CR may be waiting when a block is read. */
    reader->next = reader->end = reader->buffer = allocate_buffer(LINE_LIMIT + 1 + BLOCK_SIZE + 1);
    *reader->end = '\0';
    return true;
}

/* False at the end of the file, or on trouble. */
static bool read_block(struct line_reader *reader)
{
    size_t waiting = (size_t)(reader->end - reader->next);

    reader->next = memmove(reader->buffer, reader->next, waiting);

    size_t size = fread(reader->next + waiting, 1, BLOCK_SIZE, reader->stream);

    reader->end = reader->next + waiting + size;
    *reader->end = '\0';
    if (!size && ferror(reader->stream))
        reader->problem = strerror(errno);
    return size;
}

/* Returns NULL when no line is left. */
static char *read_line(struct line_reader *reader, size_t *size)
{
    reader->number++;
    for (bool has_more = true; !reader->problem; has_more = read_block(reader)) {
        char *line = reader->next, *end = strchrnul(line, '\n');
        char *carriage_return = memchr(line, '\r', (size_t)(end - line));

        if (carriage_return)
            end = carriage_return;
        *size = (size_t)(end - line);
        if (*size > LINE_LIMIT || (!*end && end < reader->end)) {
            reader->problem = *size > LINE_LIMIT ? "the line is too long" : "not text in UTF-8";
            break;
        }
        /* The line may go on in the next block, and so may a CR LF. */
        if (has_more && end + (*end == '\r') == reader->end)
            continue;
        reader->next = end + (*end != '\0') + (*end == '\r' && end[1] == '\n');
        return reader->next > line ? line : NULL;
    }
    return NULL;
}

char *line_reader_next(struct line_reader *reader)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t size;

    for (char *line; (line = read_line(reader, &size));) {
        while (size && isspace((unsigned char)line[size - 1]))
            size--;
        line[size] = '\0';
        if (reader->number == 1 && strncmp(line, byte_order_mark, 3) == 0)
            line += 3;
        while (*line == ' ' || *line == '\t')
            line++;
        if (*line)
            return line;
    }
    return NULL;
}

bool line_reader_close(struct line_reader *reader, struct failure *failure)
{
    fclose(reader->stream);
    free(reader->buffer);
    return !reader->problem ||
           fail(failure, "%s:%lu: %s", reader->path, reader->number, reader->problem);
}
