/*
 * The binary part of a baseline: numbers and bytes, compressed with zstd and written in base64 on
 * lines that begin with "flow".
 */
#pragma once

#include "decoder/files/line_reader.h"

#include <stdint.h>
#include <stdio.h>
#include <zstd.h>

#define BASE64_KEYWORD "flow"

enum {
    BASE64_BLOCK = 1 << 16,
    BASE64_LINE_BYTES = 69,
};

struct base64_writer {
    FILE *stream;
    ZSTD_CCtx *compressor;
    const char *problem; /* zstd's first error */
    size_t plain_size, line_size;
    uint8_t plain[BASE64_BLOCK], line[BASE64_LINE_BYTES];
};

struct base64_writer *base64_writer_new(FILE *stream);
void base64_put_number(struct base64_writer *writer, uint64_t number);
void base64_put_bytes(struct base64_writer *writer, const void *bytes, size_t size);
/* Writes the rest, and frees the writer. Returns why zstd failed, or NULL. */
const char *base64_writer_finish(struct base64_writer *writer);

struct base64_reader {
    struct line_reader *lines;
    char *unread; /* base64 */
    ZSTD_DCtx *decompressor;
    ZSTD_inBuffer packed;
    bool damaged, complete;
    size_t position, plain_size;
    uint8_t plain[BASE64_BLOCK], packed_bytes[3];
};

/* `first` is what follows the keyword on the line that was just read. */
struct base64_reader *base64_reader_new(struct line_reader *lines, char *first);
/* Past the end, or after damage, these set `damaged` and give zeros. */
uint8_t base64_byte(struct base64_reader *reader);
uint64_t base64_number(struct base64_reader *reader);
/* Frees the reader. True if all was read and the checksum holds. */
bool base64_reader_finish(struct base64_reader *reader);

/* What follows the line's first word if that is the keyword in any letter case, else NULL. */
char *after_keyword(char *line, const char *keyword);
