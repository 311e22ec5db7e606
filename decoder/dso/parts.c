#include "decoder/dso/parts.h"

#include "decoder/dso/catalog.h"
#include "decoder/dso/search.h"
#include "decoder/dwarf/line_index.h"
#include "decoder/files/atomic_file.h"
#include "decoder/files/host_file.h"
#include "decoder/files/temporary_set.h"

#include <ctype.h>
#include <inttypes.h>

#define READABLE_PART_LIMIT 48

bool file_is_needed(const struct image_file *file)
{
    return file->executable;
}

struct part_origin file_part_origin(struct image_file *file, enum file_part part)
{
    if (!file_is_needed(file))
        return (struct part_origin){0};
    file_load_symbols(file);
    if (part == PART_LINES) {
        pthread_mutex_lock(&file->lock);
        line_index_choose_file(file);
        pthread_mutex_unlock(&file->lock);
    }
    /* A recording can name any path, and nothing but programs should leave the machine. */
    if (part == PART_CODE && ((!file->program.is_elf && !file->given) || !file->code.data))
        return (struct part_origin){0};
    if (part == PART_CODE && file->status.state == CODE_WRONG_BUILD_ID)
        return (struct part_origin){0};
    if (part == PART_CODE && !file->origins[PART_CODE])
        return (struct part_origin){.bytes = file->code};
    return (struct part_origin){.path = file->origins[part]};
}

bool file_was_read_from(const struct image_file *file, const char *path)
{
    for (enum file_part part = 0; part < PART_COUNT; part++)
        if (file->origins[part] && is_same_file(file->origins[part], path))
            return true;

    /* The code may have come from the build-id cache. */
    char *recorded = search_recorded_path(file);
    bool is_program = file_is_needed(file) && is_same_file(recorded, path);

    free(recorded);
    return is_program;
}

/* These names are part of the pack format. */
char *file_part_name(const struct image_file *file, enum file_part part)
{
    static const char *const endings[PART_COUNT] = {"code",  "debug", "lines",
                                                    "names", "core",  "modules"};
    char id[BUILD_ID_TEXT_SIZE];

    if (file->kind == FILE_KERNEL && file->owner->pid == HOST_PID)
        return format_string("kernel.%s", endings[part]);
    if (file->kind == FILE_KERNEL)
        return format_string(GUEST_PART_PREFIX "%" PRId32 ".%s", file->owner->pid, endings[part]);

    char *key = format_string("%" PRId32 " %s %s", file->owner->pid,
                              build_id_text(&file->mapped_id, id), file->path);
    char *name = format_string("%016" PRIx64 "-%.*s.%s", hash_text(key), READABLE_PART_LIMIT,
                               path_last_part(file->path), endings[part]);

    for (char *at = name; *at; at++)
        if ((unsigned char)*at > 127 || (!isalnum((unsigned char)*at) && !strchr(".-", *at)))
            *at = '_';
    free(key);
    return name;
}

char *file_part_path(const struct image_file *file, enum file_part part)
{
    char *name = file_part_name(file, part);
    const char *member = temporary_set_path(file->owner->catalog->options.pack, name);
    char *path = member ? copy_string(member) : path_under("/dev/null", name);

    free(name);
    return path;
}
