#include "decoder/dso/build_id_cache.h"

#include "decoder/dso/debuginfod.h"
#include "decoder/dso/search.h"
#include "decoder/elf/content_id.h"
#include "decoder/files/atomic_file.h"
#include "decoder/files/host_file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct build_id_cache {
    struct catalog catalog;
    struct file_owner owner;
    struct table kept; /* of files, by their path and their state on disk */
    bool has_warned;
};

struct build_id_cache *build_id_cache_new(const char *directory)
{
    struct build_id_cache *cache = NEW(struct build_id_cache);

    catalog_init(&cache->catalog, &(struct dso_options){.build_id_directory = directory});
    /* The recorded program is not kept waiting for a server. */
    debuginfod_close(cache->catalog.debuginfod);
    cache->catalog.debuginfod = NULL;
    cache->owner = (struct file_owner){.catalog = &cache->catalog, .pid = HOST_PID, .root = ""};
    return cache;
}

void build_id_cache_free(struct build_id_cache *cache)
{
    table_free(&cache->kept);
    catalog_free(&cache->catalog);
    free(cache);
}

/* Stripping changes the ELF header, which a segment of code may include. */
static bool has_same_code(const struct elf_file *one, const struct elf_file *other)
{
    VECTOR_EACH (segment, one->segments) {
        uint64_t start = segment->p_offset ? segment->p_offset : one->header.e_ehsize;
        uint64_t end = segment->p_offset + segment->p_filesz;

        if (segment->p_flags & PF_X && start < end &&
            (end > one->bytes.size || end > other->bytes.size ||
             memcmp(one->bytes.data + start, other->bytes.data + start, end - start) != 0))
            return false;
    }
    return true;
}

enum cached_copy {
    COPY_UNFIT, /* absent, damaged, or not as good as the file */
    COPY_GOOD,
    COPY_OF_OTHER_CODE, /* the linker was given the id, or the code has been patched */
};

static enum cached_copy judge_copy(const struct catalog *catalog, const struct elf_file *program,
                                   const struct build_id *id)
{
    char *path = search_cache_path(catalog, id, "elf");
    enum cached_copy verdict = COPY_UNFIT;
    struct elf_file copy;

    if (elf_file_open(&copy, path, false) && (is_content_id(id) || build_ids_equal(&copy.id, id))) {
        if (!has_same_code(program, &copy))
            verdict = is_content_id(id) ? COPY_UNFIT : COPY_OF_OTHER_CODE;
        /* A smaller copy has been stripped. perf makes hard links, which a rebuild can overwrite.
         */
        else if (copy.bytes.size >= program->bytes.size && !is_same_file(path, program->path))
            verdict = COPY_GOOD;
    }
    elf_file_close(&copy);
    free(path);
    return verdict;
}

/* Frees the path. With an id, the copy is given that. */
static bool write_copy(char *path, const struct elf_file *file, const struct build_id *id,
                       struct failure *failure)
{
    const struct atomic_options options = {.is_private = true, .makes_folders = true};
    struct atomic_file copy;
    bool opened = atomic_file_open_with(&copy, path, options, failure);

    free(path);
    if (opened && id && can_take_build_id(file))
        write_with_build_id(copy.stream, file, id);
    else if (opened)
        fwrite(file->bytes.data, 1, file->bytes.size, copy.stream);
    return opened && atomic_file_commit(&copy, failure);
}

/*
 * perf takes names only from files that have the recorded build-id. So where that is made from the
 * contents, it goes into the debug file, which is the program itself if there is no other. With a
 * separate one, perf reads the program's sections too.
 */
static bool write_copies(struct dso *file, const char *folder, const struct build_id *id,
                         struct failure *failure)
{
    const struct build_id *given = is_content_id(id) ? id : NULL;

    /* A program's own id that does not tell it from another would find that one's names. */
    if (file->program.id.size)
        file->status.recorded_id = *id;
    search_debug_file(file);

    bool is_separate = file->debug.elf;
    /* A build does not overwrite what a package has installed. */
    bool needs_names = given || (is_separate && !starts_with(file->debug.path, DEBUG_ROOT "/"));

    return write_copy(path_under(folder, "elf"), &file->program, is_separate ? given : NULL,
                      failure) &&
           (!needs_names ||
            write_copy(path_under(folder, "debug"), is_separate ? &file->debug : &file->program,
                       given, failure));
}

static bool make_link(const char *link, const char *place, struct failure *failure)
{
    char *target = path_under("../..", place);

    unlink(link);

    /* Another recorder may be keeping the same file. */
    bool done = (make_folders_for(link) && symlink(target, link) == 0) || errno == EEXIST ||
                fail(failure, "%s: cannot write: %s", link, strerror(errno));

    free(target);
    return done;
}

/* An entry is a folder named by the file's path and id, and a link to it named by the id alone. */
static bool write_entry(struct dso *file, const struct build_id *id, struct failure *failure)
{
    const struct catalog *catalog = file->owner->catalog;
    char text[BUILD_ID_TEXT_SIZE];
    char *place = path_under(file->path, build_id_text(id, text));
    char *link = search_cache_link(catalog, id);
    bool exists = is_directory(link);
    char *folder =
        exists ? copy_string(link) : path_under(catalog->options.build_id_directory, place);
    bool done =
        write_copies(file, folder, id, failure) && (exists || make_link(link, place, failure));

    free(folder);
    free(link);
    free(place);
    return done;
}

static struct build_id keep_program(struct build_id_cache *cache, struct dso *file)
{
    const struct catalog *catalog = &cache->catalog;
    const struct elf_file *program = &file->program;
    struct build_id id = program->id;
    enum cached_copy copy = id.size ? judge_copy(catalog, program, &id) : COPY_OF_OTHER_CODE;
    struct failure failure;

    if (copy == COPY_OF_OTHER_CODE) {
        id = content_id(program->bytes);
        copy = judge_copy(catalog, program, &id);
    }
    /* That is how perf is told to keep no cache. */
    if (copy == COPY_GOOD || strcmp(catalog->options.build_id_directory, "/dev/null") == 0)
        return id;
    if (!write_entry(file, &id, &failure) && !cache->has_warned) {
        warn_user("%s; run 'pttool pack' before you rebuild %s", failure.message, file->path);
        cache->has_warned = true;
    }
    return id;
}

struct build_id build_id_cache_keep(struct build_id_cache *cache, const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return (struct build_id){0};

    const int64_t state[] = {(int64_t)status.st_ino, status.st_size, status.st_ctim.tv_sec,
                             status.st_ctim.tv_nsec};
    uint64_t key = hash_bytes(state, sizeof(state));
    struct dso *file = table_get_text(&cache->kept, key, path);

    if (file)
        return file->status.recorded_id;
    file = catalog_add(&cache->owner, DSO_PROGRAM, path);
    table_put_text(&cache->kept, key, file->path, file);
    if (search_try_program(file, copy_string(path)) && file->program.is_elf &&
        file->program.bytes.data)
        file->status.recorded_id = keep_program(cache, file);
    elf_file_close(&file->debug);
    elf_file_close(&file->program);
    return file->status.recorded_id;
}
