#include "synth/diff/linkage.h"

#include <gelf.h>

static Elf *open_elf(struct image_file *file)
{
    struct bytes bytes = file_code_bytes(file);
    union {
        const uint8_t *given;
        char *writable;
    } image = {bytes.data};

    return bytes.size ? elf_memory(image.writable, bytes.size) : NULL;
}

static Elf_Data *find_section(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return elf_getdata(section, NULL);
    return NULL;
}

/* Only a program has a slot for the debugger; the C library has an interpreter too. */
static bool is_position_independent_program(Elf *elf)
{
    GElf_Phdr segment;
    GElf_Dyn entry;

    for (int index = 0; gelf_getphdr(elf, index, &segment); index++) {
        if (segment.p_type != PT_DYNAMIC)
            continue;

        Elf_Data *entries =
            elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_DYN);

        for (int at = 0; gelf_getdyn(entries, at, &entry) && entry.d_tag != DT_NULL; at++)
            if (entry.d_tag == DT_DEBUG ||
                (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE))
                return true;
    }
    return false;
}

bool file_is_program(struct image_file *file)
{
    Elf *elf = open_elf(file);
    GElf_Ehdr header;
    bool is_program = elf && (!gelf_getehdr(elf, &header) || header.e_type == ET_EXEC ||
                              is_position_independent_program(elf));

    elf_end(elf);
    return is_program;
}

static bool is_plainer(const char *name, const char *other)
{
    size_t size = strlen(name), other_size = strlen(other);

    return size != other_size ? size < other_size : strcmp(name, other) < 0;
}

void file_list_exports(struct image_file *file, struct table *names, struct arena *arena)
{
    Elf *elf = open_elf(file);
    GElf_Shdr header = {0};
    Elf_Data *symbols = find_section(elf, SHT_DYNSYM, &header);
    GElf_Sym symbol;

    for (int index = 0; gelf_getsym(symbols, index, &symbol); index++) {
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        const char *alias = table_get(names, symbol.st_value, 0);

        if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
            (!alias || is_plainer(name, alias)))
            table_put(names, symbol.st_value, 0, arena_copy_string(arena, name));
    }
    elf_end(elf);
}
