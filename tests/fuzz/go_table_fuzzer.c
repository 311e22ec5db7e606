/* Bytes as a Go program, for the reader of its table of functions. */
#include "decoder/symbols/go_table.h"
#include "tests/fuzz/fuzzer.h"

#include <assert.h>

static void check_function(void *self, const struct go_function *function)
{
    const struct bytes *file = self;

    assert(function->start < function->end && strlen(function->name) < file->size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct elf_file program;

    if (elf_file_open_bytes(&program, (struct bytes){data, size}))
        go_table_read(&program, check_function, &program.bytes);
    elf_file_close(&program);
    return 0;
}
