#include "decoder/process/mapping.h"

#include "decoder/base/failure.h"
#include "decoder/dso/catalog.h"

#include <unistd.h>

/* What to add to an address to get an offset. */
static uint64_t offset_bias(const struct mapping *mapping)
{
    if (mapping->absolute)
        return 0;
    if (!mapping->relocatable)
        return mapping->file_offset - mapping->start;
    file_load_code(mapping->file);
    return mapping->file->text_offset + mapping->file_offset - mapping->start;
}

uint64_t mapping_offset(const struct mapping *mapping, uint64_t address)
{
    return address + offset_bias(mapping);
}

uint64_t mapping_address(const struct mapping *mapping, uint64_t offset)
{
    return offset - offset_bias(mapping);
}

uint64_t mapping_elf_address(const struct mapping *mapping, uint64_t address)
{
    file_load_symbols(mapping->file);
    if (mapping->file->core >= 0)
        return address;
    return mapping_offset(mapping, address) + mapping->file->elf_bias;
}

static size_t read_file(struct image_file *file, uint64_t offset, void *buffer, size_t size)
{
    struct bytes code = file_code_bytes(file);

    if (file->core >= 0) {
        ssize_t count = pread(file->core, buffer, size, (off_t)offset);

        if (count >= 0 && (size_t)count < size && offset + (size_t)count < file->core_size) {
            struct failure failure;

            fail(&failure, "%s: it was truncated while it was being read",
                 file->origins[PART_CORE]);
            exit_with(&failure);
        }
        return count < 0 ? 0 : (size_t)count;
    }
    if (offset >= code.size)
        return 0;
    if (size > code.size - offset)
        size = code.size - offset;
    memcpy(buffer, code.data + offset, size);
    return size;
}

size_t mapping_read(const struct mapping *mapping, uint64_t address, void *buffer, size_t size)
{
    struct image_file *file = mapping->file;
    uint64_t offset = mapping_offset(mapping, address);

    size = read_file(file, offset, buffer, size);
    if (mapping->patch_version)
        patches_apply(&file->owner->catalog->patches, mapping->patch_version, file, offset, buffer,
                      size);
    return size;
}
