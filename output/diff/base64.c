#include "output/diff/base64.h"

#include "decoder/base/alloc.h"
#include "decoder/base/bytes.h"
#include "decoder/base/varint.h"

#include <string.h>

enum {
    COMPRESSION_LEVEL = 9,
    WINDOW_BITS = 24
};

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

struct base64_writer *base64_writer_new(FILE *stream)
{
    struct base64_writer *writer = NEW(struct base64_writer);

    writer->stream = stream;
    writer->compressor = ZSTD_createCCtx();
    if (!writer->compressor) {
        writer->problem = "out of memory";
        return writer;
    }
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_windowLog, WINDOW_BITS);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_enableLongDistanceMatching, 1);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
    return writer;
}

static void write_line(struct base64_writer *writer)
{
    fputs(BASE64_KEYWORD " ", writer->stream);
    for (size_t start = 0; start < writer->line_size; start += 3) {
        size_t size = writer->line_size - start < 3 ? writer->line_size - start : 3;
        uint32_t bits = __builtin_bswap32((uint32_t)load_le(writer->line + start, size));

        for (size_t digit = 0; digit < 4; digit++)
            fputc(digit <= size ? alphabet[bits >> (26 - 6 * digit) & 63] : '=', writer->stream);
    }
    fputc('\n', writer->stream);
    writer->line_size = 0;
}

static void compress_block(struct base64_writer *writer, ZSTD_EndDirective directive)
{
    ZSTD_inBuffer input = {writer->plain, writer->plain_size, 0};

    for (bool more = true; more && !writer->problem;) {
        ZSTD_outBuffer output = {writer->line, sizeof(writer->line), writer->line_size};
        size_t unflushed = ZSTD_compressStream2(writer->compressor, &output, &input, directive);

        if (ZSTD_isError(unflushed))
            writer->problem = ZSTD_getErrorName(unflushed);
        writer->line_size = output.pos;
        if (output.pos == output.size)
            write_line(writer);
        more = input.pos < input.size || (directive == ZSTD_e_end && unflushed);
    }
    writer->plain_size = 0;
}

void base64_put_number(struct base64_writer *writer, uint64_t number)
{
    if (BASE64_BLOCK - writer->plain_size < LONGEST_VARINT)
        compress_block(writer, ZSTD_e_continue);
    writer->plain_size += put_varint(writer->plain + writer->plain_size, number);
}

void base64_put_bytes(struct base64_writer *writer, const void *bytes, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        if (writer->plain_size == BASE64_BLOCK)
            compress_block(writer, ZSTD_e_continue);
        writer->plain[writer->plain_size++] = ((const uint8_t *)bytes)[index];
    }
}

const char *base64_writer_finish(struct base64_writer *writer)
{
    compress_block(writer, ZSTD_e_end);
    if (writer->line_size)
        write_line(writer);

    const char *problem = writer->problem;

    ZSTD_freeCCtx(writer->compressor);
    free(writer);
    return problem;
}

char *after_keyword(char *line, const char *keyword)
{
    size_t size = strcspn(line, " \t");

    if (size != strlen(keyword) || strncasecmp(line, keyword, size) != 0)
        return NULL;
    return line + size + strspn(line + size, " \t");
}

struct base64_reader *base64_reader_new(struct line_reader *lines, char *first)
{
    struct base64_reader *reader = NEW(struct base64_reader);

    reader->lines = lines;
    reader->unread = first;
    reader->decompressor = ZSTD_createDCtx();
    reader->damaged = !reader->decompressor;
    if (reader->decompressor)
        ZSTD_DCtx_setParameter(reader->decompressor, ZSTD_d_windowLogMax, WINDOW_BITS);
    return reader;
}

/* Decodes the next four digits. */
static bool take_digits(struct base64_reader *reader)
{
    uint32_t bits = 0;
    size_t digits = 0;

    while (!*reader->unread) {
        char *line = line_reader_next(reader->lines);

        if (line && *line == '#')
            continue;
        reader->unread = line ? after_keyword(line, BASE64_KEYWORD) : NULL;
        if (!reader->unread)
            return false;
    }
    for (const char *found; digits < 4 && *reader->unread; digits++, reader->unread++) {
        found = strchr(alphabet, *reader->unread);
        if (!found)
            break;
        bits |= (uint32_t)(found - alphabet) << (18 - 6 * digits);
    }
    reader->unread += strspn(reader->unread, "=");
    for (size_t index = 0; index < 3; index++)
        reader->packed_bytes[index] = (uint8_t)(bits >> (16 - 8 * index));
    reader->packed = (ZSTD_inBuffer){reader->packed_bytes, digits ? digits - 1 : 0, 0};
    return digits >= 2;
}

/* False if nothing more comes. */
static bool refill(struct base64_reader *reader)
{
    ZSTD_outBuffer output = {reader->plain, sizeof(reader->plain), 0};

    while (!output.pos && !reader->complete && !reader->damaged) {
        size_t wanted = ZSTD_decompressStream(reader->decompressor, &output, &reader->packed);

        reader->complete = wanted == 0;
        reader->damaged = ZSTD_isError(wanted) ||
                          (wanted && !output.pos && reader->packed.pos == reader->packed.size &&
                           !take_digits(reader));
    }
    reader->position = 0;
    reader->plain_size = reader->damaged ? 0 : output.pos;
    return reader->plain_size;
}

uint8_t base64_byte(struct base64_reader *reader)
{
    if (reader->position < reader->plain_size || refill(reader))
        return reader->plain[reader->position++];
    reader->damaged = true;
    return 0;
}

uint64_t base64_number(struct base64_reader *reader)
{
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = base64_byte(reader);

        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    reader->damaged = true;
    return 0;
}

bool base64_reader_finish(struct base64_reader *reader)
{
    bool intact = reader->position == reader->plain_size && !refill(reader) && !reader->damaged &&
                  !*reader->unread;

    ZSTD_freeDCtx(reader->decompressor);
    free(reader);
    return intact;
}
