/* A phone book whose insertions are quick, but for a few. Documentation/profiling.md finds them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct entry {
    char name[16];
    struct entry *next;
};

struct book {
    struct entry **buckets;
    size_t size, count;
};

static size_t hash(const char *name)
{
    size_t value = 5381;

    while (*name)
        value = value * 33 + (unsigned char)*name++;
    return value;
}

static void *zeroed(size_t count, size_t size)
{
    void *memory = calloc(count, size);

    if (!memory)
        abort();
    return memory;
}

static void link_entry(struct book *book, struct entry *entry)
{
    struct entry **bucket = &book->buckets[hash(entry->name) % book->size];

    entry->next = *bucket;
    *bucket = entry;
}

static void grow(struct book *book)
{
    struct book old = *book;

    book->size = old.size ? 4 * old.size : 16;
    book->buckets = zeroed(book->size, sizeof(*book->buckets));
    for (size_t index = 0; index < old.size; index++)
        while (old.buckets[index]) {
            struct entry *entry = old.buckets[index];

            old.buckets[index] = entry->next;
            link_entry(book, entry);
        }
    free(old.buckets);
}

static void insert(struct book *book, const char *name)
{
    struct entry *entry = zeroed(1, sizeof(*entry));

    if (book->count++ == book->size)
        grow(book);
    memcpy(entry->name, name, sizeof(entry->name));
    link_entry(book, entry);
}

static int contains(const struct book *book, const char *name)
{
    for (struct entry *entry = book->buckets[hash(name) % book->size]; entry; entry = entry->next)
        if (strcmp(entry->name, name) == 0)
            return 1;
    return 0;
}

static void spell(char name[16], unsigned number)
{
    memset(name, 0, 16);
    for (size_t length = 0; length < 6; length++, number /= 26)
        name[length] = (char)('a' + number % 26);
}

int main(void)
{
    static struct book book;
    char name[16];
    int found = 0;

    for (unsigned number = 0; number < 2000; number++) {
        spell(name, number * 7);
        insert(&book, name);
    }
    for (unsigned number = 0; number < 2000; number++) {
        spell(name, number * 3);
        found += contains(&book, name);
    }
    printf("%d found\n", found);
    return 0;
}
