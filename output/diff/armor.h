/* Numbers and bytes, compressed with zstd and spelled in base64 on lines that begin with "flow". */
#pragma once

#include "decoder/files/line_reader.h"
#include "synth/diff/spool.h"

#include <zstd.h>

#define ARMOR_KEYWORD "flow"

enum {
    ARMOR_BLOCK = 1 << 16,
    ARMOR_LINE_BYTES = 69,
};

struct armor_writer {
    FILE *stream;
    ZSTD_CCtx *compressor;
    const char *problem; /* zstd's first error */
    size_t plain_size, line_size;
    uint8_t plain[ARMOR_BLOCK], line[ARMOR_LINE_BYTES];
};

struct armor_writer *armor_writer_new(FILE *stream);
void armor_put_number(struct armor_writer *writer, uint64_t number);
void armor_put_bytes(struct armor_writer *writer, const void *bytes, size_t size);
/* Writes the rest, and frees the writer. Returns why zstd failed, or NULL. */
const char *armor_writer_finish(struct armor_writer *writer);

struct armor_reader {
    struct line_reader *lines;
    char *unread; /* base64 */
    ZSTD_DCtx *decompressor;
    ZSTD_inBuffer packed;
    bool damaged, complete;
    size_t position, plain_size;
    uint8_t plain[ARMOR_BLOCK], packed_bytes[3];
};

/* `first` is what follows the keyword on the line that was just read. */
struct armor_reader *armor_reader_new(struct line_reader *lines, char *first);
/* Past the end, or after damage, these set `damaged` and give zeros. */
uint8_t armor_byte(struct armor_reader *reader);
uint64_t armor_number(struct armor_reader *reader);
/* Frees the reader. True if all was read and the checksum holds. */
bool armor_reader_finish(struct armor_reader *reader);

/* What follows the line's first word if that is the keyword in any letter case, else NULL. */
char *after_keyword(char *line, const char *keyword);
