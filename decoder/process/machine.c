#include "decoder/process/machine.h"

#include "decoder/files/host_file.h"
#include "decoder/input/recording.h"
#include "decoder/process/location.h"
#include "decoder/process/machines.h"

struct machine *machine_add(struct world *world, int32_t pid)
{
    struct machine *machine = NEW(struct machine);

    machine->world = world;
    machine->owner.catalog = &world->catalog;
    machine->owner.pid = pid;
    machine->owner.root = "";
    machine->kernel = (struct kernel){
        .owner = &machine->owner, .pool = &world->pool, .space = maps_new(&world->pool)};
    machine->kernel_start = UPPER_HALF;
    table_put(&world->machines, (uint32_t)pid, 0, machine);
    return machine;
}

static void note_build_id(struct machine *host, const struct build_id_record *record)
{
    bool in_guest = record->cpumode == PERF_RECORD_MISC_GUEST_KERNEL ||
                    record->cpumode == PERF_RECORD_MISC_GUEST_USER;
    struct machine *machine = !in_guest     ? host
                              : record->pid ? machine_guest(host, record->pid)
                                            : machine_default_guest(host);

    if (!machine)
        return;
    catalog_note_build_id(&machine->owner, record->path, &record->id);
    if (record->cpumode == PERF_RECORD_MISC_KERNEL ||
        record->cpumode == PERF_RECORD_MISC_GUEST_KERNEL)
        kernel_note_build_id(&machine->kernel, record);
}

static void describe_host_kernel(struct machine *host)
{
    struct world *world = host->world;
    const struct dso_options *options = &world->catalog.options;
    const char *saved = world->recording ? recording_kcore_directory(world->recording) : NULL;
    struct kernel_description *description = &host->kernel.description;

    description->name = "[kernel.kallsyms]";
    description->vmlinux = options->vmlinux;
    description->kallsyms = options->kallsyms;
    if (saved && !options->kallsyms)
        description->kallsyms = catalog_keep(&world->catalog, path_under(saved, "kallsyms"));
}

struct machine *machine_new(const struct dso_options *options, const struct recording *recording)
{
    static const struct features none;
    const struct features *features = recording ? recording_features(recording) : &none;
    struct world *world = NEW(struct world);

    world->recording = recording;
    /*
     * Trace may be decoded after the exit of its thread. In a pipe, perf does not allow for that.
     */
    world->keeps_exited_threads =
        features->sections[FEATURE_AUXTRACE].data && !recording_is_pipe(recording);
    catalog_init(&world->catalog, options);
    catalog_note_release(&world->catalog, features->os_release);

    struct machine *host = machine_add(world, HOST_PID);

    describe_host_kernel(host);
    bpf_code_read(&host->kernel.bpf, features->sections[FEATURE_BPF_PROGRAMS]);
    machine_idle_thread(host);
    guests_add_described(world);
    VECTOR_EACH (record, features->build_ids)
        note_build_id(host, record);
    return host;
}

void machine_free(struct machine *machine)
{
    if (!machine)
        return;

    struct world *world = machine->world;

    catalog_free(&world->catalog);
    TABLE_EACH (entry, &world->machines) {
        struct machine *member = entry->value;

        kernel_free(&member->kernel);
        table_free(&member->threads);
        free(member);
    }
    table_free(&world->machines);
    VECTOR_FREE(world->threads);
    spill_arena_free(&world->pool.store);
    spill_arena_free(&world->store);
    free(world);
}

/* Loading a kernel takes longer than a small decode, so look for one only if it can be needed. */
static bool samples_kernel(const struct recording *recording)
{
    VECTOR_EACH (event, recording_events(recording)->events) {
        const struct perf_event_attr *attr = &(*event)->attr;

        if (!attr->exclude_kernel && !(*event)->synthesized &&
            !(attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY))
            return true;
    }
    return false;
}

/*
 * A pipe tells of its events and features after the machine is made, but before the kernel's map.
 */
static void catch_up_with_header(struct machine *host)
{
    const struct recording *recording = host->world->recording;

    if (!recording)
        return;
    host->kernel.description.search = samples_kernel(recording);
    host->kernel.description.release = recording_features(recording)->os_release;
}

static void map_kernel(struct machine *machine, const struct mmap_record *record)
{
    const struct recording *recording = machine->world->recording;
    const char *arch = recording ? recording_features(recording)->arch : NULL;

    if (machine->owner.pid == HOST_PID && starts_with(record->path, "[kernel."))
        catch_up_with_header(machine);
    kernel_map(&machine->kernel, record);
    /* On x86-64, some kernel code lies below the kernel's own mapping. */
    if (arch && strcmp(arch, "x86_64") != 0 && machine->kernel.description.start)
        machine->kernel_start = machine->kernel.description.start;
}

void machine_watch_threads(struct machine *machine, struct thread_watcher watcher)
{
    machine->world->watcher = watcher;
}

void machine_note_scheduled(struct machine *machine, int32_t cpu, const struct thread *thread)
{
    const struct thread_watcher *watcher = &machine->world->watcher;

    if (watcher->scheduled)
        watcher->scheduled(watcher->self, cpu, thread);
}

static void apply_fork(struct machine *machine, const struct record *record)
{
    const struct thread_watcher *watcher = &machine->world->watcher;
    const struct task_record *task = &record->task;
    bool is_made_up = record->misc & PERF_RECORD_MISC_FORK_EXEC;

    threads_apply_fork(machine, task, !is_made_up);
    /* An older perf does not mark the records that it makes up, but gives them no time. */
    if (watcher->started && !is_made_up && task->time)
        watcher->started(watcher->self, machine_thread(machine, task->parent_pid, task->parent_tid),
                         machine_thread(machine, task->pid, task->tid));
}

static void apply_to(struct machine *machine, const struct record *record)
{
    bool in_kernel = record->cpumode == PERF_RECORD_MISC_KERNEL ||
                     record->cpumode == PERF_RECORD_MISC_GUEST_KERNEL;

    switch (record->type) {
    case PERF_RECORD_COMM:
        /* As in perf, an exec keeps the old mappings until new ones cover them. */
        thread_rename(machine_thread(machine, record->comm.pid, record->comm.tid),
                      record->comm.name);
        break;
    case PERF_RECORD_FORK:
        apply_fork(machine, record);
        break;
    case PERF_RECORD_EXIT:
        threads_apply_exit(machine, &record->task);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        (in_kernel ? map_kernel : process_map)(machine, &record->mmap);
        break;
    case PERF_RECORD_KSYMBOL:
        kernel_apply_ksymbol(&machine->kernel, &record->ksymbol);
        break;
    case PERF_RECORD_TEXT_POKE:
        if (in_kernel)
            kernel_poke(&machine->kernel, &record->text_poke);
        break;
    default:
        break;
    }
}

void machine_apply(struct machine *machine, const struct record *record)
{
    struct world *world = machine->world;

    if (record->type == RECORD_BUILD_ID) {
        note_build_id(machine, &record->build_id);
    } else if (record->type == RECORD_FEATURE && world->recording) {
        catalog_note_release(&world->catalog, recording_features(world->recording)->os_release);
    } else if (record->cpumode != PERF_RECORD_MISC_GUEST_KERNEL &&
               record->cpumode != PERF_RECORD_MISC_GUEST_USER) {
        apply_to(machine, record);
    } else if (record->type != PERF_RECORD_SAMPLE && record->type < RECORD_USER_FIRST) {
        struct machine *guest = guest_of_record(machine, record);

        if (guest)
            apply_to(guest, record);
    }
}

struct maps machine_kernel_maps(struct machine *machine)
{
    kernel_settle(&machine->kernel);
    maps_pool_freeze(&machine->world->pool);
    return machine->kernel.space;
}

uint64_t machine_kernel_start(struct machine *machine)
{
    return machine->kernel_start;
}

uint64_t machine_kernel_symbol(struct machine *machine, const char *name, bool any_binding)
{
    const struct kernel_image *image = kernel_settle(&machine->kernel);
    size_t count;
    const struct symbol *symbols = dso_symbols(image->file, &count);

    for (size_t index = 0; index < count; index++) {
        const struct symbol *symbol = &symbols[index];

        if ((!any_binding && symbol->binding != STB_GLOBAL) || strcmp(symbol->raw_name, name) != 0)
            continue;
        for (const struct map *map = maps_next(&image->space, 0); map;
             map = maps_next(&image->space, map->end)) {
            uint64_t address = map_address(map, symbol->start);

            if (map->dso == image->file && address >= map->start && address < map->end)
                return address;
        }
    }
    return 0;
}

size_t machine_dso_count(const struct machine *machine)
{
    return machine->world->catalog.files.count;
}

struct dso *machine_dso_at(const struct machine *machine, size_t index)
{
    return machine->world->catalog.files.items[index];
}
