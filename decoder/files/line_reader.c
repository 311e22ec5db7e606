#include "decoder/files/line_reader.h"

#include "decoder/base/alloc.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

bool line_reader_open(struct line_reader *reader, const char *path, struct failure *failure)
{
    *reader = (struct line_reader){.stream = fopen(path, "re"), .path = path};
    if (!reader->stream) {
        abandon_if_out_of_descriptors(path);
        return fail(failure, "%s: %s", path, strerror(errno));
    }
    reader->line = allocate(LINE_LIMIT + 1, 1);
    return true;
}

/* Returns false when no line is left. */
static bool read_line(struct line_reader *reader, size_t *size)
{
    int character;

    reader->number++;
    *size = 0;
    while ((character = getc_unlocked(reader->stream)) != EOF && character != '\n') {
        if (character == '\r') {
            character = getc_unlocked(reader->stream);
            if (character != '\n')
                ungetc(character, reader->stream);
            return true;
        }
        if (!character || *size == LINE_LIMIT) {
            reader->problem = character ? "the line is too long" : "not text in UTF-8";
            return false;
        }
        reader->line[(*size)++] = (char)character;
    }
    if (ferror(reader->stream))
        reader->problem = strerror(errno);
    return !reader->problem && (character != EOF || *size);
}

char *line_reader_next(struct line_reader *reader)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t size;

    while (!reader->problem && read_line(reader, &size)) {
        char *line = reader->line;

        while (size && isspace((unsigned char)line[size - 1]))
            size--;
        line[size] = '\0';
        if (reader->number == 1 && strncmp(line, byte_order_mark, 3) == 0)
            line += 3;
        line += strspn(line, " \t");
        if (*line)
            return line;
    }
    return NULL;
}

bool line_reader_close(struct line_reader *reader, struct failure *failure)
{
    fclose(reader->stream);
    free(reader->line);
    return !reader->problem ||
           fail(failure, "%s:%lu: %s", reader->path, reader->number, reader->problem);
}
