#include "synth/samples/missing_files.h"

#include "decoder/dso/file.h"

#define ATTEMPTS_REPORTED 2

void missing_files_free(struct missing_files *files)
{
    table_free(&files->attempts);
}

bool missing_files_report(struct missing_files *files, const struct mapping *mapping)
{
    if (!mapping || !file_code_status(mapping->file)->unopened)
        return true;
    for (uint64_t attempt = 0; attempt < ATTEMPTS_REPORTED; attempt++) {
        if (!table_get(&files->attempts, file_index(mapping->file), attempt)) {
            table_put(&files->attempts, file_index(mapping->file), attempt, mapping->file);
            return true;
        }
    }
    return false;
}

static void note_attempt(struct missing_files *files, const struct mapping *mapping)
{
    table_put(&files->attempts, file_index(mapping->file), 0, mapping->file);
}

void missing_files_note_sample(struct missing_files *files, const struct view *view, uint64_t ip)
{
    if (files->samples_read_no_code)
        return;

    const struct mapping *mapping = address_space_find(&view->user, ip);

    if (!mapping)
        mapping = address_space_find(&view->kernel, ip);
    if (mapping)
        note_attempt(files, mapping);
}

void missing_files_note_vdso(struct missing_files *files, const struct view *view)
{
    for (const struct mapping *mapping = address_space_next(&view->user, 0); mapping;
         mapping = address_space_next(&view->user, mapping->end)) {
        if (file_kind(mapping->file) == FILE_VDSO || file_path(mapping->file)[0] != '/')
            continue;
        note_attempt(files, mapping);
        if (!file_code_status(mapping->file)->unopened)
            return;
    }
}
