/* Follows the MMAP records of a process: files, anonymous and JIT memory, and the vdso. */
#pragma once

struct machine;
struct mmap_record;

void process_apply_mmap(struct machine *machine, const struct mmap_record *record);
