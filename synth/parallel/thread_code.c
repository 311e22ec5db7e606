#include "synth/parallel/thread_code.h"

#include "decoder/dso/file.h"

static bool in_kernel(const struct thread_code *view, uint64_t ip, bool guest)
{
    return guest ? ip >> 63 : ip >= view->kernel_start;
}

const struct mapping *thread_code_mapping(const struct thread_code *view, uint64_t ip, bool guest)
{
    const struct address_space *space = &view->spaces[guest][in_kernel(view, ip, guest)];

    return space->root ? address_space_find(space, ip) : NULL;
}

static bool find_span(const struct code_source *source, uint64_t ip, bool guest,
                      struct code_span *span)
{
    const struct mapping *mapping =
        thread_code_mapping((const struct thread_code *)source, ip, guest);

    if (!mapping)
        return false;

    bool as_on_disk = !mapping->patch_version && !mapping->absolute && !mapping->relocatable;

    *span = (struct code_span){
        .start = mapping->start,
        .end = mapping->end,
        .origin = as_on_disk ? (const void *)mapping->file : (const void *)mapping,
        .origin_offset = mapping->file_offset,
        .handle = mapping,
        .is_64_bit = file_is_64_bit(mapping->file),
    };
    return true;
}

static size_t read_span(const struct code_span *span, uint64_t ip, uint8_t *buffer, size_t size)
{
    return mapping_read(span->handle, ip, buffer, size);
}

static bool leaves_filter(const struct code_source *source, uint64_t ip, bool guest)
{
    const struct thread_code *view = (const struct thread_code *)source;

    if (in_kernel(view, ip, guest))
        return address_filter_excludes(view->filter, ip, NULL, 0);

    const struct mapping *mapping = guest ? NULL : thread_code_mapping(view, ip, false);

    return mapping && address_filter_excludes(view->filter, ip, file_path(mapping->file),
                                              mapping_offset(mapping, ip));
}

static struct code_extent function_at(const struct code_source *source,
                                      const struct code_span *span, uint64_t ip)
{
    const struct function_bounds *functions = ((const struct thread_code *)source)->functions;

    return functions->around(functions->self, span->handle, ip);
}

void thread_code_complete(struct thread_code *view, uint64_t kernel_start,
                          const struct address_filter *filter)
{
    view->kernel_start = kernel_start;
    view->filter = filter;
    view->source = (struct code_source){
        .find = find_span,
        .read = read_span,
        .leaves_filter = filter->ranges.count ? leaves_filter : NULL,
        .function_at = view->functions ? function_at : NULL,
    };
    for (size_t guest = 0; guest < 2; guest++) {
        uint64_t both =
            (uint64_t)view->spaces[guest][0].lineage << 32 | view->spaces[guest][1].lineage;

        view->source.lineage[guest] = both ? both : UINT64_MAX;
    }
}

bool thread_code_equals(const struct thread_code *view, const struct thread_code *earlier)
{
    for (size_t guest = 0; guest < 2; guest++)
        for (size_t kernel = 0; kernel < 2; kernel++)
            if (view->spaces[guest][kernel].root != earlier->spaces[guest][kernel].root)
                return false;
    return thread_code_extends(view, earlier);
}
