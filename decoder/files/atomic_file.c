#include "decoder/files/atomic_file.h"

#include "decoder/base/alloc.h"
#include "decoder/base/worker_pool.h"
#include "decoder/files/temporary_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static mode_t mode_of(const struct atomic_file *file)
{
    return file->options.is_private ? S_IRUSR | S_IWUSR : DEFFILEMODE;
}

static char *folder_of(const char *path)
{
    char *copy = copy_string(path), *folder = copy_string(dirname(copy));

    free(copy);
    return folder;
}

static FILE *open_unnamed(const struct atomic_file *file, const char *beside)
{
    char *folder = folder_of(beside);
    FILE *stream = temporary_file_in(folder, mode_of(file));

    if (!stream && errno == ENOENT && file->options.makes_folders && strcmp(folder, beside) != 0)
        stream = open_unnamed(file, folder);
    free(folder);
    return stream;
}

static bool fail_to_write(const char *path, struct failure *failure)
{
    return fail(failure, "%s: cannot write: %s", path, strerror(errno));
}

/* Finds out before the work is done whether the commit would fail. */
static bool can_be_replaced(const char *path)
{
    struct stat status;

    if (lstat(path, &status) != 0)
        return errno == ENOENT && *path;
    errno = EISDIR;
    return !S_ISDIR(status.st_mode);
}

bool atomic_file_open_with(struct atomic_file *file, const char *path,
                           struct atomic_options options, struct failure *failure)
{
    struct stat status;

    /* As with the shell's >, a link stays and its target is replaced. */
    char *target =
        lstat(path, &status) == 0 && S_ISLNK(status.st_mode) ? realpath(path, NULL) : NULL;
    bool exists = stat(path, &status) == 0;

    *file = (struct atomic_file){.path = target ? target : copy_string(path),
                                 .options = options,
                                 .is_direct = exists && !S_ISREG(status.st_mode)};
    if (options.keeps_old && !file->is_direct)
        file->old_path = format_string("%s.old", file->path);
    if (file->is_direct)
        file->stream = fopen(path, "we");
    else if (exists && file->old_path && !can_be_replaced(file->old_path))
        path = file->old_path;
    else if (can_be_replaced(file->path))
        file->stream = open_unnamed(file, file->path);
    if (file->stream)
        return true;
    fail_to_write(path, failure);
    atomic_file_discard(file);
    return false;
}

bool atomic_file_open(struct atomic_file *file, const char *path, struct failure *failure)
{
    return atomic_file_open_with(file, path, (struct atomic_options){0}, failure);
}

static bool copy_rest(int from, int to)
{
    ssize_t copied;

    while ((copied = sendfile(to, from, NULL, 1 << 30)) > 0)
        continue;
    return copied == 0;
}

bool atomic_file_copy(struct atomic_file *file, int descriptor, const char *name,
                      struct failure *failure)
{
    return (fflush(file->stream) == 0 && copy_rest(descriptor, fileno(file->stream))) ||
           fail(failure, "%s: cannot copy it to %s: %s", name, file->path, strerror(errno));
}

bool make_folders_for(const char *path)
{
    char *folder = folder_of(path);
    bool done = access(folder, F_OK) == 0 ||
                (errno == ENOENT && strcmp(folder, path) != 0 && make_folders_for(folder) &&
                 (mkdir(folder, S_IRWXU) == 0 || errno == EEXIST));

    free(folder);
    return done;
}

/* linkat() can name only a file that was opened with O_TMPFILE. Any other is copied. */
static bool give_name(const struct atomic_file *file, const char *name)
{
    char *unnamed = descriptor_path(fileno(file->stream));
    bool done = linkat(AT_FDCWD, unnamed, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;

    free(unnamed);
    if (done)
        return true;

    int copy = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode_of(file));

    if (copy < 0)
        return false;
    done = lseek(fileno(file->stream), 0, SEEK_SET) == 0 && copy_rest(fileno(file->stream), copy);
    return close(copy) == 0 && done;
}

static bool replace_with(const struct atomic_file *file, const char *name)
{
    struct stat status;
    /* An empty file, as from mktemp, must not replace an older PATH.old. */
    bool keeps = file->old_path && stat(file->path, &status) == 0 && status.st_size;

    return (!keeps || rename(file->path, file->old_path) == 0) && rename(name, file->path) == 0;
}

static bool publish(const struct atomic_file *file, struct failure *failure)
{
    /* A signal in the middle would leave a stray name behind. */
    sigset_t before = block_termination_signals();
    struct stat unnamed = {0};

    fstat(fileno(file->stream), &unnamed);

    /* A link cannot replace a file, so the new one has a name of its own for a moment. */
    char *folder = folder_of(file->path);
    char *name =
        format_string("%s/pttool-%d-%ju.part", folder, getpid(), (uintmax_t)unnamed.st_ino);
    bool done = ((!file->options.makes_folders || make_folders_for(file->path)) &&
                 give_name(file, name) && replace_with(file, name)) ||
                fail_to_write(file->path, failure);

    if (!done)
        unlink(name);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    free(name);
    free(folder);
    return done;
}

bool atomic_file_commit(struct atomic_file *file, struct failure *failure)
{
    bool done = fflush(file->stream) == 0 && !ferror(file->stream)
                    ? file->is_direct || publish(file, failure)
                    : fail_to_write(file->path, failure);

    atomic_file_discard(file);
    return done;
}

void atomic_file_discard(struct atomic_file *file)
{
    if (file->stream)
        fclose(file->stream);
    free(file->path);
    free(file->old_path);
    *file = (struct atomic_file){0};
}

bool is_same_file(const char *path, const char *other_path)
{
    struct stat one, other;

    return stat(path, &one) == 0 && stat(other_path, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}
