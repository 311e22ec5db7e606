#include "tests/support/elf_builder.h"

#include "tests/support/workspace.h"

#include <gelf.h>

enum {
    TEXT_SECTION = 1,
    SYMBOL_SECTION,
    STRING_SECTION,
};

/* Each character of `sizes` is that of a field in bytes, or `w` for the size of an address. */
static void put_fields(struct text *file, const char *sizes, bool is_32_bit, const uint64_t *values)
{
    for (; *sizes; sizes++, values++)
        text_append(file, values, *sizes != 'w' ? (size_t)(*sizes - '0') : is_32_bit ? 4 : 8);
}

#define PUT(file, builder, sizes, ...)                                                             \
    put_fields(file, sizes, (builder)->is_32_bit, (const uint64_t[]){__VA_ARGS__})

static void pad_to(struct text *file, size_t remainder, size_t modulus)
{
    while (file->size % modulus != remainder)
        text_char(file, '\0');
}

static uint64_t add_string(struct text *strings, const char *string)
{
    size_t offset = strings->size;

    text_append(strings, string, strlen(string) + 1);
    return offset;
}

static void put_symbol(struct text *file, const struct elf_builder *builder, uint64_t name,
                       const struct elf_function *function)
{
    uint64_t info = name ? GELF_ST_INFO(STB_GLOBAL, STT_FUNC) : 0;
    uint64_t section = name ? TEXT_SECTION : SHN_UNDEF;

    if (builder->is_32_bit)
        PUT(file, builder, "444112", name, function->address, function->size, info, 0, section);
    else
        PUT(file, builder, "411288", name, info, 0, section, function->address, function->size);
}

/* Returns the offset of the section headers. */
static size_t put_sections(struct text *file, const struct elf_builder *builder)
{
    static const char layout[] = "44wwww44ww";
    const struct elf_segment *code = builder->segments.items;
    struct text strings = {0};

    pad_to(file, 0, 8);
    size_t symbols = file->size;

    put_symbol(file, builder, add_string(&strings, ""), &(struct elf_function){0});
    size_t symbol_size = file->size - symbols;

    VECTOR_EACH (function, builder->functions)
        put_symbol(file, builder, add_string(&strings, function->name), function);
    uint64_t text = add_string(&strings, ".text"), symtab = add_string(&strings, ".symtab");
    uint64_t strtab = add_string(&strings, ".strtab");
    size_t names = file->size;

    text_append(file, strings.data, strings.size);
    pad_to(file, 0, 8);
    size_t headers = file->size;

    PUT(file, builder, layout, 0, SHT_NULL, 0, 0, 0, 0, 0, 0, 0, 0);
    PUT(file, builder, layout, text, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, code->address,
        ELF_BUILDER_PAGE_SIZE + code->address % ELF_BUILDER_PAGE_SIZE, code->code.size, 0, 0, 1, 0);
    PUT(file, builder, layout, symtab, SHT_SYMTAB, 0, 0, symbols, names - symbols, STRING_SECTION,
        1, 8, symbol_size);
    PUT(file, builder, layout, strtab, SHT_STRTAB, 0, 0, names, strings.size, 0, 0, 1, 0);
    text_free(&strings);
    return headers;
}

static void put_segment(struct text *file, struct text *headers, const struct elf_builder *builder,
                        const struct elf_segment *segment)
{
    uint64_t address = segment->address, size = segment->code.size, flags = PF_R | PF_X;

    pad_to(file, address % ELF_BUILDER_PAGE_SIZE, ELF_BUILDER_PAGE_SIZE);
    if (builder->is_32_bit)
        PUT(headers, builder, "44444444", PT_LOAD, file->size, address, address, size, size, flags,
            ELF_BUILDER_PAGE_SIZE);
    else
        PUT(headers, builder, "44888888", PT_LOAD, flags, file->size, address, address, size, size,
            ELF_BUILDER_PAGE_SIZE);
    text_append(file, segment->code.data, size);
}

void elf_builder_write(struct elf_builder *builder, const char *folder, const char *path)
{
    bool narrow = builder->is_32_bit, has_sections = builder->functions.count;
    size_t header_size = narrow ? sizeof(Elf32_Ehdr) : sizeof(Elf64_Ehdr);
    struct text file = {0}, segments = {0}, header = {0};

    text_char(&file, '\0');
    pad_to(&file, 0, ELF_BUILDER_PAGE_SIZE);
    VECTOR_EACH (segment, builder->segments)
        put_segment(&file, &segments, builder, segment);
    size_t sections = has_sections ? put_sections(&file, builder) : 0;

    text_string(&header, ELFMAG);
    PUT(&header, builder, "11118", narrow ? ELFCLASS32 : ELFCLASS64, ELFDATA2LSB, EV_CURRENT, 0, 0);
    PUT(&header, builder, "224www4222222", builder->type, narrow ? EM_386 : EM_X86_64, EV_CURRENT,
        0, header_size, sections, 0, header_size, narrow ? sizeof(Elf32_Phdr) : sizeof(Elf64_Phdr),
        builder->segments.count, narrow ? sizeof(Elf32_Shdr) : sizeof(Elf64_Shdr),
        has_sections ? STRING_SECTION + 1 : 0, has_sections ? STRING_SECTION : 0);
    if (segments.size)
        text_append(&header, segments.data, segments.size);
    memcpy(file.data, header.data, header.size);
    workspace_write(folder, path, file.data, file.size);
    text_free(&file);
    text_free(&segments);
    text_free(&header);
    VECTOR_FREE(builder->segments);
    VECTOR_FREE(builder->functions);
}
