/*
 * The threads and memory maps of the recorded machine and its guests, as the side band changes
 * them. One thread calls these functions; what they return through a view, any thread may use.
 */
#pragma once

#include "decoder/base/failure.h"
#include "decoder/dso/options.h"
#include "decoder/process/view.h"

#include <stddef.h>

struct dso;
struct machine;
struct record;
struct recording;

/* Lives as long as the machine. Only `pid` can change, from -1 to the real one. */
struct thread {
    int32_t pid, tid;
    int32_t machine_pid; /* 0 on the host and in the default guest */
    uint32_t index;      /* dense, in order of creation, over the host and all guests */
    bool forked;         /* began with a FORK record, so it is not the last one that had its tid */
};

/*
 * The options' strings and the recording outlive the machine. Without a recording, as for raw
 * traces, there are no build-ids to check.
 */
struct machine *machine_new(const struct dso_options *options, const struct recording *recording);
void machine_free(struct machine *machine);

/*
 * Follows COMM, MMAP, MMAP2, FORK, EXIT, KSYMBOL, TEXT_POKE and BUILD_ID, and ignores other
 * records. Those of a guest go to that guest.
 */
void machine_apply(struct machine *machine, const struct record *record);

/*
 * Maps a file for every thread, as raw traces need. An ELF file's segments lie at their own
 * addresses, or with the lowest at `base` if that is not zero; a raw file starts at `base`.
 */
bool machine_map_elf(struct machine *machine, const char *path, uint64_t base,
                     struct failure *failure);
bool machine_map_raw(struct machine *machine, const char *path, uint64_t base,
                     struct failure *failure);

/* A pid of -1 means unknown; a known one is noted in a thread that lacked it. */
struct thread *machine_find_thread(struct machine *machine, int32_t pid, int32_t tid);
struct thread *machine_thread(struct machine *machine, int32_t pid, int32_t tid);
/* "swapper", whose pid and tid are 0. */
struct thread *machine_idle_thread(struct machine *machine);
size_t machine_thread_count(const struct machine *machine);
struct thread *machine_thread_at(const struct machine *machine, size_t index);

/* Takes constant time, except that the first view of a machine may load its kernel. */
struct view thread_view(struct thread *thread);

struct maps machine_kernel_maps(struct machine *machine);
/* The lowest kernel address: 1 << 63 on x86-64, else the start of the kernel's mapping. */
uint64_t machine_kernel_start(struct machine *machine);
/* The address of a global kernel function, or with `any_binding` of a local one too; else 0. */
uint64_t machine_kernel_symbol(struct machine *machine, const char *name, bool any_binding);

/*
 * The guest that host process `machine_pid` runs, for all the functions above; the host itself for
 * 0. NULL if neither a record nor an option has told of it. The host frees its guests.
 */
struct machine *machine_find_guest(struct machine *host, int32_t machine_pid);
/* The same, but makes the guest if need be. */
struct machine *machine_guest(struct machine *host, int32_t machine_pid);
/* The guest that --guestvmlinux, --guestkallsyms and --guestmodules describe, or NULL. */
struct machine *machine_default_guest(struct machine *host);
/* Whether --guest-code or --guestmount was given. */
bool machine_expects_guests(const struct machine *host);
/*
 * With --guest-code: the thread that stands for guest code inside hypervisor process `pid`, with
 * the mappings that the process had when this was first called. NULL without the option or process.
 */
struct thread *machine_guest_code_thread(struct machine *host, int32_t pid);

/* Every file that the host or a guest has mapped, by its index. */
size_t machine_dso_count(const struct machine *machine);
struct dso *machine_dso_at(const struct machine *machine, size_t index);
