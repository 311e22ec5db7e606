#include "synth/samples/missing_files.h"

#include "decoder/dso/load.h"

#define ATTEMPTS_REPORTED 2

void missing_files_free(struct missing_files *files)
{
    table_free(&files->attempts);
}

bool missing_files_report(struct missing_files *files, const struct map *map)
{
    if (!map || !dso_code_status(map->dso)->unopened)
        return true;
    if (files->met)
        *files->met = true;
    for (uint64_t attempt = 0; attempt < ATTEMPTS_REPORTED; attempt++) {
        if (!table_get(&files->attempts, map->dso->index, attempt)) {
            table_put(&files->attempts, map->dso->index, attempt, map->dso);
            return true;
        }
    }
    return false;
}

static void note_attempt(struct missing_files *files, const struct map *map)
{
    table_put(&files->attempts, map->dso->index, 0, map->dso);
}

void missing_files_note_sample(struct missing_files *files, const struct view *view, uint64_t ip)
{
    if (files->samples_read_no_code)
        return;

    const struct map *map = maps_find(&view->user, ip);

    if (!map)
        map = maps_find(&view->kernel, ip);
    if (map)
        note_attempt(files, map);
}

void missing_files_note_vdso(struct missing_files *files, const struct view *view)
{
    for (const struct map *map = maps_next(&view->user, 0); map;
         map = maps_next(&view->user, map->end)) {
        if (map->dso->kind == DSO_VDSO || map->dso->path[0] != '/')
            continue;
        note_attempt(files, map);
        if (!dso_code_status(map->dso)->unopened)
            return;
    }
}
