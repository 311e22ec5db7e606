#include "decoder/process/machine.h"

#include "decoder/files/host_file.h"
#include "decoder/input/recording.h"
#include "decoder/process/machines.h"
#include "decoder/process/user_maps.h"

static void note_build_id(struct machine *host, const struct build_id_record *record)
{
    struct machine *machine = !is_guest_mode(record->cpumode) ? host
                              : record->pid                   ? machine_guest(host, record->pid)
                                                              : machine_default_guest(host);

    if (!machine)
        return;
    dsos_note_recorded_id(&machine->dsos, record->path, &record->id);
    if (is_kernel_mode(record->cpumode))
        kernel_note_build_id(&machine->kernel, record);
}

static void describe_host_kernel(struct machine *host)
{
    struct machines *machines = host->machines;
    const struct dso_options *options = &machines->setup.options;
    const char *saved = machines->recording ? recording_kcore_directory(machines->recording) : NULL;
    struct kernel_description *description = &host->kernel.description;

    description->name = "[kernel.kallsyms]";
    description->vmlinux = options->vmlinux;
    description->kallsyms = options->kallsyms;
    if (saved && !options->kallsyms)
        description->kallsyms =
            arena_take_string(&host->dsos.strings, path_under(saved, "kallsyms"));
}

struct machine *machine_new(const struct dso_options *options, const struct recording *recording)
{
    static const struct features none;
    const struct features *features = recording ? recording_features(recording) : &none;
    struct machines *machines = NEW(struct machines);

    machines->recording = recording;
    /* Trace may be decoded after its thread has exited. In a pipe, perf does not allow for that. */
    machines->keeps_exited_threads =
        features->sections[FEATURE_AUXTRACE].data && !recording_is_pipe(recording);
    search_setup_init(&machines->setup, options);
    search_setup_note_release(&machines->setup, features->os_release);

    struct machine *host = machines_add(machines, HOST_PID);

    describe_host_kernel(host);
    bpf_code_read(&host->kernel.bpf, features->sections[FEATURE_BPF_PROGRAMS]);
    machine_idle_thread(host);
    guests_add_described(host);
    VECTOR_EACH (record, features->build_ids)
        note_build_id(host, record);
    return host;
}

void machine_free(struct machine *machine)
{
    if (machine)
        machines_free(machine->machines);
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

/* In a pipe, events and features come after the machine is made, but before the kernel's map. */
static void catch_up_with_header(struct machine *host)
{
    const struct recording *recording = host->machines->recording;

    if (!recording)
        return;
    host->kernel.description.search = samples_kernel(recording);
    host->kernel.description.release = recording_features(recording)->os_release;
}

static void map_kernel(struct machine *machine, const struct mmap_record *record)
{
    const struct recording *recording = machine->machines->recording;
    const char *arch = recording ? recording_features(recording)->arch : NULL;

    if (machine->dsos.machine_pid == HOST_PID && starts_with(record->path, "[kernel."))
        catch_up_with_header(machine);
    kernel_apply_mmap(&machine->kernel, record);
    /* On x86-64, some kernel code lies below the kernel's own map. */
    if (arch && strcmp(arch, "x86_64") != 0 && machine->kernel.description.start)
        machine->kernel_start = machine->kernel.description.start;
}

static void apply_to(struct machine *machine, const struct record *record)
{
    bool in_kernel = is_kernel_mode(record->cpumode);

    switch (record->type) {
    case PERF_RECORD_COMM:
        /* As in perf, an exec keeps the old maps until new ones cover them. */
        thread_set_comm(machine_thread(machine, record->comm.pid, record->comm.tid),
                        record->comm.name);
        break;
    case PERF_RECORD_FORK:
        threads_apply_fork(machine, record);
        break;
    case PERF_RECORD_EXIT:
        threads_apply_exit(machine, record);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        (in_kernel ? map_kernel : process_apply_mmap)(machine, &record->mmap);
        break;
    case PERF_RECORD_KSYMBOL:
        kernel_apply_ksymbol(&machine->kernel, &record->ksymbol);
        break;
    case PERF_RECORD_TEXT_POKE:
        if (in_kernel)
            kernel_apply_text_poke(&machine->kernel, &record->text_poke);
        break;
    default:
        break;
    }
}

void machine_apply(struct machine *machine, const struct record *record)
{
    struct machines *machines = machine->machines;

    if (record->type == RECORD_BUILD_ID) {
        note_build_id(machine, &record->build_id);
    } else if (record->type == RECORD_FEATURE && machines->recording) {
        search_setup_note_release(&machines->setup,
                                  recording_features(machines->recording)->os_release);
    } else if (!is_guest_mode(record->cpumode)) {
        apply_to(machine, record);
    } else if (record->type != PERF_RECORD_SAMPLE && record->type < RECORD_USER_FIRST) {
        struct machine *guest = guest_of_record(machine, record);

        if (guest)
            apply_to(guest, record);
    }
}

uint64_t machine_kernel_start(struct machine *machine)
{
    return machine->kernel_start;
}

uint64_t machine_kernel_symbol(struct machine *machine, const char *name, bool any_binding)
{
    return kernel_symbol_address(&machine->kernel, name, any_binding);
}

size_t machine_dso_count(const struct machine *machine)
{
    return machine->machines->dsos.count;
}

struct dso *machine_dso_at(const struct machine *machine, size_t index)
{
    return machine->machines->dsos.items[index];
}
