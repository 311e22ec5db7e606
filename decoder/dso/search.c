#include "decoder/dso/search.h"

#include "decoder/dso/debuginfod.h"
#include "decoder/elf/content_id.h"
#include "decoder/files/host_file.h"

#include <sys/auxv.h>
#include <zlib.h>

char *search_cache_link(const struct catalog *catalog, const struct build_id *id)
{
    char text[BUILD_ID_TEXT_SIZE];

    build_id_text(id, text);
    return format_string("%s/.build-id/%.2s/%s", catalog->options.build_id_directory, text,
                         text + 2);
}

char *search_cache_path(const struct catalog *catalog, const struct build_id *id, const char *leaf)
{
    if (!id->size)
        return NULL;

    char *link = search_cache_link(catalog, id);

    /* In the cache of an old perf, the link leads to the file itself. */
    if (is_regular_file(link))
        return link;

    char *path = path_under(link, leaf);

    free(link);
    return path;
}

const struct build_id *search_wanted_id(const struct dso *file)
{
    return file->status.recorded_id.size ? &file->status.recorded_id : &file->program.id;
}

/* The id to compare with the recorded one. */
static struct build_id identify(const struct dso *file, const struct elf_file *candidate)
{
    const struct build_id *recorded = &file->status.recorded_id;

    if (!is_content_id(recorded) || build_ids_equal(recorded, &candidate->id))
        return candidate->id;

    /* The cache's copy was made for that id, which saves reading all of a large program. */
    char *cached = search_cache_path(file->owner->catalog, recorded, "elf");
    bool is_cached = candidate->is_elf && strcmp(candidate->path, cached) == 0;

    free(cached);
    return is_cached ? *recorded : content_id(candidate->bytes);
}

bool search_try_program(struct dso *file, char *path)
{
    struct elf_file candidate;

    if (!path)
        return false;

    const char *kept = file_keep(file, path);

    VECTOR_PUSH(file->searched, kept);
    if (!elf_file_open(&candidate, kept, file->kind == DSO_MODULE))
        return false;

    const struct build_id *recorded = &file->status.recorded_id, found = identify(file, &candidate);
    bool matches = !recorded->size || build_ids_equal(recorded, &found);

    if (!matches && file->program.elf) {
        elf_file_close(&candidate);
        return false;
    }
    elf_file_close(&file->program);
    file->program = candidate;
    file->status.state = matches ? CODE_FOUND : CODE_WRONG_BUILD_ID;
    file->status.found_id = found;
    file->origins[DSO_FILE_CODE] = file->status.path = kept;
    return matches;
}

/* With no build-id to go by, perf takes its own vdso for the recorded one. */
static void try_own_vdso(struct dso *file)
{
    const struct catalog *catalog = file->owner->catalog;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number. */
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

    if (!header || file->status.recorded_id.size || strcmp(file->path, "[vdso]") != 0 ||
        *catalog->options.symfs || !catalog->same_release || file->owner->pid != HOST_PID)
        return;

    /* The section headers come last. */
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;

    if (elf_file_open_bytes(&file->program, (struct bytes){(const uint8_t *)header, size}))
        file->status.state = CODE_FOUND;
}

char *search_recorded_path(const struct dso *file)
{
    char *in_guest = path_under(file->kind == DSO_MODULE ? file->owner->root : "", file->path);
    char *path = path_under(file->owner->catalog->options.symfs, in_guest);

    free(in_guest);
    return path;
}

void search_program(struct dso *file)
{
    const struct catalog *catalog = file->owner->catalog;
    const struct build_id *id = &file->status.recorded_id;

    if (catalog->options.pack) {
        search_try_program(file, dso_path_in_pack(file, DSO_FILE_CODE));
        return;
    }
    if (search_try_program(
            file, search_cache_path(catalog, id, file->kind == DSO_VDSO ? "vdso" : "elf")) ||
        search_try_program(file, search_recorded_path(file)) ||
        search_try_program(file, debuginfod_program(catalog->debuginfod, id)))
        return;
    if (file->kind == DSO_VDSO)
        try_own_vdso(file);
}

/* The link to a debug file ends in that file's CRC-32. */
static bool is_linked_from(const struct elf_file *program, const struct elf_file *companion)
{
    struct elf_section section = elf_section_named(program, ".gnu_debuglink");
    struct bytes link = elf_section_bytes(&section);

    return link.size > 4 && load_u32(link.data + link.size - 4) ==
                                crc32_z(0, companion->bytes.data, companion->bytes.size);
}

static bool belongs_to(const struct dso *file, const struct elf_file *companion)
{
    const struct build_id *id = search_wanted_id(file);
    const struct elf_file *program = file_trusted_program(file);

    return !id->size || build_ids_equal(id, &companion->id) ||
           (is_content_id(id) && program && is_linked_from(program, companion));
}

bool search_open_companion(const struct dso *file, char *path, struct elf_file *companion)
{
    bool opened = path && elf_file_open(companion, path, file->kind == DSO_MODULE);

    free(path);
    if (opened && companion->is_elf && belongs_to(file, companion))
        return true;
    if (opened)
        elf_file_close(companion);
    return false;
}

/* Frees the path, which may be NULL. */
static bool try_debug_file(struct dso *file, char *path)
{
    const struct elf_file *program = file_trusted_program(file);

    if (path && program && program->path && strcmp(path, program->path) == 0) {
        free(path);
        return elf_full_symbols(program).count;
    }
    if (!search_open_companion(file, path, &file->debug))
        return false;
    if (!elf_full_symbols(&file->debug).count)
        elf_file_close(&file->debug);
    file->origins[DSO_FILE_DEBUG] = file->debug.path;
    return file->debug.elf;
}

static bool try_debug_link(struct dso *file)
{
    const char *link = elf_debug_link(&file->program);

    if (!link)
        return false;

    char *path = search_recorded_path(file);
    int folder = (int)(path_last_part(path) - path);
    bool found = try_debug_file(file, copy_string(link)) ||
                 try_debug_file(file, path_beside(path, link)) ||
                 try_debug_file(file, format_string("%.*s.debug/%s", folder, path, link)) ||
                 try_debug_file(file, format_string(DEBUG_ROOT "%.*s%s", folder, path, link));

    free(path);
    return found;
}

static bool try_cache(struct dso *file)
{
    const struct catalog *catalog = file->owner->catalog;
    const struct build_id *id = search_wanted_id(file);

    return try_debug_file(
               file, search_cache_path(catalog, id, file->kind == DSO_VDSO ? "vdso" : "elf")) ||
           try_debug_file(file, search_cache_path(catalog, id, "debug"));
}

/* Where distributions install debug files, and the recorded file in its turn among them. */
static bool try_installed(struct dso *file)
{
    const char *symfs = file->owner->catalog->options.symfs, *path = file->path;
    const char *name = path_last_part(path);
    char id[BUILD_ID_TEXT_SIZE];

    build_id_text(search_wanted_id(file), id);
    return try_debug_file(file, format_string("%s" DEBUG_ROOT "%s.debug", symfs, path)) ||
           try_debug_file(file, format_string("%s" DEBUG_ROOT "%s", symfs, path)) ||
           (*id && try_debug_file(file, format_string("%s" DEBUG_ROOT "/.build-id/%.2s/%s.debug",
                                                      symfs, id, id + 2))) ||
           try_debug_file(file, search_recorded_path(file)) ||
           try_debug_file(
               file, format_string("%s%.*s.debug/%s", symfs, (int)(name - path), path, name)) ||
           (starts_with(path, "/usr/lib/") &&
            try_debug_file(file,
                           format_string("%s" DEBUG_ROOT "%s", symfs, path + strlen("/usr"))));
}

void search_debug_file(struct dso *file)
{
    const struct catalog *catalog = file->owner->catalog;
    const struct elf_file *program = file_trusted_program(file);

    if (catalog->options.pack) {
        try_debug_file(file, dso_path_in_pack(file, DSO_FILE_DEBUG));
        return;
    }
    if (file->kind == DSO_MODULE ? try_cache(file)
                                 : try_debug_link(file) || try_cache(file) || try_installed(file))
        return;
    if (!program || !elf_full_symbols(program).count)
        try_debug_file(file, debuginfod_debug_file(catalog->debuginfod, search_wanted_id(file)));
}
