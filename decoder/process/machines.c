#include "decoder/process/machines.h"

struct machine *machines_add(struct machines *machines, int32_t pid)
{
    struct machine *machine = NEW(struct machine);

    machine->machines = machines;
    machine->dsos = (struct dsos){
        .setup = &machines->setup, .all = &machines->dsos, .machine_pid = pid, .root = ""};
    machine->kernel = (struct kernel){
        .dsos = &machine->dsos, .pool = &machines->pool, .maps = maps_new(&machines->pool)};
    machine->kernel_start = UPPER_HALF;
    table_put(&machines->by_pid, (uint32_t)pid, 0, machine);
    return machine;
}

struct machine *machines_find(const struct machines *machines, int32_t pid)
{
    return table_get(&machines->by_pid, (uint32_t)pid, 0);
}

void machines_free(struct machines *machines)
{
    VECTOR_EACH (dso, machines->dsos)
        dso_free(*dso);
    VECTOR_FREE(machines->dsos);
    TABLE_EACH (entry, &machines->by_pid) {
        struct machine *machine = entry->value;

        kernel_free(&machine->kernel);
        dsos_free(&machine->dsos);
        table_free(&machine->threads);
    }
    table_free_with_values(&machines->by_pid);
    search_setup_free(&machines->setup);
    VECTOR_FREE(machines->threads);
    spill_arena_free(&machines->pool.store);
    spill_arena_free(&machines->store);
    free(machines);
}
