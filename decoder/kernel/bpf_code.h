/* The machine code of eBPF programs, which perf record saves in the header of a recording. */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/base/table.h"

/* A zeroed one is empty. It points into the section that it was read from. */
struct bpf_code {
    struct table functions; /* by address and size */
};

/* Reads the BPF_PROG_INFO feature, as far as it is sound. */
void bpf_code_read(struct bpf_code *code, struct bytes section);
/* Empty if the header has no such function. */
struct bytes bpf_code_find(const struct bpf_code *code, uint64_t address, uint32_t size);
void bpf_code_free(struct bpf_code *code);
