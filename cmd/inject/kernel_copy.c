#include "cmd/inject/kernel_copy.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool copy_file(const char *from, const char *to, struct atomic_options options,
                      atomic_file_list *outputs, struct failure *failure)
{
    int input = open(from, O_RDONLY | O_CLOEXEC);
    struct atomic_file copy;

    if (input < 0)
        return errno == ENOENT || fail(failure, "%s: %s", from, strerror(errno));

    bool done = atomic_file_open_with(&copy, to, options, failure) &&
                atomic_file_copy(&copy, input, from, failure);

    VECTOR_PUSH(*outputs, copy);
    close(input);
    return done;
}

bool copy_kernels(const char *input, const char *output, struct atomic_options options,
                  atomic_file_list *outputs, struct failure *failure)
{
    static const char *const files[] = {"kcore", "kallsyms", "modules"};
    DIR *directory = opendir(input);
    const struct dirent *entry;
    bool done = true;

    if (!directory)
        return fail(failure, "%s: %s", input, strerror(errno));
    while (done && (entry = readdir(directory))) {
        if (strncmp(entry->d_name, "kcore_dir", strlen("kcore_dir")) != 0)
            continue;
        for (size_t index = 0; done && index < COUNT_OF(files); index++) {
            char *from = format_string("%s/%s/%s", input, entry->d_name, files[index]);
            char *to = format_string("%s/%s/%s", output, entry->d_name, files[index]);

            done = copy_file(from, to, options, outputs, failure);
            free(to);
            free(from);
        }
    }
    closedir(directory);
    return done;
}
