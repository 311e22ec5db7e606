#include "decoder/files/host_file.h"

#include "decoder/base/alloc.h"
#include "decoder/base/failure.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool is_regular_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool is_directory(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int open_regular_file(const char *path)
{
    if (!is_regular_file(path))
        return -1;

    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (descriptor < 0)
        abandon_if_out_of_descriptors(path);
    return descriptor;
}

/* alphasort() would follow the locale of the program that uses the library. */
static int by_name(const struct dirent **left, const struct dirent **right)
{
    return strcmp((*left)->d_name, (*right)->d_name);
}

int list_folder(const char *path, struct dirent ***entries)
{
    int count = scandir(path, entries, NULL, by_name);

    if (count < 0)
        abandon_if_out_of_descriptors(path);
    return count;
}

int open_bytes(struct bytes bytes)
{
    int descriptor = memfd_create("pttool", MFD_CLOEXEC);

    if (descriptor < 0)
        abandon_if_out_of_descriptors("a file in memory");
    if (descriptor < 0 || write(descriptor, bytes.data, bytes.size) == (ssize_t)bytes.size)
        return descriptor;
    close(descriptor);
    return -1;
}

char *path_under(const char *root, const char *path)
{
    return format_string("%s%s%s", root, *root && *path != '/' ? "/" : "", path);
}

const char *path_last_part(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

char *path_beside(const char *path, const char *name)
{
    return format_string("%.*s%s", (int)(path_last_part(path) - path), path, name);
}
