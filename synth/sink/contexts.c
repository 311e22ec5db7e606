#include "synth/sink/contexts.h"

#include "decoder/perf_data/record.h"

#include <linux/perf_event.h>

void contexts_free(struct contexts *contexts)
{
    table_free(&contexts->latest);
    spill_arena_free(&contexts->memory);
}

static bool same_maps(const struct maps *one, const struct maps *other)
{
    return one->root == other->root && one->id == other->id;
}

static bool same_context(const struct sample_context *one, const struct sample_context *other)
{
    return one->view.comm == other->view.comm && same_maps(&one->view.user, &other->view.user) &&
           same_maps(&one->view.kernel, &other->view.kernel) && one->pid == other->pid &&
           one->tid == other->tid && one->machine_pid == other->machine_pid &&
           one->vcpu == other->vcpu;
}

/* A thread has a latest context for each CPU, with a stack and without. */
static const struct sample_context *keep(struct contexts *contexts, struct sample_context wanted)
{
    uint32_t thread = wanted.view.thread->index;
    uint64_t subkey = (uint32_t)wanted.cpu | (uint64_t)wanted.without_stack << 32;
    struct sample_context *context = table_get(&contexts->latest, thread, subkey);

    if (!context || !same_context(context, &wanted)) {
        context = spill_arena_copy(&contexts->memory, &wanted, sizeof(wanted));
        table_put(&contexts->latest, thread, subkey, context);
    }
    return context;
}

const struct sample_context *contexts_of_thread(struct contexts *contexts, struct identity identity,
                                                struct thread *thread)
{
    struct sample_context wanted = {thread_view(thread),
                                    identity.pid,
                                    identity.tid,
                                    identity.cpu,
                                    identity.machine_pid,
                                    identity.vcpu,
                                    thread->machine_pid || thread->tid == -1};

    return keep(contexts, wanted);
}

const struct sample_context *contexts_without_stack(struct contexts *contexts,
                                                    const struct sample_context *context)
{
    struct sample_context wanted = *context;

    wanted.without_stack = true;
    return keep(contexts, wanted);
}

struct machine *guest_of_process(struct machine *host, int32_t pid)
{
    struct machine *guest = pid > 0 ? machine_find_guest(host, pid) : NULL;

    return guest ? guest : machine_default_guest(host);
}

static struct thread *guest_thread(struct machine *host, struct identity identity)
{
    int32_t pid = identity.machine_pid ? identity.machine_pid : identity.pid;
    struct thread *thread = machine_guest_code_thread(host, pid);
    struct machine *guest = thread ? NULL : guest_of_process(host, pid);

    /* When no record says who runs the guest, perf shows the sample as the host's. */
    if (!guest && pid == -1 && machine_expects_guests(host))
        guest = host;
    return guest ? machine_thread(guest, identity.pid, identity.tid) : thread;
}

const struct sample_context *contexts_resolve(struct contexts *contexts, struct identity identity,
                                              uint8_t cpumode)
{
    struct thread *thread = is_guest_mode(cpumode)
                                ? guest_thread(contexts->host, identity)
                                : machine_thread(contexts->host, identity.pid, identity.tid);

    return thread ? contexts_of_thread(contexts, identity, thread) : NULL;
}
