#include "decoder/base/table.h"

#include "decoder/base/alloc.h"
#include "decoder/base/arena.h"
#include "decoder/base/bytes.h"

#include <stdbool.h>

/* Mangled names are long, so this goes by words. hash_text() must not change: files hold it. */
static uint64_t sum_with_text(uint64_t key, const char *text)
{
    size_t left = strlen(text);
    uint64_t hash = left;

    for (; left > sizeof(hash); left -= sizeof(hash), text += sizeof(hash))
        hash = hash_pair(hash ^ load_u64(text), 0);
    return key + hash_pair(hash ^ load_le((const uint8_t *)text, left), 0);
}

/* As table_slot(). An entry with a string holds the sum of its key and the string's hash. */
static struct table_entry *text_slot(const struct table *table, uint64_t sum, const char *text)
{
    for (size_t index = hash_pair(sum, 0);; index++) {
        struct table_entry *entry = &table->entries[index & (table->capacity - 1)];

        if (!entry->value || (entry->key == sum && strcmp(entry->text, text) == 0))
            return entry;
    }
}

static inline struct table_entry *slot_for(const struct table *table,
                                           const struct table_entry *entry, bool by_text)
{
    return by_text ? text_slot(table, entry->key, entry->text)
                   : table_slot(table, entry->key, entry->subkey);
}

static void grow(struct table *table, bool by_text)
{
    struct table old = *table;

    table->capacity = old.capacity ? 2 * old.capacity : 16;
    table->entries = allocate_resident(table->capacity, sizeof(*table->entries));
    TABLE_EACH (entry, &old)
        *slot_for(table, entry, by_text) = *entry;
    free(old.entries);
}

static inline void put(struct table *table, struct table_entry entry, bool by_text)
{
    if (2 * table->count >= table->capacity)
        grow(table, by_text);

    struct table_entry *slot = slot_for(table, &entry, by_text);

    table->count += !slot->value;
    *slot = entry;
}

void table_put(struct table *table, uint64_t key, uint64_t subkey, void *value)
{
    put(table, (struct table_entry){.key = key, .subkey = subkey, .value = value}, false);
}

void *table_get_or_add(struct table *table, uint64_t key, uint64_t subkey, struct arena *arena,
                       size_t size)
{
    void *value = table_get(table, key, subkey);

    if (!value) {
        value = arena_allocate(arena, size);
        table_put(table, key, subkey, value);
    }
    return value;
}

void table_put_text(struct table *table, uint64_t key, const char *text, void *value)
{
    put(table, (struct table_entry){.key = sum_with_text(key, text), .text = text, .value = value},
        true);
}

void *table_get_text(const struct table *table, uint64_t key, const char *text)
{
    return table->capacity ? text_slot(table, sum_with_text(key, text), text)->value : NULL;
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

void table_free_with_values(struct table *table)
{
    TABLE_EACH (entry, table)
        free(entry->value);
    table_free(table);
}

uint64_t hash_bytes(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint64_t hash = 0xcbf29ce484222325;

    for (size_t index = 0; index < size; index++)
        hash = (hash ^ bytes[index]) * 0x100000001b3;
    return hash;
}
