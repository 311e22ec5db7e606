/* Bytes as the options that a pack stores. What is accepted must be stored and read again alike. */
#include "decoder/files/host_file.h"
#include "decoder/files/temporary_file.h"
#include "synth/library/packed_options.h"
#include "tests/fuzz/fuzzer.h"

#include <assert.h>
#include <unistd.h>

/* Empty if the bytes are refused. */
static packed_options load_and_store(struct bytes bytes)
{
    struct handle_options options = {.raw.is_packed = true};
    struct failure failure;
    int descriptor = open_bytes(bytes);
    char *path = descriptor_path(descriptor);
    packed_options stored = {0};

    if (packed_options_load(&options, path, "pack", &failure))
        stored = packed_options_store(&options.raw);
    options_free(&options);
    free(path);
    close(descriptor);
    return stored;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    packed_options first = load_and_store((struct bytes){data, size});

    if (first.count) {
        packed_options second =
            load_and_store((struct bytes){(const uint8_t *)first.items, first.count});

        assert(second.count == first.count && memcmp(first.items, second.items, first.count) == 0);
        VECTOR_FREE(second);
    }
    VECTOR_FREE(first);
    return 0;
}
