#include "decoder/elf/elf_file.h"

#include "decoder/base/failure.h"
#include "decoder/elf/decompress.h"
#include "decoder/files/host_file.h"

#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#define HIDDEN_VERSION 0x8000

struct build_id build_id_from_notes(struct bytes notes, uint64_t alignment)
{
    uint64_t step = alignment == 8 ? 8 : 4;
    struct build_id id = {0};

    for (uint64_t at = 0; at + sizeof(Elf64_Nhdr) <= notes.size;) {
        Elf64_Nhdr note;

        memcpy(&note, notes.data + at, sizeof(note));

        uint64_t name = at + sizeof(note), value = (name + note.n_namesz + step - 1) & -step;

        if (value + note.n_descsz > notes.size)
            break;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof("GNU") &&
            memcmp(notes.data + name, "GNU", sizeof("GNU")) == 0) {
            id.size = note.n_descsz < sizeof(id.bytes) ? (uint8_t)note.n_descsz : sizeof(id.bytes);
            memcpy(id.bytes, notes.data + value, id.size);
            break;
        }
        at = (value + note.n_descsz + step - 1) & -step;
    }
    return id;
}

bool build_ids_equal(const struct build_id *one, const struct build_id *other)
{
    for (size_t at = 0; at < BUILD_ID_SIZE_LIMIT; at++)
        if ((at < one->size ? one->bytes[at] : 0) != (at < other->size ? other->bytes[at] : 0))
            return false;
    return true;
}

static bool segment_at(const struct elf_file *file, int index, GElf_Phdr *segment)
{
    return file->is_elf && index < SEGMENT_LIMIT && gelf_getphdr(file->elf, index, segment);
}

bool elf_find_segment(const struct elf_file *file, GElf_Word type, GElf_Phdr *segment)
{
    for (int index = 0; segment_at(file, index, segment); index++)
        if (segment->p_type == type)
            return true;
    return false;
}

static void read_build_id(struct elf_file *file)
{
    for (Elf_Scn *handle = NULL; !file->id.size && (handle = elf_nextscn(file->elf, handle));) {
        struct elf_section section = elf_section_at(file, elf_ndxscn(handle));

        if (section.header.sh_type == SHT_NOTE)
            file->id =
                build_id_from_notes(elf_section_bytes(&section), section.header.sh_addralign);
    }

    GElf_Phdr segment;

    /* A program needs no sections, and the kernel takes the id in an MMAP2 record from here. */
    for (int index = 0; !file->id.size && segment_at(file, index, &segment); index++)
        if (segment.p_type == PT_NOTE && segment.p_offset < file->bytes.size &&
            segment.p_filesz <= file->bytes.size - segment.p_offset)
            file->id = build_id_from_notes(
                (struct bytes){file->bytes.data + segment.p_offset, segment.p_filesz},
                segment.p_align);
}

static void read_handle(struct elf_file *file, Elf *elf)
{
    GElf_Phdr segment;

    *file = (struct elf_file){.elf = elf};
    file->is_elf = elf && gelf_getehdr(elf, &file->header);
    for (int index = 0; segment_at(file, index, &segment); index++)
        if (segment.p_type == PT_LOAD)
            VECTOR_PUSH(file->segments, segment);
}

static bool read_headers(struct elf_file *file, int descriptor, Elf_Cmd mode)
{
    elf_version(EV_CURRENT);
    read_handle(file, descriptor < 0 ? NULL : elf_begin(descriptor, mode, NULL));
    return file->elf;
}

/* Closes the descriptor. */
static bool map_file(struct elf_file *file, int descriptor)
{
    if (read_headers(file, descriptor, ELF_C_READ_MMAP)) {
        file->bytes.data = (const uint8_t *)elf_rawfile(file->elf, &file->bytes.size);
        if (!file->bytes.data)
            file->bytes.size = 0;
        elf_cntl(file->elf, ELF_C_FDDONE);
        if (file->is_elf)
            read_build_id(file);
    }
    if (descriptor >= 0)
        close(descriptor);
    return file->elf;
}

bool elf_file_open(struct elf_file *file, const char *path, bool decompress)
{
    if (!map_file(file, open_regular_file(path)))
        return false;
    if (decompress && !file->is_elf) {
        int decompressed = open_decompressed(file->bytes, path);

        elf_file_close(file);
        if (!map_file(file, decompressed))
            return false;
    }
    if (file->is_elf && !file->bytes.data)
        warn_user("%s: too large for the memory that this process may use", path);
    file->path = copy_string(path);
    return true;
}

bool elf_file_open_bytes(struct elf_file *file, struct bytes bytes)
{
    return map_file(file, open_bytes(bytes));
}

bool elf_file_open_compressed(struct elf_file *file, struct bytes bytes, const char *shown)
{
    return map_file(file, open_decompressed(bytes, shown));
}

bool elf_file_open_headers(struct elf_file *file, int descriptor)
{
    return read_headers(file, descriptor, ELF_C_READ);
}

struct elf_file elf_file_borrow(struct bytes bytes)
{
    struct elf_file file;

    elf_version(EV_CURRENT);
    read_handle(&file, bytes.size ? elf_memory(as_writable(bytes.data), bytes.size) : NULL);
    file.bytes = bytes;
    return file;
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    free(file->path);
    VECTOR_FREE(file->segments);
    *file = (struct elf_file){0};
}

void release_mapped_pages(struct bytes file, struct bytes part)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t offset = (uintptr_t)part.data - (uintptr_t)file.data;
    uintptr_t start = (offset + page - 1) & -page, end = (offset + part.size) & -page;
    /* What libelf cannot map, it reads into the heap, where so large a block starts no page. */
    bool is_mapped = file.size >= LARGE_FILE_SIZE && (uintptr_t)file.data % page == 0;

    if (is_mapped && offset < file.size && start < end && end <= file.size)
        madvise(as_writable(file.data + start), end - start, MADV_DONTNEED);
}

struct elf_section elf_section_at(const struct elf_file *file, size_t index)
{
    struct elf_section section = {.handle = index ? elf_getscn(file->elf, index) : NULL};
    size_t names;

    if (!section.handle || !gelf_getshdr(section.handle, &section.header) ||
        elf_getshdrstrndx(file->elf, &names) != 0)
        return (struct elf_section){.name = ""};
    section.name = elf_strptr(file->elf, names, section.header.sh_name);
    if (!section.name)
        section.name = "";
    return section;
}

struct elf_section elf_section_named(const struct elf_file *file, const char *name)
{
    for (Elf_Scn *handle = NULL; file->is_elf && (handle = elf_nextscn(file->elf, handle));) {
        struct elf_section section = elf_section_at(file, elf_ndxscn(handle));

        if (strcmp(section.name, name) == 0)
            return section;
    }
    return (struct elf_section){.name = ""};
}

bool elf_write_section_header(FILE *stream, const struct elf_file *file, GElf_Shdr wide)
{
    Elf32_Shdr narrow = {wide.sh_name,
                         wide.sh_type,
                         (Elf32_Word)wide.sh_flags,
                         (Elf32_Addr)wide.sh_addr,
                         (Elf32_Off)wide.sh_offset,
                         (Elf32_Word)wide.sh_size,
                         wide.sh_link,
                         wide.sh_info,
                         (Elf32_Word)wide.sh_addralign,
                         (Elf32_Word)wide.sh_entsize};

    return file->header.e_ident[EI_CLASS] == ELFCLASS32 ? fwrite(&narrow, sizeof(narrow), 1, stream)
                                                        : fwrite(&wide, sizeof(wide), 1, stream);
}

struct bytes elf_section_bytes(const struct elf_section *section)
{
    const Elf_Data *data = elf_rawdata(section->handle, NULL);

    return data && data->d_buf ? (struct bytes){data->d_buf, data->d_size} : (struct bytes){0};
}

/* Any section that is not loaded may be compressed. Returns NULL if it cannot be decompressed. */
static Elf_Scn *uncompressed(Elf_Scn *section)
{
    GElf_Shdr header;

    return gelf_getshdr(section, &header) &&
                   (!(header.sh_flags & SHF_COMPRESSED) || elf_compress(section, 0, 0) == 1)
               ? section
               : NULL;
}

static Elf_Data *extended_indexes_of(const struct elf_file *file, Elf_Scn *table)
{
    GElf_Shdr header;

    for (Elf_Scn *handle = NULL; (handle = elf_nextscn(file->elf, handle));)
        if (gelf_getshdr(handle, &header) && header.sh_type == SHT_SYMTAB_SHNDX &&
            header.sh_link == elf_ndxscn(table))
            return elf_getdata(uncompressed(handle), NULL);
    return NULL;
}

struct elf_symbols elf_symbols_of(const struct elf_file *file, struct elf_section section)
{
    if (section.header.sh_type != SHT_SYMTAB && section.header.sh_type != SHT_DYNSYM)
        return (struct elf_symbols){0};

    struct elf_symbols symbols = {
        .entries = elf_getdata(uncompressed(section.handle), NULL),
        .strings =
            elf_rawdata(uncompressed(elf_section_at(file, section.header.sh_link).handle), NULL),
        .extended_indexes = extended_indexes_of(file, section.handle),
        .versions = section.header.sh_type == SHT_DYNSYM
                        ? elf_getdata(elf_section_named(file, ".gnu.version").handle, NULL)
                        : NULL,
    };
    size_t entry_size = gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);

    /* With a terminator at the end, every offset in the table is a whole string. */
    if (!symbols.entries || !entry_size || !symbols.strings || !symbols.strings->d_buf ||
        !symbols.strings->d_size ||
        ((const char *)symbols.strings->d_buf)[symbols.strings->d_size - 1] != '\0')
        return (struct elf_symbols){0};
    symbols.count = symbols.entries->d_size / entry_size;
    return symbols;
}

struct elf_symbols elf_full_symbols(const struct elf_file *file)
{
    return elf_symbols_of(file, elf_section_named(file, ".symtab"));
}

const char *elf_symbol_at(const struct elf_symbols *symbols, size_t index, GElf_Sym *symbol)
{
    if (index >= symbols->count || index > INT_MAX ||
        !gelf_getsym(symbols->entries, (int)index, symbol) ||
        symbol->st_name >= symbols->strings->d_size) {
        *symbol = (GElf_Sym){0};
        return "";
    }
    return (const char *)symbols->strings->d_buf + symbol->st_name;
}

size_t elf_symbol_section(const struct elf_symbols *symbols, size_t index)
{
    GElf_Sym symbol;
    Elf32_Word extended = SHN_UNDEF;

    if (index > INT_MAX || !gelf_getsymshndx(symbols->entries, symbols->extended_indexes,
                                             (int)index, &symbol, &extended))
        return SHN_UNDEF;
    if (symbol.st_shndx == SHN_XINDEX)
        return extended;
    return symbol.st_shndx < SHN_LORESERVE ? symbol.st_shndx : SHN_UNDEF;
}

bool elf_symbol_is_outdated(const struct elf_symbols *symbols, size_t index)
{
    GElf_Versym version;

    return index <= INT_MAX && gelf_getversym(symbols->versions, (int)index, &version) &&
           version & HIDDEN_VERSION;
}

bool elf_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    VECTOR_EACH (segment, file->segments) {
        uint64_t inside = address - segment->p_vaddr;

        if (address >= segment->p_vaddr &&
            (inside < segment->p_memsz || inside < segment->p_filesz)) {
            *offset = segment->p_offset + inside;
            return true;
        }
    }
    return false;
}

const char *elf_debug_link(const struct elf_file *file)
{
    struct elf_section section = elf_section_named(file, ".gnu_debuglink");
    struct bytes link = elf_section_bytes(&section);

    return link.size && memchr(link.data, '\0', link.size) ? (const char *)link.data : NULL;
}
