/* The order in which the sources of a kernel are tried. */

#include "decoder/kernel/kernel_image.h"

#include "decoder/base/failure.h"
#include "decoder/dso/debuginfod.h"
#include "decoder/dso/search.h"
#include "decoder/files/host_file.h"

#include <unistd.h>

#define RUNNING_KALLSYMS "/proc/kallsyms"

struct hunt {
    struct kernel_image *image;
    struct maps_pool *pool;
    const struct kernel_description *description;
    struct catalog *catalog;
};

/* Frees the path, which may be NULL. `shown` is the path to print, if it is another. */
static bool try_vmlinux(const struct hunt *hunt, char *path, const char *shown)
{
    struct dso *file = hunt->image->file;

    if (!search_try_program(file, path))
        return false;
    file->path = shown ? shown : file->status.path;
    if (kernel_image_read_vmlinux(hunt->image, hunt->pool, hunt->description))
        return true;
    /* Without symbols, nothing tells where the kernel lay. */
    elf_file_close(&file->program);
    file->path = file->printed_name;
    file->origins[DSO_FILE_CODE] = file->status.path = NULL;
    file->status.state = CODE_MISSING;
    return false;
}

static bool try_named_vmlinux(const struct hunt *hunt, const char *path)
{
    return try_vmlinux(hunt, path_under(*path == '/' ? "" : hunt->catalog->options.symfs, path),
                       path);
}

/* Frees the path. A file that is called kallsyms may have a kcore beside it. */
static bool try_kallsyms(const struct hunt *hunt, char *path)
{
    struct dso *file = hunt->image->file;
    const char *kallsyms = file_keep(file, path);
    const char *kcore = strcmp(path_last_part(kallsyms), "kallsyms") == 0
                            ? file_keep(file, path_beside(kallsyms, "kcore"))
                            : NULL;

    if (!kernel_image_read_kallsyms(hunt->image, hunt->pool, hunt->description, kallsyms, kcore))
        return false;
    if (file->core >= 0)
        file->path = kcore;
    return true;
}

static bool try_installed_vmlinux(const struct hunt *hunt)
{
    static const char *const around_release[][2] = {
        {"/boot/vmlinux-", ""},
        {"/usr/lib/debug/boot/vmlinux-", ""},
        {"/lib/modules/", "/build/vmlinux"},
        {"/usr/lib/debug/lib/modules/", "/vmlinux"},
        {"/usr/lib/debug/boot/vmlinux-", ".debug"},
    };
    const char *release = hunt->description->release;

    if (try_named_vmlinux(hunt, "vmlinux"))
        return true;
    /* Only a build-id or the release can show that this machine's own kernel is the right one. */
    if ((hunt->description->id.size || hunt->catalog->same_release) &&
        try_named_vmlinux(hunt, "/boot/vmlinux"))
        return true;
    if (!release || *hunt->catalog->options.symfs)
        return false;
    for (size_t index = 0; index < COUNT_OF(around_release); index++)
        if (try_vmlinux(hunt,
                        format_string("%s%s%s", around_release[index][0], release,
                                      around_release[index][1]),
                        NULL))
            return true;
    return false;
}

static bool is_same_boot(const struct kernel_description *description, const char *kallsyms)
{
    return description->anchor &&
           kallsyms_address(kallsyms, description->anchor) == description->anchor_address;
}

static bool is_running_kernel(const struct hunt *hunt)
{
    const struct kernel_description *description = hunt->description;

    if (!description->id.size)
        return hunt->catalog->same_release && is_same_boot(description, RUNNING_KALLSYMS);

    uint8_t notes[4096];
    int descriptor = open_regular_file("/sys/kernel/notes");

    if (descriptor < 0)
        return false;

    ssize_t size = read(descriptor, notes, sizeof(notes));
    struct build_id id = build_id_from_notes((struct bytes){notes, size < 0 ? 0 : (size_t)size}, 4);

    close(descriptor);
    return build_ids_equal(&id, &description->id);
}

/* `perf buildid-cache --kcore` keeps a folder for each boot. */
static bool try_cached_kcore(const struct hunt *hunt, const char *id)
{
    char *folder =
        format_string("%s/[kernel.kcore]/%s", hunt->catalog->options.build_id_directory, id);
    struct dirent **entries = NULL;
    int count = list_folder(folder, &entries);
    bool found = false;

    for (int index = 0; index < count; index++) {
        char *path = format_string("%s/%s/kallsyms", folder, entries[index]->d_name);

        if (!found && *entries[index]->d_name != '.' &&
            (!hunt->description->anchor || is_same_boot(hunt->description, path)))
            found = try_kallsyms(hunt, copy_string(path));
        free(path);
        free(entries[index]);
    }
    free(entries);
    free(folder);
    return found;
}

static bool try_saved_kallsyms(const struct hunt *hunt)
{
    const char *cache = hunt->catalog->options.build_id_directory;
    bool is_running = is_running_kernel(hunt);
    char id[BUILD_ID_TEXT_SIZE];

    build_id_text(&hunt->description->id, id);
    /* Live memory is the best source, if it may be read and is still that of the recording. */
    if (is_running && access("/proc/kcore", R_OK) == 0 &&
        is_same_boot(hunt->description, RUNNING_KALLSYMS))
        return try_kallsyms(hunt, copy_string(RUNNING_KALLSYMS));
    return (*id && try_cached_kcore(hunt, id)) ||
           (is_running && try_kallsyms(hunt, copy_string(RUNNING_KALLSYMS))) ||
           (*id &&
            (try_kallsyms(hunt, format_string("%s/[kernel.kallsyms]/%s/kallsyms", cache, id)) ||
             try_kallsyms(hunt, format_string("%s/[kernel.kallsyms]/%s", cache, id))));
}

static bool try_pack(const struct hunt *hunt)
{
    struct dso *file = hunt->image->file;
    bool found =
        try_vmlinux(hunt, dso_path_in_pack(file, DSO_FILE_CODE), file->path) ||
        kernel_image_read_kallsyms(hunt->image, hunt->pool, hunt->description,
                                   file_keep(file, dso_path_in_pack(file, DSO_FILE_SYMBOL_LIST)),
                                   file_keep(file, dso_path_in_pack(file, DSO_FILE_KCORE)));

    /* A kernel that the recording has no use for is not missing. */
    if (!found && !hunt->description->search)
        file->searched.count = 0;
    return found;
}

static bool try_everything(const struct hunt *hunt)
{
    const struct kernel_description *description = hunt->description;
    const struct dso_options *options = &hunt->catalog->options;

    if (description->kallsyms)
        return try_kallsyms(hunt, copy_string(description->kallsyms));
    if (description->vmlinux)
        return try_named_vmlinux(hunt, description->vmlinux);
    if (options->pack)
        return try_pack(hunt);
    if (!description->search)
        return false;
    return try_vmlinux(hunt, search_cache_path(hunt->catalog, &description->id, "elf"), NULL) ||
           try_installed_vmlinux(hunt) || (!*options->symfs && try_saved_kallsyms(hunt)) ||
           try_vmlinux(hunt, debuginfod_debug_file(hunt->catalog->debuginfod, &description->id),
                       NULL);
}

static struct dso *new_kernel_file(struct file_owner *owner,
                                   const struct kernel_description *description)
{
    struct dso *file = catalog_add(owner, DSO_KERNEL, description->name);

    if (strstr(description->name, "vmlinux"))
        file->short_name = "[kernel.vmlinux]";
    file->status.recorded_id = description->id;
    file->origins[DSO_FILE_MODULES] = description->modules;
    file->is_needed = true;
    return file;
}

/* A file that was asked for by name must not be passed over in silence. */
static void explain_unused(const struct kernel_description *description, const struct dso *file)
{
    if (description->kallsyms)
        warn_user("%s: no usable symbols: it should be a copy of /proc/kallsyms, made as root, "
                  "that lists %s",
                  description->kallsyms, description->anchor ? description->anchor : "the kernel");
    else if (description->vmlinux && file->status.state == CODE_WRONG_BUILD_ID)
        warn_user("%s: not the build of the kernel that was recorded", description->vmlinux);
    else if (description->vmlinux)
        warn_user("%s: not found, or not an ELF file with symbols", description->vmlinux);
}

struct kernel_image *kernel_image_load(struct file_owner *owner, struct maps_pool *pool,
                                       const struct kernel_description *description)
{
    struct kernel_image *image = NEW(struct kernel_image);

    image->file = new_kernel_file(owner, description);
    image->space = maps_new(pool);
    image->found = try_everything(&(struct hunt){image, pool, description, owner->catalog});
    if (!image->found && description->end)
        explain_unused(description, image->file);
    if (!image->found)
        maps_insert(pool, &image->space,
                    &(struct map){.start = description->start,
                                  .end = description->end,
                                  .dso = image->file,
                                  .absolute = true});
    file_load_code(image->file);
    return image;
}

void kernel_image_free(struct kernel_image *image)
{
    kallsyms_free(&image->kallsyms);
    free(image);
}
