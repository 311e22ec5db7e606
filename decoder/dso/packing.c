#include "decoder/dso/packing.h"

#include "decoder/dso/dsos.h"
#include "decoder/dso/search.h"
#include "decoder/dwarf/debug_info.h"
#include "decoder/files/atomic_file.h"
#include "decoder/files/host_file.h"
#include "decoder/files/temporary_set.h"

#include <ctype.h>
#include <inttypes.h>

#define READABLE_PART_LIMIT 48

struct file_to_pack dso_file_to_pack(struct dso *file, enum dso_file part)
{
    if (!file->is_needed)
        return (struct file_to_pack){0};
    file_load_symbols(file);
    if (part == DSO_FILE_DWARF) {
        pthread_mutex_lock(&file->lock);
        line_index_choose_file(file);
        pthread_mutex_unlock(&file->lock);
    }
    /* A recording can name any path, and nothing but programs should leave the machine. */
    if (part == DSO_FILE_CODE && ((!file->program.is_elf && !file->given) || !file->code.data))
        return (struct file_to_pack){0};
    if (part == DSO_FILE_CODE && file->status.state == CODE_WRONG_BUILD_ID)
        return (struct file_to_pack){0};
    if (part == DSO_FILE_CODE && !file->origins[DSO_FILE_CODE])
        return (struct file_to_pack){.bytes = file->code};
    return (struct file_to_pack){.path = file->origins[part]};
}

bool dso_was_read_from(const struct dso *file, const char *path)
{
    for (enum dso_file part = 0; part < DSO_FILE_COUNT; part++)
        if (file->origins[part] && is_same_file(file->origins[part], path))
            return true;

    /* The code may have come from the build-id cache. */
    char *recorded = search_recorded_path(file);
    bool is_program = file->is_needed && is_same_file(recorded, path);

    free(recorded);
    return is_program;
}

/* These names are part of the pack format. */
char *dso_name_in_pack(const struct dso *file, enum dso_file part)
{
    static const char *const endings[DSO_FILE_COUNT] = {"code",  "debug", "lines",
                                                        "names", "core",  "modules"};
    char id[BUILD_ID_TEXT_SIZE];

    if (file->kind == DSO_KERNEL && file->owner->pid == HOST_PID)
        return format_string("kernel.%s", endings[part]);
    if (file->kind == DSO_KERNEL)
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

char *dso_path_in_pack(const struct dso *file, enum dso_file part)
{
    char *name = dso_name_in_pack(file, part);
    const char *member = temporary_set_path(file->owner->catalog->options.pack, name);
    char *path = member ? copy_string(member) : path_under("/dev/null", name);

    free(name);
    return path;
}
