#include "decoder/dso/load.h"

#include "decoder/dso/search.h"
#include "decoder/files/host_file.h"
#include "decoder/kernel/kernel_image.h"
#include "decoder/symbols/all_symbols.h"
#include "decoder/symbols/elf_symbols.h"

const char *dso_name_for_offsets(const struct dso *file)
{
    return *file->printed_name == '[' || file->core >= 0 ? file->path : file->printed_name;
}

bool dso_is_object(const struct dso *file)
{
    return !file->is_listing && file->kind != DSO_KSYMBOL;
}

enum demangling file_demangling(const struct dso *file)
{
    const struct dso_options *options = &file->owner->catalog->options;
    bool in_kernel = file->kind == DSO_KERNEL || file->kind == DSO_MODULE;

    if (in_kernel ? !options->demangle_kernel : options->no_demangle)
        return DEMANGLE_NOTHING;
    return options->demangle_type_codes ? DEMANGLE_TYPE_CODES : DEMANGLE_NAMES;
}

const struct elf_file *file_trusted_program(const struct dso *file)
{
    return file->program.is_elf && file->status.state == CODE_FOUND ? &file->program : NULL;
}

/* A JIT writes its map on the machine that it runs on, so perf does not look under --symfs. */
static void find_jit_map(struct dso *file)
{
    const struct dso_options *options = &file->owner->catalog->options;
    const char *path =
        options->pack ? file_keep(file, dso_path_in_pack(file, DSO_FILE_SYMBOL_LIST)) : file->path;

    VECTOR_PUSH(file->searched, path);
    if (!is_regular_file(path))
        return;
    file->status.state = CODE_NAMES_ONLY;
    file->origins[DSO_FILE_SYMBOL_LIST] = file->status.path = path;
}

/* Where a pack was unpacked means nothing to the user, so a member is named as PACK(MEMBER). */
static const char *shown_path(struct dso *file, const char *path)
{
    const struct dso_options *options = &file->owner->catalog->options;

    for (enum dso_file part = 0; path && options->pack && part < DSO_FILE_COUNT; part++) {
        char *name = dso_name_in_pack(file, part), *unpacked = dso_path_in_pack(file, part);

        if (strcmp(path, unpacked) == 0)
            path = file_keep(file, format_string("%s(files/%s)", options->pack_name, name));
        free(unpacked);
        free(name);
    }
    return path;
}

static void load_code(struct dso *file)
{
    if (file->kind == DSO_JIT) {
        find_jit_map(file);
    } else if (file->kind == DSO_KSYMBOL) {
        kernel_image_fill_stub(file);
    } else if (file->kind != DSO_ANONYMOUS && file->kind != DSO_KERNEL && !file->program.elf) {
        search_program(file);
    }
    /* Like perf, decode with another build if there is no other: much of it may be the same. */
    if (file->program.elf && (file->kind != DSO_KERNEL || file_trusted_program(file)))
        file->code = file->program.bytes;
    if (file->program.is_elf)
        file->is_32_bit = file->program.header.e_machine == EM_386;
    if (file->kind == DSO_MODULE)
        file->text_offset = elf_section_named(&file->program, ".text").header.sh_offset;
    VECTOR_EACH (path, file->searched)
        *path = shown_path(file, *path);
    file->status.path = shown_path(file, file->status.path);
    file->status.searched = file->searched.items;
    file->status.searched_count = file->searched.count;
    file->status.unopened = !file->code.data && file->core < 0;
    /* perf opens a JIT map as if it held the code, and then fails on every read. */
    if (file->kind == DSO_JIT && file->status.path && !*file->owner->catalog->options.symfs)
        file->status.unopened = false;
}

static void load_elf_symbols(struct dso *file)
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
    if (file->kind == DSO_MODULE)
        read_module_symbols(file, names, layout);
    else
        read_program_symbols(file, names, layout);
}

/* The symbols of a kernel and of its stubs are in place from the start. */
static void load_symbols(struct dso *file)
{
    if (file->kind == DSO_JIT && file->status.path)
        jit_map_read(file, file->origins[DSO_FILE_SYMBOL_LIST]);
    if (file->kind == DSO_PROGRAM || file->kind == DSO_VDSO || file->kind == DSO_MODULE)
        load_elf_symbols(file);
    if (file->kind == DSO_MODULE && !file->symbols.root)
        kernel_image_name_module(file);
    symbol_tree_compact(&file->symbols);
}

static void load_once(struct dso *file, atomic_bool *loaded, void (*load)(struct dso *file))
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

void file_load_code(struct dso *file)
{
    load_once(file, &file->code_loaded, load_code);
}

void file_load_symbols(struct dso *file)
{
    file_load_code(file);
    load_once(file, &file->symbols_loaded, load_symbols);
}

void file_load_all_symbols(struct dso *file)
{
    file_load_symbols(file);
    load_once(file, &file->all_symbols_loaded, read_more_symbols);
}

static const struct dso *loaded_code_of(struct dso *file)
{
    if (file->whole)
        file = file->whole;
    file_load_code(file);
    return file;
}

bool dso_code_was_sought(const struct dso *file)
{
    return atomic_load(&file->code_loaded);
}

const struct code_status *dso_code_status(struct dso *file)
{
    return &loaded_code_of(file)->status;
}

bool dso_is_64_bit(struct dso *file)
{
    return !loaded_code_of(file)->is_32_bit;
}

struct bytes dso_code(struct dso *file)
{
    return loaded_code_of(file)->code;
}

bool dso_has_offset_symbols(struct dso *file)
{
    file_load_symbols(file);
    return file->has_offset_symbols;
}
