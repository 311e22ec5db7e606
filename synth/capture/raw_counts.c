#include "synth/capture/raw_counts.h"

/* The entries of one name that ran. */
struct name_group {
    const struct raw_count *first;
    bool programs_differ, signatures_differ;
};

struct run_count *raw_counts_add(struct raw_counts *raw_counts, struct raw_count entry)
{
    VECTOR_PUSH(raw_counts->entries, arena_copy(&raw_counts->run->storage, &entry, sizeof(entry)));
    return &VECTOR_LAST(raw_counts->entries)->count;
}

static struct name_group *group_of(struct table *table, struct arena *arena,
                                   const struct raw_count *entry)
{
    uint64_t library = hash_text(entry->count.library) + entry->count.kind;
    struct name_group *name_group = table_get_text(table, library, entry->count.name);

    if (!name_group) {
        name_group = ARENA_NEW(arena, struct name_group);
        name_group->first = entry;
        table_put_text(table, library, entry->count.name, name_group);
    }
    return name_group;
}

static void add_to_run(struct traced_run *run, const struct raw_count *entry,
                       const struct name_group *name_group)
{
    const char *parts[] = {name_group->programs_differ ? entry->program : NULL, entry->source,
                           name_group->signatures_differ ? entry->signature : NULL};
    struct run_count count = entry->count;
    char *which = NULL;

    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        char *before = which;

        if (!parts[index])
            continue;
        which = before ? format_string("%s:%s", before, parts[index]) : copy_string(parts[index]);
        free(before);
    }
    count.which = which ? which : "";
    run_add_count(run, &count);
    free(which);
}

void raw_counts_finish(const struct raw_counts *raw_counts)
{
    struct table table = {0};
    struct arena arena = {0};

    VECTOR_EACH (entry, raw_counts->entries) {
        if (count_is_empty(&(*entry)->count))
            continue;

        struct name_group *name_group = group_of(&table, &arena, *entry);

        name_group->programs_differ |= !same_text(name_group->first->program, (*entry)->program);
        name_group->signatures_differ |=
            !same_text(name_group->first->signature, (*entry)->signature);
    }
    VECTOR_EACH (entry, raw_counts->entries)
        if (!count_is_empty(&(*entry)->count))
            add_to_run(raw_counts->run, *entry, group_of(&table, &arena, *entry));
    table_free(&table);
    arena_free(&arena);
}

void raw_counts_free(struct raw_counts *raw_counts)
{
    VECTOR_FREE(raw_counts->entries);
}
