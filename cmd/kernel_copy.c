#include "cmd/kernel_copy.h"

#include "decoder/base/alloc.h"
#include "decoder/base/atomic_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static bool make_directory(const char *path, struct failure *failure)
{
    return mkdir(path, S_IRWXU) == 0 || errno == EEXIST ||
           fail(failure, "%s: cannot write: %s", path, strerror(errno));
}

static bool copy_file(const char *from, const char *to, struct failure *failure)
{
    int input = open(from, O_RDONLY | O_CLOEXEC);
    struct atomic_file copy;
    ssize_t copied = 1;
    bool done;

    if (input < 0)
        return fail(failure, "%s: %s", from, strerror(errno));
    done = atomic_file_open(&copy, to, failure);
    while (done && copied > 0)
        copied = sendfile(fileno(copy.stream), input, NULL, 1 << 30);
    if (copied < 0) {
        done = fail(failure, "%s: cannot copy it to %s: %s", from, to, strerror(errno));
        atomic_file_discard(&copy);
    }
    close(input);
    return done && atomic_file_commit(&copy, failure);
}

bool copy_kernels(const char *input, const char *output, struct failure *failure)
{
    static const char *const files[] = {"kcore", "kallsyms", "modules"};
    DIR *directory = opendir(input);
    const struct dirent *entry;
    bool done = directory ? make_directory(output, failure)
                          : fail(failure, "%s: %s", input, strerror(errno));

    while (done && directory && (entry = readdir(directory))) {
        char *folder;

        if (strncmp(entry->d_name, "kcore_dir", strlen("kcore_dir")) != 0)
            continue;
        folder = format_string("%s/%s", output, entry->d_name);
        done = make_directory(folder, failure);
        for (size_t index = 0; done && index < COUNT_OF(files); index++) {
            char *from = format_string("%s/%s/%s", input, entry->d_name, files[index]);
            char *to = format_string("%s/%s", folder, files[index]);

            done = access(from, F_OK) != 0 || copy_file(from, to, failure);
            free(to);
            free(from);
        }
        free(folder);
    }
    if (directory)
        closedir(directory);
    return done;
}
