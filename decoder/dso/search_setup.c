#include "decoder/dso/search_setup.h"

#include "decoder/base/alloc.h"
#include "decoder/base/host.h"
#include "decoder/dso/debuginfod.h"
#include "decoder/files/host_file.h"

#include <sys/utsname.h>

static char *default_build_id_directory(const char *symfs)
{
    const char *chosen = current_host()->build_id_directory;

    if (symfs && *symfs)
        return path_under(symfs, ".debug");
    /* That is perf's name for no cache. */
    return copy_string(chosen ? chosen : "/dev/null");
}

void search_setup_init(struct search_setup *setup, const struct dso_options *options)
{
    *setup = (struct search_setup){.options = *options};
    if (!options->build_id_directory)
        setup->options.build_id_directory =
            arena_take_string(&setup->strings, default_build_id_directory(options->symfs));
    if (!options->symfs || strcmp(options->symfs, "/") == 0)
        setup->options.symfs = "";
    if (!options->pack)
        setup->debuginfod = debuginfod_open();
}

void search_setup_note_release(struct search_setup *setup, const char *release)
{
    struct utsname host;

    setup->same_release = !release || (uname(&host) == 0 && strcmp(host.release, release) == 0);
}

void search_setup_free(struct search_setup *setup)
{
    debuginfod_close(setup->debuginfod);
    arena_free(&setup->strings);
}

char *search_cache_link(const struct search_setup *setup, const struct build_id *id)
{
    char text[BUILD_ID_TEXT_SIZE];

    build_id_text(id, text);
    return format_string("%s/.build-id/%.2s/%s", setup->options.build_id_directory, text, text + 2);
}

char *search_cache_path(const struct search_setup *setup, const struct build_id *id,
                        const char *leaf)
{
    if (!id->size)
        return NULL;

    char *link = search_cache_link(setup, id);

    /* In the cache of an old perf, the link leads to the file itself. */
    if (is_regular_file(link))
        return link;

    char *path = path_under(link, leaf);

    free(link);
    return path;
}
