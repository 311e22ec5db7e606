#include "decoder/base/cache_lines.h"

#include "decoder/base/alloc.h"

void dirty_cache_lines(void *data, size_t size)
{
#ifdef __x86_64__
    char *bytes = data;

    if (__builtin_cpu_is("amd"))
        for (size_t offset = 0; offset < size; offset += CACHE_LINE)
            bytes[offset] = 0;
#else
    (void)data, (void)size;
#endif
}
