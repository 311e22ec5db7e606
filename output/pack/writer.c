#include "output/pack/writer.h"

#include "decoder/base/table.h"
#include "decoder/base/vector.h"
#include "decoder/dso/packing.h"
#include "decoder/files/atomic_file.h"
#include "decoder/files/host_file.h"
#include "decoder/files/temporary_set.h"
#include "decoder/pack/archive.h"
#include "decoder/pack/format.h"
#include "decoder/process/machine.h"
#include "output/text/progress.h"
#include "output/text/text.h"
#include "synth/library/packed_options.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHUNK_SIZE (64 << 10)

struct entry {
    char *name;
    char *path;         /* to copy from, or NULL */
    struct bytes bytes; /* otherwise */
    struct stat status; /* of the path, just after it was found to be the right file */
};

struct plan {
    VECTOR(struct entry) entries;
    struct table names;
    struct text mark, contents;
    struct progress progress;
    uint64_t done, total;
};

/* Takes the name and the path over. False if the name is taken, as by a module loaded twice. */
static bool add_entry(struct plan *plan, char *name, char *path, struct bytes bytes)
{
    struct stat status = {.st_size = (off_t)bytes.size};

    if (table_get_text(&plan->names, 0, name)) {
        free(name);
        free(path);
        return false;
    }
    table_put_text(&plan->names, 0, name, name);
    if (path)
        stat(path, &status);
    VECTOR_PUSH(plan->entries, (struct entry){name, path, bytes, status});
    plan->total += (uint64_t)status.st_size;
    return true;
}

static struct bytes bytes_of(const struct text *text)
{
    return (struct bytes){(const uint8_t *)text->data, text->size};
}

static void add_data_file(struct plan *plan, const char *name, const char *path)
{
    if (names_data_file(name))
        add_entry(plan, path_under(PACK_RECORDING, name), copy_string(path), (struct bytes){0});
}

/* The kcore of a directory goes in as a part of the kernel. */
static void add_recording(struct plan *plan, const struct input *input)
{
    if (!input->path) {
        VECTOR_EACH (file, input->pack.directory.members)
            add_data_file(plan, (*file)->name, (*file)->path);
        return;
    }

    struct dirent **entries = NULL;
    int count = list_folder(input->path, &entries);

    if (count < 0)
        add_entry(plan, copy_string(PACK_RECORDING), copy_string(input->path), (struct bytes){0});
    for (int index = 0; index < count; index++) {
        char *path = path_under(input->path, entries[index]->d_name);

        add_data_file(plan, entries[index]->d_name, path);
        free(path);
        free(entries[index]);
    }
    free(entries);
}

static void list_entry(struct plan *plan, const struct dso *file)
{
    text_printf(&plan->contents, "%s\t", VECTOR_LAST(plan->entries).name);
    for (const char *at = file->printed_name; *at; at++)
        text_printf(&plan->contents, "%c", iscntrl((unsigned char)*at) ? '?' : *at);
    text_string(&plan->contents, "\n");
}

static void add_parts(struct plan *plan, struct dso *file)
{
    for (enum dso_file part = 0; part < DSO_FILE_COUNT; part++) {
        struct file_to_pack origin = dso_file_to_pack(file, part);

        if (!origin.path && !origin.bytes.data)
            continue;
        if (origin.path && strcmp(origin.path, "/proc/kcore") == 0) {
            warn_user("the running kernel's memory cannot be packed; record with --kcore");
            continue;
        }

        char *name = dso_name_in_pack(file, part);

        if (add_entry(plan, path_under(PACK_FILES, name),
                      origin.path ? copy_string(origin.path) : NULL, origin.bytes))
            list_entry(plan, file);
        free(name);
    }
}

static bool write_bytes(struct archive *archive, const char *name, struct bytes bytes,
                        struct failure *failure)
{
    return archive_write_header(archive, name, bytes.size, failure) &&
           pack_stream_write(archive->stream, bytes, failure) &&
           archive_write_padding(archive, bytes.size, failure);
}

/* A file under /proc does not say how long it is. */
static bool write_unsized(struct archive *archive, const struct entry *entry, FILE *stream,
                          struct failure *failure)
{
    VECTOR(uint8_t) contents = {0};

    while (!feof(stream) && !ferror(stream)) {
        VECTOR_RESERVE(contents, CHUNK_SIZE);
        contents.count += fread(contents.items + contents.count, 1, CHUNK_SIZE, stream);
    }

    bool done = ferror(stream)
                    ? fail(failure, "%s: cannot read: %s", entry->path, strerror(errno))
                    : write_bytes(archive, entry->name,
                                  (struct bytes){contents.items, contents.count}, failure);

    VECTOR_FREE(contents);
    return done;
}

static bool write_sized(struct archive *archive, struct plan *plan, const struct entry *entry,
                        FILE *stream, uint64_t total, struct failure *failure)
{
    uint8_t chunk[CHUNK_SIZE];

    if (!archive_write_header(archive, entry->name, total, failure))
        return false;
    for (uint64_t left = total; left;) {
        size_t size = left < sizeof(chunk) ? (size_t)left : sizeof(chunk);

        if (fread(chunk, 1, size, stream) != size)
            return fail(failure, "%s: cannot read: %s", entry->path,
                        ferror(stream) ? strerror(errno) : "it shrank while it was being packed");
        if (!pack_stream_write(archive->stream, (struct bytes){chunk, size}, failure))
            return false;
        left -= size;
        plan->done += size;
        if (plan->progress.enabled)
            progress_update(&plan->progress, plan->done, plan->total);
    }
    return archive_write_padding(archive, total, failure);
}

/* Other files, such as the map of a running JIT, may well grow. */
static bool was_rebuilt(const struct entry *entry, int descriptor)
{
    const struct stat *before = &entry->status;
    char magic[SELFMAG];
    struct stat now;

    return pread(descriptor, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0 &&
           fstat(descriptor, &now) == 0 &&
           (now.st_ino != before->st_ino ||
            memcmp(&now.st_mtim, &before->st_mtim, sizeof(now.st_mtim)) != 0);
}

static bool write_entry(struct archive *archive, struct plan *plan, const struct entry *entry,
                        struct failure *failure)
{
    if (!entry->path)
        return write_bytes(archive, entry->name, entry->bytes, failure);

    int descriptor = open_regular_file(entry->path);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    struct stat status = {0};

    if (!stream)
        return fail(failure, "%s: cannot read: %s", entry->path, strerror(errno));
    fstat(fileno(stream), &status);

    bool done = status.st_size
                    ? write_sized(archive, plan, entry, stream, (uint64_t)status.st_size, failure)
                    : write_unsized(archive, entry, stream, failure);

    if (done && was_rebuilt(entry, fileno(stream)))
        done = fail(failure, "%s: it changed while it was being packed", entry->path);
    fclose(stream);
    return done;
}

static bool write_archive(struct plan *plan, int descriptor, const char *name,
                          struct failure *failure)
{
    if (plan->entries.count > PACK_MEMBER_LIMIT)
        return fail(failure, "%s: a pack has at most %d members", name, PACK_MEMBER_LIMIT);

    int copy = dup(descriptor);

    if (copy < 0)
        return fail(failure, "%s: cannot write: %s", name, strerror(errno));

    struct archive archive = archive_open(copy, name);
    bool done = true;

    VECTOR_EACH (entry, plan->entries)
        done = done && write_entry(&archive, plan, entry, failure);
    done = done && archive_finish_writing(&archive, failure);
    pack_stream_close(archive.stream);
    return done;
}

static bool write_file(struct plan *plan, const char *path, struct failure *failure)
{
    struct atomic_file file;

    if (!atomic_file_open_with(&file, path, (struct atomic_options){.is_private = true}, failure))
        return false;
    if (write_archive(plan, fileno(file.stream), path, failure))
        return atomic_file_commit(&file, failure);
    atomic_file_discard(&file);
    return false;
}

static void make_plan(struct plan *plan, const struct pttool *pt, struct bytes raw_options)
{
    text_printf(&plan->mark, PACK_MARK_PREFIX "%d\n", PACK_VERSION);
    add_entry(plan, copy_string(PACK_MARK), NULL, bytes_of(&plan->mark));
    add_recording(plan, &pt->input);
    if (pt->input.raw)
        add_entry(plan, copy_string(PACK_OPTIONS), NULL, raw_options);
    for (size_t index = 0; index < machine_dso_count(pt->machine); index++)
        add_parts(plan, machine_dso_at(pt->machine, index));
    add_entry(plan, copy_string(PACK_CONTENTS), NULL, bytes_of(&plan->contents));
}

bool pack_write(const struct pttool *pt, const char *path, struct failure *failure)
{
    struct plan plan = {.progress = progress_begin()};
    packed_options options =
        pt->input.raw ? packed_options_store(pt->input.raw) : (packed_options){0};
    bool to_file = strcmp(path, "-") != 0, done;
    const char *name = to_file ? path : "standard output";

    /* This loads every file, so handle_spares_code() then knows them all. */
    make_plan(&plan, pt, (struct bytes){(const uint8_t *)options.items, options.count});
    if (options.count > PACK_OPTIONS_LIMIT)
        done = fail(failure, "%s: a pack holds at most 1 MiB of options", name);
    else if (to_file)
        done = handle_spares_code(pt, path, failure) && write_file(&plan, path, failure);
    else
        done = write_archive(&plan, STDOUT_FILENO, name, failure);
    VECTOR_FREE(options);
    progress_clear(&plan.progress);
    VECTOR_EACH (entry, plan.entries) {
        free(entry->name);
        free(entry->path);
    }
    VECTOR_FREE(plan.entries);
    table_free(&plan.names);
    text_free(&plan.mark);
    text_free(&plan.contents);
    return done;
}
