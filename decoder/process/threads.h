/* The threads of a machine: finding them, and following their COMM, FORK and EXIT records. */
#pragma once

#include "decoder/process/view.h"

struct record;

/* A pid of -1 means unknown. A thread that lacked its pid learns it from these calls. */
struct thread *machine_find_thread(struct machine *machine, int32_t pid, int32_t tid);
/* The same, but makes the thread if there is none. */
struct thread *machine_thread(struct machine *machine, int32_t pid, int32_t tid);
/* "swapper", whose pid and tid are 0. */
struct thread *machine_idle_thread(struct machine *machine);
/* Every thread of the host and its guests, by its index. */
size_t machine_thread_count(const struct machine *machine);
struct thread *machine_thread_at(const struct machine *machine, size_t index);

/* These take constant time, except that the first call for a machine may load its kernel. */
struct view thread_view(struct thread *thread);
struct maps machine_kernel_maps(struct machine *machine);

/* For the host and all its guests. The listener must last as long as records are applied. */
void machine_watch_threads(struct machine *machine, struct thread_watcher watcher);
void machine_note_scheduled(struct machine *machine, int32_t cpu, const struct thread *thread);

/* For machine_apply(). */
void thread_set_comm(struct thread *thread, const char *comm);
void threads_apply_fork(struct machine *machine, const struct record *record);
void threads_apply_exit(struct machine *machine, const struct record *record);
