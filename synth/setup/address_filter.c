#include "synth/setup/address_filter.h"

#include <ctype.h>
#include <string.h>

static bool take(const char **text, const char *word)
{
    *text += strspn(*text, " ");
    if (strncmp(*text, word, strlen(word)) != 0)
        return false;
    *text += strlen(word);
    return true;
}

static bool take_number(const char **text, uint64_t *number)
{
    char *end;

    *text += strspn(*text, " ");
    if (!isdigit((unsigned char)**text))
        return false;
    *number = strtoull(*text, &end, 0);
    *text = end;
    return true;
}

bool address_filter_parse(struct address_filter *filter, const char *text)
{
    while (*text) {
        struct address_range range = {.stops = take(&text, "stop ") || take(&text, "tracestop ")};

        if (!range.stops && !take(&text, "filter ") && !take(&text, "start "))
            return false;
        if (!take_number(&text, &range.start) ||
            (take(&text, "/") && !take_number(&text, &range.size)))
            return false;
        if (take(&text, "@")) {
            text += strspn(text, " ");

            size_t length = strcspn(text, " ,");

            range.path = format_string("%.*s", (int)length, text);
            text += length;
        }
        VECTOR_PUSH(filter->ranges, range);
        text += strspn(text, " ,");
    }
    return true;
}

void address_filter_free(struct address_filter *filter)
{
    VECTOR_EACH (range, filter->ranges)
        free(range->path);
    VECTOR_FREE(filter->ranges);
}

bool address_filter_excludes(const struct address_filter *filter, uint64_t ip, const char *path,
                             uint64_t offset)
{
    bool restricted = false;
    bool admitted = false;

    VECTOR_EACH (range, filter->ranges) {
        uint64_t address = range->path ? offset : ip;
        bool applies = !range->path || (path && strcmp(path, range->path) == 0);
        bool inside = applies && address >= range->start && address - range->start < range->size;

        if (range->stops && inside)
            return true;
        restricted |= !range->stops;
        admitted |= inside;
    }
    return restricted && !admitted;
}
