/* A machine whose files lie in a folder of their own, to be fed hand-made records. */
#pragma once

#include "decoder/process/location.h"
#include "decoder/process/machine.h"
#include "decoder/process/machines.h"

#define TEXT 0x401000

struct machine_bench {
    char *folder, *kallsyms;
    struct machine *machine;
};

int machine_bench_set_up(void **state);
int machine_bench_tear_down(void **state);
#define MACHINE_TEST(name)                                                                         \
    cmocka_unit_test_setup_teardown(name, machine_bench_set_up, machine_bench_tear_down)

void write_code(const struct machine_bench *bench, const char *path, uint64_t address,
                const char *function);
void map_code(struct machine *machine, int32_t pid, uint64_t start, uint64_t offset,
              const char *path);
struct view view_of(struct machine *machine, int32_t pid, int32_t tid);
void assert_place(struct view view, uint64_t address, const char *expected);
void note_build_id(struct machine *machine, uint8_t cpumode, const char *path, uint8_t id);
