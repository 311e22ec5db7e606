#include "decoder/dso/file.h"

#include "decoder/dso/search.h"
#include "decoder/files/host_file.h"
#include "decoder/kernel/kernel_image.h"
#include "decoder/symbols/elf_symbols.h"
#include "decoder/symbols/more_symbols.h"

uint32_t file_index(const struct image_file *file)
{
    return file->index;
}

enum file_kind file_kind(const struct image_file *file)
{
    return file->kind;
}

const char *file_path(const struct image_file *file)
{
    return file->path;
}

const char *file_short_name(const struct image_file *file)
{
    return file->short_name;
}

const char *file_printed_name(const struct image_file *file)
{
    return file->printed_name;
}

const char *file_name_for_offsets(const struct image_file *file)
{
    return *file->printed_name == '[' || file->core >= 0 ? file->path : file->printed_name;
}

bool file_is_object(const struct image_file *file)
{
    return !file->is_listing && file->kind != FILE_KERNEL_STUB;
}

enum demangling file_demangling(const struct image_file *file)
{
    const struct image_options *options = &file->owner->catalog->options;
    bool in_kernel = file->kind == FILE_KERNEL || file->kind == FILE_MODULE;

    if (in_kernel ? !options->demangle_kernel : options->no_demangle)
        return DEMANGLE_NOTHING;
    return options->demangle_type_codes ? DEMANGLE_TYPE_CODES : DEMANGLE_NAMES;
}

const struct elf_file *file_trusted_program(const struct image_file *file)
{
    return file->program.is_elf && file->status.state == CODE_FOUND ? &file->program : NULL;
}

/* A JIT writes its map on the machine that it runs on, so perf does not look under --symfs. */
static void find_jit_map(struct image_file *file)
{
    const struct image_options *options = &file->owner->catalog->options;
    const char *path =
        options->pack ? file_keep(file, file_part_path(file, PART_NAMES)) : file->path;

    VECTOR_PUSH(file->searched, path);
    if (!is_regular_file(path))
        return;
    file->status.state = CODE_NAMES_ONLY;
    file->origins[PART_NAMES] = file->status.path = path;
}

/* Where a pack was unpacked means nothing to the user, so a member is named as PACK(MEMBER). */
static const char *shown_path(struct image_file *file, const char *path)
{
    const struct image_options *options = &file->owner->catalog->options;

    for (enum file_part part = 0; path && options->pack && part < PART_COUNT; part++) {
        char *name = file_part_name(file, part), *unpacked = file_part_path(file, part);

        if (strcmp(path, unpacked) == 0)
            path = file_keep(file, format_string("%s(files/%s)", options->pack_name, name));
        free(unpacked);
        free(name);
    }
    return path;
}

static void load_code(struct image_file *file)
{
    if (file->kind == FILE_JIT) {
        find_jit_map(file);
    } else if (file->kind == FILE_KERNEL_STUB) {
        kernel_image_fill_stub(file);
    } else if (file->kind != FILE_ANONYMOUS && file->kind != FILE_KERNEL && !file->program.elf) {
        search_program(file);
    }
    /* Like perf, decode with another build if there is no other: much of it may be the same. */
    if (file->program.elf && (file->kind != FILE_KERNEL || file_trusted_program(file)))
        file->code = file->program.bytes;
    if (file->program.is_elf)
        file->is_32_bit = file->program.header.e_machine == EM_386;
    if (file->kind == FILE_MODULE)
        file->text_offset = elf_section_named(&file->program, ".text").header.sh_offset;
    VECTOR_EACH (path, file->searched)
        *path = shown_path(file, *path);
    file->status.path = shown_path(file, file->status.path);
    file->status.searched = file->searched.items;
    file->status.searched_count = file->searched.count;
    file->status.unopened = !file->code.data && file->core < 0;
    /* perf opens a JIT map as if it held the code, and then fails on every read. */
    if (file->kind == FILE_JIT && file->status.path && !*file->owner->catalog->options.symfs)
        file->status.unopened = false;
}

static void load_elf_symbols(struct image_file *file)
{
    search_debug_file(file);

    const struct elf_file *program = file_trusted_program(file);
    const struct elf_file *names = file->debug.elf ? &file->debug : program;
    const struct elf_file *layout = program ? program : names;

    if (!names)
        return;

    GElf_Shdr text = elf_section_named(layout, ".text").header;

    if (!text.sh_size && layout->segments.count)
        file->elf_bias = layout->segments.items->p_vaddr - layout->segments.items->p_offset;
    else
        file->elf_bias = text.sh_addr - text.sh_offset;
    file->has_offset_symbols =
        elf_full_symbols(names).count || elf_section_named(names, ".dynsym").handle;
    if (file->kind == FILE_MODULE)
        read_module_symbols(file, names, layout);
    else
        read_program_symbols(file, names, layout);
}

/* The symbols of a kernel and of its stubs are in place from the start. */
static void load_symbols(struct image_file *file)
{
    if (file->kind == FILE_JIT && file->status.path)
        jit_map_read(file, file->origins[PART_NAMES]);
    if (file->kind == FILE_PROGRAM || file->kind == FILE_VDSO || file->kind == FILE_MODULE)
        load_elf_symbols(file);
    if (file->kind == FILE_MODULE && !file->symbols.root)
        kernel_image_name_module(file);
    symbol_tree_compact(&file->symbols);
}

static void load_once(struct image_file *file, atomic_bool *loaded,
                      void (*load)(struct image_file *file))
{
    if (atomic_load_explicit(loaded, memory_order_acquire))
        return;
    pthread_mutex_lock(&file->lock);
    if (!atomic_load(loaded)) {
        load(file);
        atomic_store(loaded, true);
    }
    pthread_mutex_unlock(&file->lock);
}

void file_load_code(struct image_file *file)
{
    load_once(file, &file->code_loaded, load_code);
}

void file_load_symbols(struct image_file *file)
{
    file_load_code(file);
    load_once(file, &file->symbols_loaded, load_symbols);
}

void file_load_all_symbols(struct image_file *file)
{
    file_load_symbols(file);
    load_once(file, &file->all_symbols_loaded, read_more_symbols);
}

static const struct image_file *loaded_code_of(struct image_file *file)
{
    if (file->whole)
        file = file->whole;
    file_load_code(file);
    return file;
}

bool file_code_was_sought(const struct image_file *file)
{
    return atomic_load(&file->code_loaded);
}

const struct code_status *file_code_status(struct image_file *file)
{
    return &loaded_code_of(file)->status;
}

bool file_is_64_bit(struct image_file *file)
{
    return !loaded_code_of(file)->is_32_bit;
}

struct bytes file_code_bytes(struct image_file *file)
{
    return loaded_code_of(file)->code;
}

bool file_has_offset_symbols(struct image_file *file)
{
    file_load_symbols(file);
    return file->has_offset_symbols;
}
