/*
 * The recorded machine: its threads and their maps, as the side band changes them. A trace holds
 * only addresses, and this says which code was at them. One thread, "the machine's thread", calls
 * the functions here and in the headers below. Any thread may use the views that they return.
 */
#pragma once

#include "decoder/dso/options.h"
#include "decoder/process/guests.h"
#include "decoder/process/raw_images.h"
#include "decoder/process/threads.h"

struct recording;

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

/* The lowest kernel address: 1 << 63 on x86-64, else the start of the kernel's map. */
uint64_t machine_kernel_start(struct machine *machine);
/* The address of a global kernel function, or with `any_binding` of a local one too; else 0. */
uint64_t machine_kernel_symbol(struct machine *machine, const char *name, bool any_binding);

/* Every DSO that the host or a guest has mapped, by its index. */
size_t machine_dso_count(const struct machine *machine);
struct dso *machine_dso_at(const struct machine *machine, size_t index);
