/* Which file the options name as the input, known before it is opened. */
#include "cmd/source.h"

#include "decoder/files/atomic_file.h"
#include "decoder/files/host_file.h"
#include "decoder/input/recording.h"
#include "output/pack/writer.h"

#include <sys/stat.h>

const char *source_input(const struct source_options *options)
{
    if (options->raw.path)
        return options->raw.path;
    return options->input ? options->input : recording_default_path();
}

bool source_is_piped(const struct source_options *options)
{
    const char *path = source_input(options);
    struct stat status;

    return strcmp(path, "-") == 0 || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode));
}

static bool is_data_file_of(const char *folder, const char *path)
{
    char *real = realpath(path, NULL), *parent = real ? path_beside(real, "") : NULL;
    bool is = real && names_data_file(path_last_part(real)) && is_same_file(parent, folder);

    free(parent);
    free(real);
    return is;
}

bool source_reads(const struct source_options *options, const char *path)
{
    const char *input = source_input(options);
    struct stat status;

    if (strcmp(input, "-") == 0)
        input = "/dev/stdin";
    /* A terminal or a socket can be both read and written. */
    return stat(input, &status) == 0 && !S_ISCHR(status.st_mode) && !S_ISSOCK(status.st_mode) &&
           (is_same_file(path, input) || is_data_file_of(input, path));
}
