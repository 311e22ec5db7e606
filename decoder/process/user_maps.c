#include "decoder/process/user_maps.h"

#include "decoder/files/host_file.h"
#include "decoder/process/machines.h"
#include "decoder/process/threads.h"

#include <inttypes.h>
#include <sys/mman.h>

#define JIT_MAP_PREFIX "/tmp/perf-"
/* The program is among the first maps of its process. */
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

static struct dso *jit_dso(struct dsos *dsos, int32_t pid)
{
    char path[sizeof(JIT_MAP_PREFIX "-2147483648.map")];

    snprintf(path, sizeof(path), JIT_MAP_PREFIX "%" PRId32 ".map", pid);

    struct dso *dso = dsos_find_or_add(dsos, DSO_JIT, path, &(struct build_id){0});

    if (*dso->short_name != '[')
        dso->short_name =
            arena_take_string(&dsos->strings, format_string("[JIT] tid %" PRId32, pid));
    return dso;
}

/* The header of the first ELF file that the process has mapped, or NULL. */
static const GElf_Ehdr *first_program(const struct maps *maps)
{
    const struct map *map = maps_next(maps, 0);

    for (int left = PROGRAM_SEARCH_LIMIT; map && left--; map = maps_next(maps, map->end)) {
        dso_load_code(map->dso);
        if (map->dso->kind == DSO_PROGRAM && map->dso->program.is_elf)
            return &map->dso->program.header;
    }
    return NULL;
}

/* Every process calls it "[vdso]", but each ABI has its own. */
static struct dso *vdso_dso(struct dsos *dsos, const struct maps *maps,
                            const struct mmap_record *record)
{
    const GElf_Ehdr *program = record->start <= UINT32_MAX ? first_program(maps) : NULL;
    const char *name = "[vdso]";

    if (program && program->e_ident[EI_CLASS] == ELFCLASS32) {
        const char *own = program->e_machine == EM_X86_64 ? "[vdsox32]" : "[vdso32]";

        /* A 32-bit kernel has only the one. */
        if (dsos_recorded_id(dsos, own).size || !dsos_recorded_id(dsos, name).size)
            name = own;
    }
    return dsos_find_or_add(dsos, DSO_VDSO, name, &record->build_id);
}

void process_apply_mmap(struct machine *machine, const struct mmap_record *record)
{
    struct thread *thread = machine_thread(machine, record->pid, record->tid);
    struct maps *maps = thread->maps;
    struct dsos *dsos = &machine->dsos;
    bool executable = record->protection & PROT_EXEC;
    struct map map = {
        .start = record->start,
        .end = range_end(record->start, record->size),
        .file_offset = record->file_offset,
        .absolute = is_anonymous(record),
    };

    if (map.absolute && executable && thread->pid) {
        map.dso = jit_dso(dsos, thread->pid);
    } else if (strcmp(record->path, "[vdso]") == 0) {
        map.dso = vdso_dso(dsos, maps, record);
        map.file_offset = 0;
    } else {
        map.dso = dsos_find_or_add(dsos, map.absolute ? DSO_ANONYMOUS : DSO_PROGRAM, record->path,
                                   &record->build_id);
    }
    map.dso->is_needed |= executable;
    maps_insert(&machine->machines->pool, maps, &map);
}
