#include "cmd/record/emulation.h"

#include "cmd/record/collector.h"
#include "cmd/record/qemu.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POLL_NANOSECONDS = 4000000,
    SIGNAL_STATUS_BASE = 128,
};

struct run {
    const struct emulation *emulation;
    struct program program;
    struct perf_file file;
    struct channel *channel;
    int channel_file;
    sigset_t inherited_mask;
    pid_t pid;
    int wait_status;
    struct collection collection;
};

static bool open_channel(struct run *run, struct failure *failure)
{
    run->channel = MAP_FAILED;
    run->channel_file = memfd_create("pttool-record", 0);
    if (run->channel_file >= 0 && ftruncate(run->channel_file, sizeof(struct channel)) == 0)
        run->channel = mmap(NULL, sizeof(struct channel), PROT_READ | PROT_WRITE, MAP_SHARED,
                            run->channel_file, 0);
    if (run->channel == MAP_FAILED)
        return fail(failure,
                    "cannot reserve 1 GiB of address space to share with QEMU: %s; "
                    "see ulimit -v and -f",
                    strerror(errno));
    run->channel->version = CHANNEL_VERSION;
    if (!realpath(run->program.path, run->channel->program))
        run->channel->program[0] = '\0';
    run->channel->latest_cycles = START_CYCLES;
    sem_init(&run->channel->doorbell, true, 0);
    life_begin(&run->channel->recorder_life);
    return true;
}

static void close_channel(struct run *run)
{
    pthread_mutex_unlock(&run->channel->recorder_life);
    munmap(run->channel, sizeof(struct channel));
    close(run->channel_file);
}

/* The signals that users send are for the command: recording ends when it does. */
static sigset_t forwarded_signals(void)
{
    static const int numbers[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM};
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t index = 0; index < COUNT_OF(numbers); index++)
        sigaddset(&signals, numbers[index]);
    return signals;
}

/* For good, so that no signal costs the recording. */
static void hold_signals(sigset_t *inherited_mask)
{
    sigset_t signals = forwarded_signals();

    sigaddset(&signals, SIGPIPE);
    sigprocmask(SIG_BLOCK, &signals, inherited_mask);
    /* If this were left ignored, the command's status would be lost. */
    signal(SIGCHLD, SIG_DFL);
}

/* Or a warning could land in the recording. For the command, those that were closed still are. */
static void fill_standard_descriptors(void)
{
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

static void forward_signals(const struct run *run)
{
    sigset_t signals = forwarded_signals();
    siginfo_t sent;

    /* What comes from the terminal, the command has been sent too. */
    while (sigtimedwait(&signals, &sent, &(struct timespec){0}) > 0)
        if (sent.si_code != SI_KERNEL || sent.si_signo == SIGALRM)
            kill(run->pid, sent.si_signo);
}

static void wait_for_doorbell(struct channel *channel)
{
    struct timespec deadline;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_nsec += POLL_NANOSECONDS;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    sem_clockwait(&channel->doorbell, CLOCK_MONOTONIC, &deadline);
}

static void collect(struct run *run)
{
    struct encoder_options options = {run->program.mode, run->emulation->cycle_accurate};
    struct collector *collector = collector_new(run->channel, &run->file, options);

    perf_file_add_program(&run->file, run->pid, run->emulation->command[0]);
    while (waitpid(run->pid, &run->wait_status, WNOHANG) == 0) {
        forward_signals(run);
        collector_poll(collector);
        wait_for_doorbell(run->channel);
    }
    run->collection = collector_finish(collector);
}

static bool run_program(struct run *run, struct failure *failure)
{
    if (!qemu_start(&run->program, run->channel_file, &run->inherited_mask, &run->pid, failure))
        return false;
    collect(run);
    if (run->collection.threads > 0)
        return true;
    if (WIFSIGNALED(run->wait_status))
        return fail(failure, "%s: ended before its first instruction: %s", run->program.path,
                    strsignal(WTERMSIG(run->wait_status)));
    if (!run->channel->plugin_loaded)
        return fail(failure, "%s did not load the recorder's plugin; " QEMU_REMEDY,
                    qemu_name(run->program.mode));
    return fail(failure, "%s: %s could not start it", run->program.path,
                qemu_name(run->program.mode));
}

static enum omission omission_of(const struct run *run)
{
    const struct collection *collection = &run->collection;

    if (collection->lacks_own_code || collection->threads_cut_off ||
        run->channel->threads_turned_away)
        return OMITTED_OWN_CODE;
    return collection->execs || collection->untraced_instructions ? OMITTED_OTHER_CODE
                                                                  : OMITTED_NOTHING;
}

static void report_omissions(const struct run *run)
{
    const struct collection *collection = &run->collection;

    if (collection->execs > EXECS_NAMED)
        warn_user("%" PRIu32 " more processes called exec, and were not followed",
                  collection->execs - EXECS_NAMED);
    if (collection->untraced_instructions)
        warn_user("%" PRIu64 " instructions were left out because no file holds their code "
                  "(generated, patched, deleted or QEMU's own)",
                  collection->untraced_instructions);
    if (collection->threads_cut_off)
        warn_user("forked processes outlived the command, so the traces of %" PRIu32
                  " thread%s end early",
                  collection->threads_cut_off, collection->threads_cut_off == 1 ? "" : "s");
    if (run->channel->threads_turned_away)
        warn_user("%" PRIu32 " threads were not recorded because %d others were running",
                  run->channel->threads_turned_away, CHANNEL_SLOTS);
}

static void print_summary(const struct run *run)
{
    const struct collection *collection = &run->collection;

    fprintf(stderr,
            "pttool: recorded %" PRIu64 " instructions of %" PRIu32 " thread%s in %s "
            "(emulated: time and cycles are modelled)\n",
            collection->instructions, collection->threads, collection->threads == 1 ? "" : "s",
            run->emulation->output);
}

static bool record_program(struct run *run, struct failure *failure)
{
    const struct emulation *emulation = run->emulation;

    if (!perf_file_open(&run->file, emulation, failure))
        return false;
    if (!run_program(run, failure)) {
        perf_file_discard(&run->file);
        return false;
    }
    run->file.features.omission = omission_of(run);
    if (!perf_file_commit(&run->file, failure))
        return false;
    report_omissions(run);
    if (!emulation->quiet)
        print_summary(run);
    return true;
}

bool record_emulated(const struct emulation *emulation, int *status, struct failure *failure)
{
    struct run run = {.emulation = emulation};
    bool recorded = false;

    hold_signals(&run.inherited_mask);
    fill_standard_descriptors();
    if (program_find(&run.program, emulation->command, failure) && open_channel(&run, failure)) {
        recorded = record_program(&run, failure);
        close_channel(&run);
    }
    program_free(&run.program);
    *status = WIFSIGNALED(run.wait_status) ? SIGNAL_STATUS_BASE + WTERMSIG(run.wait_status)
                                           : WEXITSTATUS(run.wait_status);
    return recorded;
}
