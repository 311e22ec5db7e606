/* Bytes as a pack. Others are compressed first, as an archive, and must then come back the same. */
#include "decoder/base/alloc.h"
#include "decoder/files/host_file.h"
#include "decoder/files/temporary_file.h"
#include "decoder/pack/reader.h"
#include "tests/fuzz/fuzzer.h"

#include <assert.h>
#include <unistd.h>

static void unpack(int descriptor)
{
    struct unpacked pack;
    struct failure failure = {0};

    lseek(descriptor, 0, SEEK_SET);
    if (pack_open(&pack, descriptor, "pack", (struct pack_progress){0}, &failure))
        assert(pack.recording || temporary_set_path(&pack.directory, "data"));
    else
        assert(starts_with(failure.message, "pack: "));
    pack_close(&pack);
}

static int compressed_copy(struct bytes bytes)
{
    struct failure failure;
    FILE *file = temporary_file(&failure);
    int descriptor = dup(fileno(file));
    struct pack_stream *writer = pack_stream_open(dup(descriptor), "pack");
    struct pack_stream *reader = pack_stream_open(dup(descriptor), "pack");
    uint8_t *copy = allocate(bytes.size, 1);
    bool is_intact = pack_stream_write(writer, bytes, &failure) &&
                     pack_stream_finish_writing(writer, &failure) &&
                     lseek(descriptor, 0, SEEK_SET) == 0 &&
                     pack_stream_read(reader, copy, bytes.size, &failure) &&
                     pack_stream_finish_reading(reader, &failure);

    assert(is_intact && memcmp(copy, bytes.data, bytes.size) == 0);
    free(copy);
    pack_stream_close(reader);
    pack_stream_close(writer);
    fclose(file);
    return descriptor;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes bytes = {data, size};

    unpack(begins_like_pack(bytes) ? open_bytes(bytes) : compressed_copy(bytes));
    return 0;
}
