#include "decoder/elf/zstd_sections.h"

#include "decoder/elf/decompress.h"

#include <errno.h>

enum {
    COMPRESSED_WITH_ZSTD = 2, /* the gABI's ELFCOMPRESS_ZSTD */
};

/* The section's frames; none if it is not compressed in this way. */
static struct bytes frames_of(const struct elf_file *file, const struct elf_section *section)
{
    size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    struct bytes bytes =
        section->header.sh_flags & SHF_COMPRESSED ? elf_section_bytes(section) : (struct bytes){0};

    if (bytes.size <= skipped || load_u32(bytes.data) != COMPRESSED_WITH_ZSTD)
        return (struct bytes){0};
    return (struct bytes){bytes.data + skipped, bytes.size - skipped};
}

/* Leaves the position at the end of the copy. */
static bool replace_header(FILE *copy, const struct elf_file *file, size_t index, GElf_Shdr header)
{
    size_t size = gelf_fsize(file->elf, ELF_T_SHDR, 1, EV_CURRENT);

    return fseeko(copy, (off_t)(file->header.e_shoff + index * size), SEEK_SET) == 0 &&
           elf_write_section_header(copy, file, header) && fseeko(copy, 0, SEEK_END) == 0;
}

/* Writes the file, appends the decompressed sections, and points their headers at those. */
static const char *write_copy(FILE *copy, const void *source)
{
    const struct elf_file *file = source;
    size_t decompressed = 0;

    if (fwrite(file->bytes.data, 1, file->bytes.size, copy) != file->bytes.size)
        return strerror(errno);
    for (Elf_Scn *handle = NULL; (handle = elf_nextscn(file->elf, handle));) {
        struct elf_section section = elf_section_at(file, elf_ndxscn(handle));
        struct bytes frames = frames_of(file, &section);
        size_t before = decompressed;

        if (!frames.size)
            continue;

        const char *problem = append_decompressed(copy, frames, &decompressed);

        if (problem)
            return problem;
        section.header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
        section.header.sh_offset = file->bytes.size + before;
        section.header.sh_size = decompressed - before;
        section.header.sh_addralign = 1;
        if (!replace_header(copy, file, elf_ndxscn(handle), section.header))
            return strerror(errno);
    }
    return NULL;
}

int open_without_zstd_sections(const struct elf_file *file)
{
    for (Elf_Scn *handle = NULL; file->path && (handle = elf_nextscn(file->elf, handle));) {
        struct elf_section section = elf_section_at(file, elf_ndxscn(handle));

        if (frames_of(file, &section).size)
            return open_temporary_copy(write_copy, file, file->path);
    }
    return -1;
}
