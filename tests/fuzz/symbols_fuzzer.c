/* Bytes as what gives code and names: an ELF program and kernel, or kallsyms and a JIT's map. */
#include "tests/fuzz/stage.h"

#include <elf.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0) {
        workspace_write(".", "bin/app", data, size);
        stage_run("script --jobs 1 --symfs . -k bin/app --itrace=be -F +srcline,+dsoff");
    } else {
        workspace_write(".", "kallsyms", data, size);
        workspace_write(".", "tmp/perf-100.map", data, size);
        stage_run("script --jobs 1 --symfs . --kallsyms kallsyms --no-itrace");
    }
    return 0;
}
