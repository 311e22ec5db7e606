#include "decoder/dso/packing.h"

#include "decoder/dso/load.h"
#include "decoder/files/atomic_file.h"

struct file_to_pack dso_file_to_pack(struct dso *dso, enum dso_file file)
{
    if (!dso->is_needed)
        return (struct file_to_pack){0};
    dso_load_symbols(dso);
    if (file == DSO_FILE_DWARF)
        dso_find_dwarf(dso);
    if (file != DSO_FILE_CODE)
        return (struct file_to_pack){.path = dso->paths[file]};
    /* A recording can name any path, and nothing but programs should leave the machine. */
    if ((!dso->program.is_elf && !dso->is_raw_image) || !dso->code.data ||
        dso->status.state == CODE_WRONG_BUILD_ID)
        return (struct file_to_pack){0};
    return dso->paths[file] ? (struct file_to_pack){.path = dso->paths[file]}
                            : (struct file_to_pack){.bytes = dso->code};
}

bool dso_was_read_from(const struct dso *dso, const char *path)
{
    for (enum dso_file file = 0; file < DSO_FILE_COUNT; file++)
        if (dso->paths[file] && is_same_file(dso->paths[file], path))
            return true;

    /* The code may have come from the build-id cache. */
    char *recorded = search_recorded_path(dso);
    bool is_program = dso->is_needed && is_same_file(recorded, path);

    free(recorded);
    return is_program;
}
