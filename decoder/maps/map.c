#include "decoder/maps/map.h"

#include "decoder/base/failure.h"
#include "decoder/dso/dsos.h"

#include <unistd.h>

/* What to add to an address to get an offset. */
static uint64_t offset_bias(const struct map *map)
{
    if (map->absolute)
        return 0;
    if (!map->relocatable)
        return map->file_offset - map->start;
    file_load_code(map->dso);
    return map->dso->text_offset + map->file_offset - map->start;
}

uint64_t map_offset(const struct map *map, uint64_t address)
{
    return address + offset_bias(map);
}

uint64_t map_address(const struct map *map, uint64_t offset)
{
    return offset - offset_bias(map);
}

uint64_t map_elf_address(const struct map *map, uint64_t address)
{
    file_load_symbols(map->dso);
    if (map->dso->core >= 0)
        return address;
    return map_offset(map, address) + map->dso->elf_bias;
}

static size_t read_file(struct dso *file, uint64_t offset, void *buffer, size_t size)
{
    struct bytes code = dso_code(file);

    if (file->core >= 0) {
        ssize_t count = pread(file->core, buffer, size, (off_t)offset);

        if (count >= 0 && (size_t)count < size && offset + (size_t)count < file->core_size)
            abandon_read("%s: it was truncated while it was being read",
                         file->origins[DSO_FILE_KCORE]);
        return count < 0 ? 0 : (size_t)count;
    }
    if (offset >= code.size)
        return 0;
    if (size > code.size - offset)
        size = code.size - offset;
    memcpy(buffer, code.data + offset, size);
    return size;
}

size_t map_read(const struct map *map, uint64_t address, void *buffer, size_t size)
{
    struct dso *file = map->dso;
    uint64_t offset = map_offset(map, address);

    size = read_file(file, offset, buffer, size);
    if (map->poke_count)
        patches_apply(&file->owner->catalog->patches, map->poke_count, file, offset, buffer, size);
    return size;
}
