/* Virtual machines: each is a machine of its own, known by the pid of its hypervisor. */

#include "decoder/files/host_file.h"
#include "decoder/files/temporary_set.h"
#include "decoder/input/recording.h"
#include "decoder/process/machines.h"

#include <inttypes.h>

static struct machine *find(const struct world *world, int32_t pid)
{
    return table_get(&world->machines, (uint32_t)pid, 0);
}

static bool describes_default_guest(const struct dso_options *options)
{
    return options->guest_vmlinux || options->guest_kallsyms || options->guest_modules;
}

static void name_after_guest(struct thread *thread, int32_t pid)
{
    char comm[sizeof("[guest/-2147483648]")];

    snprintf(comm, sizeof(comm), "[guest/%" PRId32 "]", pid);
    thread_rename(thread, comm);
}

static void describe_default_guest(struct machine *guest)
{
    const struct dso_options *options = &guest->world->catalog.options;
    struct kernel_description *description = &guest->kernel.description;

    description->name = "[guest.kernel.kallsyms]";
    description->vmlinux = options->guest_vmlinux;
    if (!options->guest_vmlinux) {
        description->kallsyms = options->guest_kallsyms;
    } else if (options->guest_kallsyms) {
        /* With both, vmlinux has the code and names, and kallsyms says where they lay. */
        description->anchor_address = kallsyms_address(options->guest_kallsyms, "_text");
        description->anchor = description->anchor_address ? "_text" : NULL;
    }
    if (options->guest_modules)
        kernel_map_listed_modules(&guest->kernel, options->guest_modules);
}

static void describe_guest(struct machine *guest, int32_t pid)
{
    struct world *world = guest->world;
    struct catalog *catalog = &world->catalog;
    struct kernel_description *description = &guest->kernel.description;
    char *saved = world->recording ? recording_guest_kcore_directory(world->recording, pid) : NULL;

    description->name =
        catalog_keep(catalog, format_string("[guest.kernel.kallsyms.%" PRId32 "]", pid));
    if (catalog->options.guest_mount) {
        const char *root =
            catalog_keep(catalog, format_string("%s/%" PRId32, catalog->options.guest_mount, pid));

        guest->owner.root = root;
        description->kallsyms = catalog_keep(catalog, path_under(root, "proc/kallsyms"));
        kernel_map_listed_modules(&guest->kernel,
                                  catalog_keep(catalog, path_under(root, "proc/modules")));
    }
    if (saved)
        description->kallsyms = catalog_keep(catalog, path_under(saved, "kallsyms"));
    free(saved);
}

static void map_packed_modules(struct machine *guest, const struct temporary_set *pack, int32_t pid)
{
    char *name = format_string(GUEST_PART_PREFIX "%" PRId32 ".modules", pid);
    const char *path = temporary_set_path(pack, name);

    if (path)
        kernel_map_listed_modules(&guest->kernel, path);
    free(name);
}

static struct machine *find_or_add(struct world *world, int32_t pid)
{
    struct machine *guest = find(world, pid);
    const struct temporary_set *pack = world->catalog.options.pack;

    if (guest)
        return guest;
    guest = machine_add(world, pid);
    if (pid == DEFAULT_GUEST_PID)
        describe_default_guest(guest);
    else
        describe_guest(guest, pid);
    if (pack && !guest->kernel.description.modules)
        map_packed_modules(guest, pack, pid);
    name_after_guest(machine_thread(guest, -1, pid), pid);
    if (pid != DEFAULT_GUEST_PID)
        machine_idle_thread(guest);
    return guest;
}

/* Adds a guest if the name is the prefix, a pid and any ending. */
static void add_named(struct world *world, char *name, const char *prefix)
{
    char *end = name;
    long pid = starts_with(name, prefix) ? strtol(name + strlen(prefix), &end, 10) : -1;

    if (pid >= 0 && pid <= INT32_MAX && end != name && (!*end || *end == '.'))
        find_or_add(world, (int32_t)pid);
}

static void add_mounted(struct world *world, const char *folder)
{
    struct dirent **entries = NULL;
    int count = folder ? list_folder(folder, &entries) : 0;

    for (int index = 0; index < count; index++) {
        add_named(world, entries[index]->d_name, "");
        free(entries[index]);
    }
    free(entries);
}

void guests_add_described(struct world *world)
{
    const struct dso_options *options = &world->catalog.options;

    if (describes_default_guest(options))
        find_or_add(world, DEFAULT_GUEST_PID);
    add_mounted(world, options->guest_mount);
    for (size_t index = 0; options->pack && index < options->pack->members.count; index++)
        add_named(world, options->pack->members.items[index]->name, GUEST_PART_PREFIX);
}

struct machine *machine_find_guest(struct machine *host, int32_t machine_pid)
{
    return machine_pid ? find(host->world, machine_pid) : host;
}

struct machine *machine_guest(struct machine *host, int32_t machine_pid)
{
    return machine_pid ? find_or_add(host->world, machine_pid) : host;
}

struct machine *machine_default_guest(struct machine *host)
{
    return find(host->world, DEFAULT_GUEST_PID);
}

bool machine_expects_guests(const struct machine *host)
{
    const struct dso_options *options = &host->world->catalog.options;

    return options->guest_code || options->guest_mount;
}

struct machine *guest_of_record(struct machine *host, const struct record *record)
{
    bool is_mmap = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;
    int32_t pid = is_mmap ? record->mmap.pid : record->sample.pid;

    if (record->sample.machine_pid > 0)
        return find_or_add(host->world, record->sample.machine_pid);
    if (pid < 0)
        return machine_default_guest(host);
    if (host->world->catalog.options.guest_code)
        return find_or_add(host->world, pid);
    return find(host->world, pid) ? find(host->world, pid) : machine_default_guest(host);
}

/* A test program for KVM can run its own code as the guest, at the same addresses. */
struct thread *machine_guest_code_thread(struct machine *host, int32_t pid)
{
    struct world *world = host->world;

    if (!world->catalog.options.guest_code || pid < 0)
        return NULL;

    struct thread *thread = machine_thread(find_or_add(world, pid), -1, pid);
    struct maps *space = thread_state(thread)->space;

    if (space->root)
        return thread;

    struct thread *hypervisor = machine_find_thread(host, -1, pid);

    if (!hypervisor)
        return NULL;
    name_after_guest(thread, pid);
    *space = maps_fork(&world->pool, thread_state(hypervisor)->space);
    return thread;
}
