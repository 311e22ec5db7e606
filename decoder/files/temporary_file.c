#include "decoder/files/temporary_file.h"

#include "decoder/base/alloc.h"
#include "decoder/base/host.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

FILE *temporary_file_in(const char *folder, mode_t mode)
{
    int descriptor = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);

    /* NFS and most FUSE file systems cannot make a file without a name. */
    if (descriptor < 0 && errno == EOPNOTSUPP) {
        char *path = format_string("%s/pttool-XXXXXX", folder);

        descriptor = mkostemp(path, O_CLOEXEC);
        if (descriptor >= 0)
            unlink(path);
        free(path);
    }
    return descriptor < 0 ? NULL : fdopen(descriptor, "w+");
}

const char *temporary_folder(void)
{
    const char *chosen = current_host()->temporary_folder;

    return chosen ? chosen : P_tmpdir;
}

FILE *temporary_file(struct failure *failure)
{
    FILE *stream = temporary_file_in(temporary_folder(), S_IRUSR | S_IWUSR);

    if (!stream)
        fail(failure, "%s: cannot make a temporary file: %s", temporary_folder(), strerror(errno));
    return stream;
}

char *descriptor_path(int descriptor)
{
    return format_string("/proc/self/fd/%d", descriptor);
}
