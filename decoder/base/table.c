#include "decoder/base/table.h"

#include "decoder/base/alloc.h"

static void grow(struct table *table)
{
    struct table old = *table;

    table->capacity = old.capacity ? 2 * old.capacity : 16;
    table->entries = allocate_resident(table->capacity, sizeof(*table->entries));
    TABLE_EACH (entry, &old)
        *table_slot(table, entry->key, entry->subkey) = *entry;
    free(old.entries);
}

void table_put(struct table *table, uint64_t key, uint64_t subkey, void *value)
{
    if (2 * table->count >= table->capacity)
        grow(table);

    struct table_entry *entry = table_slot(table, key, subkey);

    table->count += !entry->value;
    *entry = (struct table_entry){key, subkey, value};
}

void table_remove(struct table *table, uint64_t key, uint64_t subkey)
{
    if (!table_get(table, key, subkey))
        return;

    size_t index = (size_t)(table_slot(table, key, subkey) - table->entries);

    table->entries[index].value = NULL;
    table->count--;
    /* A search stops at the new hole, so the entries behind it find their slots again. */
    for (;;) {
        index = (index + 1) & (table->capacity - 1);

        struct table_entry moved = table->entries[index];

        if (!moved.value)
            return;
        table->entries[index].value = NULL;
        *table_slot(table, moved.key, moved.subkey) = moved;
    }
}

struct table_entry *table_next(const struct table *table, struct table_entry *previous)
{
    for (size_t index = previous ? (size_t)(previous - table->entries) + 1 : 0;
         index < table->capacity; index++)
        if (table->entries[index].value)
            return &table->entries[index];
    return NULL;
}

void table_free(struct table *table)
{
    free(table->entries);
    *table = (struct table){0};
}

uint64_t hash_bytes(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint64_t hash = 0xcbf29ce484222325;

    for (size_t index = 0; index < size; index++)
        hash = (hash ^ bytes[index]) * 0x100000001b3;
    return hash;
}
