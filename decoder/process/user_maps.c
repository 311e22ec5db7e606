/* What a process maps: files, anonymous and JIT memory, the vdso, and the images of a raw trace. */

#include "decoder/dso/search.h"
#include "decoder/files/host_file.h"
#include "decoder/process/machines.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#define JIT_MAP_PREFIX "/tmp/perf-"
/* The program is among the first mappings of its process. */
#define PROGRAM_SEARCH_LIMIT 64

static bool is_anonymous(const struct mmap_record *record)
{
    static const char *const prefixes[] = {"/dev/zero", "/anon_hugepage", "[stack", "/SYSV"};

    for (size_t index = 0; index < COUNT_OF(prefixes); index++)
        if (starts_with(record->path, prefixes[index]))
            return true;
    return strcmp(record->path, "//anon") == 0 || strcmp(record->path, "[heap]") == 0 ||
           record->flags & MAP_HUGETLB;
}

static struct dso *jit_file(struct file_owner *owner, int32_t pid)
{
    char path[sizeof(JIT_MAP_PREFIX "-2147483648.map")];

    snprintf(path, sizeof(path), JIT_MAP_PREFIX "%" PRId32 ".map", pid);

    struct dso *file = catalog_file(owner, DSO_JIT, path, &(struct build_id){0});

    if (*file->short_name != '[')
        file->short_name = catalog_keep(owner->catalog, format_string("[JIT] tid %" PRId32, pid));
    return file;
}

/* The header of the first ELF file that the process has mapped, or NULL. */
static const GElf_Ehdr *first_program(const struct maps *space)
{
    const struct map *map = maps_next(space, 0);

    for (int left = PROGRAM_SEARCH_LIMIT; map && left--; map = maps_next(space, map->end)) {
        file_load_code(map->dso);
        if (map->dso->kind == DSO_PROGRAM && map->dso->program.is_elf)
            return &map->dso->program.header;
    }
    return NULL;
}

/* Every process calls it "[vdso]", but each ABI has its own. */
static struct dso *vdso_file(struct file_owner *owner, const struct maps *space,
                             const struct mmap_record *record)
{
    const GElf_Ehdr *program = record->start <= UINT32_MAX ? first_program(space) : NULL;
    const char *name = "[vdso]";

    if (program && program->e_ident[EI_CLASS] == ELFCLASS32) {
        const char *own = program->e_machine == EM_X86_64 ? "[vdsox32]" : "[vdso32]";

        /* A 32-bit kernel has only the one. */
        if (catalog_build_id(owner, own).size || !catalog_build_id(owner, name).size)
            name = own;
    }
    return catalog_file(owner, DSO_VDSO, name, &record->build_id);
}

void process_map(struct machine *machine, const struct mmap_record *record)
{
    struct thread *thread = machine_thread(machine, record->pid, record->tid);
    struct maps *space = thread_state(thread)->space;
    struct file_owner *owner = &machine->owner;
    bool executable = record->protection & PROT_EXEC;
    struct map map = {
        .start = record->start,
        .end = range_end(record->start, record->size),
        .file_offset = record->file_offset,
        .absolute = is_anonymous(record),
    };

    if (map.absolute && executable && thread->pid) {
        map.dso = jit_file(owner, thread->pid);
    } else if (strcmp(record->path, "[vdso]") == 0) {
        map.dso = vdso_file(owner, space, record);
        map.file_offset = 0;
    } else {
        map.dso = catalog_file(owner, map.absolute ? DSO_ANONYMOUS : DSO_PROGRAM, record->path,
                               &record->build_id);
    }
    map.dso->is_needed |= executable;
    maps_insert(&machine->world->pool, space, &map);
}

static struct dso *open_image(struct machine *machine, const char *path, struct failure *failure)
{
    struct dso *file = catalog_add(&machine->owner, DSO_PROGRAM, path);
    const struct dso_options *options = &file->owner->catalog->options;

    file->is_needed = file->given = true;
    if (search_try_program(file, options->pack ? dso_path_in_pack(file, DSO_FILE_CODE)
                                               : copy_string(path)))
        return file;
    if (options->pack)
        fail(failure, "%s: the pack lacks %s", options->pack_name, path);
    else if (access(path, R_OK) != 0)
        fail(failure, "%s: cannot read: %s", path, strerror(errno));
    else
        fail(failure, "%s: not a file of code", path);
    return NULL;
}

/*
 * Two files at one address are a slip, such as a missing base, which would decode the wrong code.
 * But bare code may patch another file, and a pack stays readable whatever it was made with.
 */
static bool check_room(const struct machine *machine, const struct map *added, bool is_elf,
                       struct failure *failure)
{
    const struct maps *space = &machine->world->preloaded;
    const char *path = added->dso->path;

    if (added->dso->owner->catalog->options.pack || added->start == added->end)
        return true;
    for (const struct map *old = maps_next(space, added->start); old && old->start < added->end;
         old = maps_next(space, old->end)) {
        bool is_lost = is_elf || (!old->dso->program.segments.count && old->start >= added->start &&
                                  old->end <= added->end);

        if (is_lost && strcmp(old->dso->path, path) != 0)
            return fail(failure, "%s would hide %s; give each its own address, as FILE:BASE", path,
                        old->dso->path);
    }
    return true;
}

/* Raw traces do not tell the kernel from a process, so both get the mapping. */
static void map_everywhere(struct machine *machine, const struct map *map)
{
    struct world *world = machine->world;

    maps_insert(&world->pool, &world->preloaded, map);
    VECTOR_EACH (thread, world->threads)
        maps_insert(&world->pool, (*thread)->space, map);
    kernel_settle(&machine->kernel);
    maps_insert(&world->pool, &machine->kernel.space, map);
}

bool machine_map_elf(struct machine *machine, const char *path, uint64_t base,
                     struct failure *failure)
{
    struct dso *file = open_image(machine, path, failure);
    uint64_t lowest = UINT64_MAX;

    if (!file)
        return false;
    if (!file->program.segments.count)
        return fail(failure, "%s: not an ELF file with loadable segments", path);
    VECTOR_EACH (segment, file->program.segments)
        if (segment->p_vaddr < lowest)
            lowest = segment->p_vaddr;
    VECTOR_EACH (segment, file->program.segments) {
        uint64_t start = segment->p_vaddr + (base ? base - lowest : 0);
        struct map map = {.start = start,
                          .end = range_end(start, segment->p_filesz),
                          .file_offset = segment->p_offset,
                          .dso = file};

        if (!check_room(machine, &map, true, failure))
            return false;
        map_everywhere(machine, &map);
    }
    return true;
}

bool machine_map_raw(struct machine *machine, const char *path, uint64_t base,
                     struct failure *failure)
{
    struct dso *file = open_image(machine, path, failure);

    if (!file)
        return false;

    struct map map = {.start = base, .end = range_end(base, file->program.bytes.size), .dso = file};

    if (!check_room(machine, &map, false, failure))
        return false;
    map_everywhere(machine, &map);
    return true;
}
