#include "synth/parallel/code_by_cr3.h"

#include "decoder/base/alloc.h"

/* Page-table isolation gives a process two CR3s, which differ in the lowest bit of their page. */
#define PROCESS_SHIFT 13
/* A long recording can have any number of processes, and only the recent ones matter. */
#define PROCESS_LIMIT 4096

void code_by_cr3_free(struct code_by_cr3 *known)
{
    table_free_with_values(&known->table);
}

void code_by_cr3_note(struct code_by_cr3 *known, uint64_t cr3, const struct thread_code *code)
{
    /* A kernel thread has no user maps, and runs on the page tables of whatever ran before it. */
    if (!cr3 || !code->maps[0][0].root)
        return;
    pthread_mutex_lock(&known->lock);
    if (known->table.count == PROCESS_LIMIT)
        table_free_with_values(&known->table);

    struct maps *entry = table_get(&known->table, cr3 >> PROCESS_SHIFT, 0);

    if (!entry) {
        entry = NEW(struct maps);
        table_put(&known->table, cr3 >> PROCESS_SHIFT, 0, entry);
    }
    *entry = code->maps[0][0];
    pthread_mutex_unlock(&known->lock);
}

void code_by_cr3_guess(struct code_by_cr3 *known, uint64_t cr3, struct thread_code *code)
{
    pthread_mutex_lock(&known->lock);

    const struct maps *entry = table_get(&known->table, cr3 >> PROCESS_SHIFT, 0);

    if (entry) {
        code->maps[0][0] = *entry;
        thread_code_complete(code, code->kernel_start, code->filter);
    }
    pthread_mutex_unlock(&known->lock);
}
