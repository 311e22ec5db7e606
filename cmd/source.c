#include "cmd/source.h"

#include "cmd/cli/perf_config.h"
#include "cmd/packed_options.h"
#include "decoder/base/worker_pool.h"
#include "decoder/dso/packing.h"
#include "decoder/input/recording.h"
#include "decoder/pack/reader.h"
#include "decoder/process/machine.h"
#include "output/errors/error_summary.h"
#include "output/errors/gap_text.h"
#include "output/text/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct source_state {
    const struct source_options *options;
    struct dso_options image;
    struct unpacked pack;
    struct packed_options packed;
    struct perf_config config;
    struct progress progress;
    bool emulation_mentioned;
};

static bool check_raw_options(const struct source_options *options, struct failure *failure)
{
    const struct raw_trace_options *raw = &options->raw;

    if (raw->previous_path)
        return fail(failure, "--pt is given twice");
    if (raw->path && options->input)
        return fail(failure, "-i and --pt cannot both be the input");
    if (!raw->tsc_ratio_numerator != !raw->tsc_ratio_denominator)
        return fail(failure, "--cpuid-0x15.eax and --cpuid-0x15.ebx need each other");
    if (!raw->path && (raw->elf_files.count || raw->raw_files.count || *raw->cpuid || raw->filter ||
                       raw->mtc_frequency || raw->nominal_frequency || raw->tsc_ratio_numerator))
        return fail(failure,
                    "--elf, --raw, --cpu-model, --pt-filter and the clock options go with --pt");
    return true;
}

static struct recording *open_raw(struct source *source, const struct raw_trace_options *raw,
                                  struct failure *failure)
{
    source->raw = raw;
    source->name = raw->path;
    source->path = raw->copy ? raw->copy : raw->path;
    return raw_trace_open(raw, failure);
}

static struct recording *open_packed_raw(struct source *source, struct failure *failure)
{
    struct source_state *state = source->state;
    struct raw_trace_options *raw = &state->packed.options.raw;

    if (!packed_options_load(&state->packed, state->pack.options, source->name, failure))
        return NULL;
    raw->path = source->name;
    raw->copy = state->pack.recording;
    return check_raw_options(&state->packed.options, failure) ? open_raw(source, raw, failure)
                                                              : NULL;
}

static struct recording *open_pack(struct source *source, int descriptor, struct failure *failure)
{
    struct unpacked *pack = &source->state->pack;

    if (!pack_open(pack, descriptor, source->name, &source->state->progress, failure))
        return NULL;
    if (pack->options)
        return open_packed_raw(source, failure);
    source->path = pack->recording;
    source->data_files = &pack->directory;
    return pack->recording ? recording_open_named(pack->recording, source->name, true, failure)
                           : recording_open_set(&pack->directory, source->name, failure);
}

static struct recording *open_input(struct source *source, struct failure *failure)
{
    const struct source_options *options = source->state->options;
    const char *path = source_input(options);
    bool is_standard = strcmp(path, "-") == 0;
    int descriptor =
        is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);

    source->path = path;
    source->name = options->input_name ? options->input_name : is_standard ? STANDARD_INPUT : path;
    if (descriptor >= 0 && begins_like_pack(descriptor))
        return open_pack(source, descriptor, failure);
    /* Opening a named pipe again would wait for another writer. */
    if (descriptor >= 0 && source_is_piped(options))
        return recording_open_descriptor(descriptor, source->name, failure);
    if (descriptor >= 0)
        close(descriptor);
    return recording_open_named(path, source->name, options->force, failure);
}

bool source_open_recording(struct source *source, const struct source_options *options,
                           struct failure *failure)
{
    *source = (struct source){.state = NEW(struct source_state)};
    source->state->options = options;
    source->state->progress = progress_begin();
    if (!check_raw_options(options, failure))
        return false;
    source->recording =
        options->raw.path ? open_raw(source, &options->raw, failure) : open_input(source, failure);
    return source->recording;
}

static struct dso_options dso_options(const struct source *source)
{
    const struct source_state *state = source->state;
    const struct source_options *options = state->options;
    /* As in perf, --symfs brings its own cache in place of the configured one. */
    const char *configured_cache = options->symfs ? NULL : state->config.buildid_dir;

    return (struct dso_options){
        .symfs = options->symfs,
        .build_id_directory = options->buildid_dir ? options->buildid_dir : configured_cache,
        .vmlinux = options->vmlinux,
        .kallsyms = options->kallsyms,
        .no_demangle = options->no_demangle,
        .demangle_kernel = options->demangle_kernel,
        .full_source_paths = options->full_source_paths,
        .demangle_type_codes = options->demangle_type_codes,
        .guest_code = options->guest_code,
        .guest_mount = options->guest_mount,
        .guest_vmlinux = options->guest_vmlinux,
        .guest_kallsyms = options->guest_kallsyms,
        .guest_modules = options->guest_modules,
        .pack = state->pack.is_open ? &state->pack.files : NULL,
        .pack_name = source->name,
    };
}

/* Without this check, a mistyped path would only show as missing code. */
static bool check_kernel_files(const struct source_options *options, struct failure *failure)
{
    const char *const needed[] = {options->vmlinux, options->kallsyms};
    /* perf goes on without these. */
    const char *const wanted[] = {options->guest_mount, options->guest_vmlinux,
                                  options->guest_kallsyms, options->guest_modules};

    for (size_t index = 0; index < COUNT_OF(needed); index++)
        if (needed[index] && access(needed[index], R_OK) != 0)
            return fail(failure, "%s: %s", needed[index], strerror(errno));
    for (size_t index = 0; index < COUNT_OF(wanted); index++)
        if (wanted[index] && access(wanted[index], R_OK) != 0)
            warn_user("%s: %s", wanted[index], strerror(errno));
    return true;
}

bool source_open(struct source *source, const struct source_options *options,
                 struct failure *failure)
{
    if (!source_open_recording(source, options, failure) || !check_kernel_files(options, failure))
        return false;

    struct source_state *state = source->state;

    state->config = perf_config_load();
    state->image = dso_options(source);
    source->machine = machine_new(&state->image, source->raw ? NULL : source->recording);
    source->workers = worker_pool_new(options->jobs ? options->jobs : available_cores());
    return !source->raw || raw_trace_map_code(source->raw, source->machine, failure);
}

void source_close(struct source *source)
{
    if (source->workers)
        worker_pool_free(source->workers);
    if (source->machine)
        machine_free(source->machine);
    if (source->recording)
        recording_close(source->recording);
    if (source->state) {
        progress_clear(&source->state->progress);
        packed_options_free(&source->state->packed);
        pack_close(&source->state->pack);
        perf_config_free(&source->state->config);
        free(source->state);
    }
    *source = (struct source){0};
}

static enum chunk_test chunk_test_from_environment(void)
{
    const char *value = getenv("PTTOOL_TEST_CHUNKS");

    if (!value || !*value)
        return CHUNK_TEST_NONE;
    return strcmp(value, "distrust") == 0 ? CHUNK_TEST_DISTRUST : CHUNK_TEST_EVERY_PSB;
}

struct session_options source_session_options(struct source *source,
                                              const struct selection *selection)
{
    struct source_state *state = source->state;

    return (struct session_options){
        .itrace = itrace_defaults(),
        .mispredict_all = state->config.mispredict_all,
        .max_loops = state->config.max_loops,
        .errata = state->options->errata,
        .selection = selection,
        .workers = source->workers,
        .chunk_test = chunk_test_from_environment(),
        .progress = state->progress.enabled ? progress_update : NULL,
        .progress_self = &state->progress,
    };
}

void source_show_progress(struct source *source, uint64_t unread)
{
    uint64_t done, total;

    if (!source->state->progress.enabled)
        return;
    recording_progress(source->recording, &done, &total);
    progress_update(&source->state->progress, done > unread ? done - unread : 0, total);
}

void source_hide_progress(struct source *source)
{
    progress_clear(&source->state->progress);
    source->state->progress.enabled = false;
}

void source_mention_emulation(struct source *source)
{
    if (source->state->emulation_mentioned || !recording_features(source->recording)->emulated)
        return;
    source->state->emulation_mentioned = true;
    progress_clear(&source->state->progress);
    fputs("pttool: this recording is emulated: flow and counts are exact, time and cycles are "
          "modelled\n",
          stderr);
}

bool source_spares_code(const struct source *source, const char *output, struct failure *failure)
{
    for (size_t index = 0; source->machine && index < machine_dso_count(source->machine); index++)
        if (dso_was_read_from(machine_dso_at(source->machine, index), output))
            return fail(failure, "%s: the output would replace a file that the trace needs",
                        output);
    return true;
}

int source_verdict(struct source *source, bool has_errors)
{
    const char *omitted = omission_reason(recording_features(source->recording)->omission);
    bool is_incomplete = has_errors || recording_gaps(source->recording).count;

    progress_clear(&source->state->progress);
    if (omitted)
        warn_user("%s: %s, as 'pttool record' said at the time", source->name, omitted);
    return is_incomplete && source->state->options->strict ? STATUS_INCOMPLETE : STATUS_OK;
}

int source_conclude_unread(struct source *source)
{
    enum read_result result;
    const struct record *record;
    struct failure failure;

    if (!source->state->options->strict)
        return STATUS_OK;
    while ((result = recording_next_in_file(source->recording, &record, &failure)) != READ_END) {
        if (result == READ_FAILED)
            return report_failure(&failure);
        if (result == READ_RECORD && record->type == RECORD_AUXTRACE)
            recording_discard(source->recording, record->auxtrace.data);
    }
    return source_verdict(source, false);
}

int source_conclude(struct source *source, const struct session *session)
{
    struct error_summary report = {.name = source->name,
                                   .is_raw = source->raw != NULL,
                                   .is_pack = source->state->pack.is_open,
                                   .machine = source->machine};
    struct text text = {0};

    report.tallies = session_faults(session, &report.count);
    error_summary_text(&text, &report);

    int status = source_verdict(source, text.size > 0);

    text_flush(&text, stderr);
    text_free(&text);
    return status;
}
