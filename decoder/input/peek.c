#include "decoder/input/peek.h"

#include "decoder/perf_data/layout.h"

#include <fcntl.h>
#include <unistd.h>

struct bytes peek_beginning(int descriptor, uint8_t *buffer, size_t size)
{
    ssize_t count = pread(descriptor, buffer, size, 0);
    int copy[2];

    if (count < 0 && pipe2(copy, O_CLOEXEC) == 0) {
        if (tee(descriptor, copy[1], size, 0) > 0)
            count = read(copy[0], buffer, size);
        close(copy[0]);
        close(copy[1]);
    }
    return (struct bytes){buffer, count < 0 ? 0 : (size_t)count};
}

static bool begins_with(struct bytes bytes, const char *magic)
{
    return bytes.size >= strlen(magic) && memcmp(bytes.data, magic, strlen(magic)) == 0;
}

bool check_recording_magic(struct bytes beginning, const char *name, struct failure *failure)
{
    static const struct {
        const char *magic, *cause;
    } others[] = {
        {"2ELIFREP", "is from a big-endian machine, which pttool does not read"},
        {"PERFFILE", "is in the format of perf before Linux 3.4, which pttool does not read"},
        {"pttool baseline", "not a perf.data file but a baseline, which only 'pttool diff' reads"},
        {"\2\202\2\202\2\202\2\202", "not a perf.data file but raw Intel PT, which goes with --pt"},
        {"\37\213",
         "not a perf.data file but gzip data; name a pack with -i, or gunzip a recording"},
        {"\3757zXZ", "not a perf.data file but xz data; pipe it through 'xz -dc'"},
        {"\50\265\57\375", "not a perf.data file but zstd data; name a pack with -i, or pipe a "
                           "recording through 'zstd -dc'"},
    };

    if (begins_with(beginning, PERF_DATA_MAGIC))
        return true;
    if (!beginning.size)
        return fail(failure, "%s: is empty, so not a perf.data file%s", name,
                    strcmp(name, STANDARD_INPUT) == 0 ? "; -i FILE names another input" : "");
    for (size_t index = 0; index < COUNT_OF(others); index++)
        if (begins_with(beginning, others[index].magic))
            return fail(failure, "%s: %s", name, others[index].cause);
    return fail(failure, "%s: not a perf.data file", name);
}
