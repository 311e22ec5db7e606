#include "cmd/plugin/openings.h"

struct opening *openings_keep(struct openings *openings, uint64_t tag, uint64_t position)
{
    pthread_mutex_lock(&openings->lock);

    struct opening *kept = table_get(&openings->known, tag, position);

    if (!kept) {
        bool is_handler = table_get(&openings->handlers, entry_address(tag), 0);

        kept = ARENA_NEW(&openings->memory, struct opening);
        kept->tag = tag | entry_tag(is_handler ? BLOCK_HANDLER : 0, 0);
        kept->position = position;
        table_put(&openings->known, tag, position, kept);
    }
    pthread_mutex_unlock(&openings->lock);
    return kept;
}

void openings_note_handler(struct openings *openings, uint64_t address)
{
    pthread_mutex_lock(&openings->lock);
    if (!table_get(&openings->handlers, address, 0)) {
        table_put(&openings->handlers, address, 0, openings);
        TABLE_EACH (entry, &openings->known)
            if (entry_address(entry->key) == address)
                ((struct opening *)entry->value)->tag |= entry_tag(BLOCK_HANDLER, 0);
    }
    pthread_mutex_unlock(&openings->lock);
}
