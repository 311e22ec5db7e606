/*
 * A hash table to pointers that are not NULL. Its keys are either all pairs of 64-bit words, or all
 * a word and a string. A zeroed one is empty.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct arena;

struct table_entry {
    uint64_t key;
    union {
        uint64_t subkey;
        const char *text;
    };
    void *value; /* NULL in a free slot */
};

struct table {
    struct table_entry *entries;
    size_t count, capacity; /* the capacity is zero or a power of two */
};

/* Declares `entry` as a pointer to each entry in turn, in no particular order. */
#define TABLE_EACH(entry, table)                                                                   \
    for (struct table_entry * (entry) = table_next(table, NULL); (entry);                          \
         (entry) = table_next(table, entry))

static inline uint64_t hash_pair(uint64_t key, uint64_t subkey)
{
    uint64_t hash = (key + subkey * 0xc2b2ae3d27d4eb4f) * 0x9e3779b97f4a7c15;

    return hash ^ hash >> 32;
}

/* The slot that holds the key, or the free one where it belongs. The table must have slots. */
static inline struct table_entry *table_slot(const struct table *table, uint64_t key,
                                             uint64_t subkey)
{
    for (size_t index = hash_pair(key, subkey);; index++) {
        struct table_entry *entry = &table->entries[index & (table->capacity - 1)];

        if (!entry->value || (entry->key == key && entry->subkey == subkey))
            return entry;
    }
}

static inline void *table_get(const struct table *table, uint64_t key, uint64_t subkey)
{
    return table->capacity ? table_slot(table, key, subkey)->value : NULL;
}

/* Adds the key, or replaces its value. */
void table_put(struct table *table, uint64_t key, uint64_t subkey, void *value);
/* The key's value. A new key gets `size` zeroed bytes from the arena. */
void *table_get_or_add(struct table *table, uint64_t key, uint64_t subkey, struct arena *arena,
                       size_t size);
void table_remove(struct table *table, uint64_t key, uint64_t subkey);
struct table_entry *table_next(const struct table *table, struct table_entry *previous);
/* Frees the slots, not the values, and leaves the table empty. */
void table_free(struct table *table);
/* The same, for values that are each one allocation of the table's own. */
void table_free_with_values(struct table *table);

/* Strings are compared in full. Equal ones with another `key` are separate entries. */
void *table_get_text(const struct table *table, uint64_t key, const char *text);
/* Adds the entry, or replaces it. The string is not copied, and the entry cannot be removed. */
void table_put_text(struct table *table, uint64_t key, const char *text, void *value);

uint64_t hash_bytes(const void *data, size_t size);

static inline uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}
