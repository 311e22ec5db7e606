#include "decoder/base/temporary_file.h"

#include "decoder/base/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

FILE *temporary_file(struct failure *failure)
{
    const char *chosen = getenv("TMPDIR"), *folder = chosen && *chosen ? chosen : P_tmpdir;
    char *path = format_string("%s/pttool-XXXXXX", folder);
    int descriptor = mkostemp(path, O_CLOEXEC);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "w+");

    if (!stream)
        fail(failure, "%s: cannot make a temporary file: %s", folder, strerror(errno));
    if (descriptor >= 0)
        unlink(path);
    free(path);
    return stream;
}
