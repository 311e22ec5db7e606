/* Counts how often each of its arguments occurs. `make demo` records and decodes it. */
#include <stdio.h>
#include <string.h>

enum {
    SLOTS = 64
};

struct entry {
    const char *word;
    int count;
};

static unsigned hash(const char *word)
{
    unsigned sum = 0;

    for (; *word; word++)
        sum = sum * 31 + (unsigned char)*word;
    return sum % SLOTS;
}

static struct entry *find(struct entry *table, const char *word)
{
    unsigned slot = hash(word);

    while (table[slot].word && strcmp(table[slot].word, word) != 0)
        slot = (slot + 1) % SLOTS;
    return &table[slot];
}

static void add_word(struct entry *table, const char *word)
{
    struct entry *entry = find(table, word);

    entry->word = word;
    entry->count++;
}

static void count_words(struct entry *table, char **words)
{
    for (; *words; words++)
        add_word(table, *words);
}

int main(int argc, char **argv)
{
    struct entry table[SLOTS] = {0};

    if (argc > SLOTS) {
        fprintf(stderr, "words: at most %d words\n", SLOTS - 1);
        return 2;
    }
    count_words(table, argv + 1);
    for (int slot = 0; slot < SLOTS; slot++)
        if (table[slot].word)
            printf("%d %s\n", table[slot].count, table[slot].word);
    return 0;
}
