#include "output/dlfilter/dlfilter.h"

#include "decoder/base/alloc.h"
#include "decoder/base/library.h"

#include <unistd.h>

/* A bare name is looked for in the current folder, then among perf's filters, then by dlopen(). */
static void *load_library(const char *name)
{
    const char *exec_path = getenv("PERF_EXEC_PATH");
    const char *folders[] = {exec_path ? exec_path : "/usr/lib/perf-core",
                             "/usr/libexec/perf-core"};
    char *path = strchr(name, '/') ? copy_string(name) : format_string("./%s", name);

    for (size_t index = 0; !strchr(name, '/') && access(path, R_OK) != 0; index++) {
        free(path);
        if (index == COUNT_OF(folders))
            return dlopen(name, RTLD_NOW);
        path = format_string("%s/dlfilters/%s", folders[index], name);
    }

    void *library = dlopen(path, RTLD_NOW);

    free(path);
    return library;
}

static ssize_t hold_printed(void *self, const char *data, size_t size)
{
    text_append(self, data, size);
    return (ssize_t)size;
}

static bool start_filter(struct dlfilter *filter, struct failure *failure)
{
    const char *path = filter->ctx.setup.path;
    filter_start *start;
    void *callbacks = dlsym(filter->library, "perf_dlfilter_fns");

    if (callbacks)
        memcpy(callbacks, &dlfilter_callbacks, sizeof(dlfilter_callbacks));
    find_function(filter->library, "start", &start);
    find_function(filter->library, "stop", &filter->stop);
    find_function(filter->library, "filter_event_early", &filter->filter_event_early);
    find_function(filter->library, "filter_event", &filter->filter_event);
    return !start || start(&filter->data, &filter->ctx) == 0 ||
           fail(failure, "%s: the filter failed to start", path);
}

struct dlfilter *dlfilter_open(const struct dlfilter_setup *setup, struct failure *failure)
{
    /* Load it before `stdout` is replaced, since std::cout keeps the stream that it first sees. */
    void *library = load_library(setup->path);

    if (!library) {
        fail(failure, "cannot load the filter: %s", dlerror());
        return NULL;
    }

    struct dlfilter *filter = NEW(struct dlfilter);

    filter->library = library;
    filter->ctx.setup = *setup;
    text_cache_init(&filter->ctx.locations, 1);
    fflush(stdout);
    filter->real_stdout = stdout;
    stdout = fopencookie(&filter->printed, "w", (cookie_io_functions_t){.write = hold_printed});
    if (start_filter(filter, failure))
        return filter;

    struct text printed = dlfilter_close(filter);

    text_flush(&printed, stdout);
    text_free(&printed);
    return NULL;
}

struct text dlfilter_close(struct dlfilter *filter)
{
    filter->ctx.view = NULL;
    if (filter->stop)
        filter->stop(filter->data, &filter->ctx);
    dlclose(filter->library);
    fclose(stdout);
    stdout = filter->real_stdout;

    struct text printed = filter->printed;

    text_cache_free(&filter->ctx.locations);
    free(filter);
    return printed;
}
