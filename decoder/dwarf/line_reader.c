#include "decoder/dwarf/line_reader.h"

#include "decoder/dwarf/unit_lines.h"

/* A program that starts up runs a little of every unit, and their rows and pages would add up. */
enum {
    KEPT_ROW_LIMIT = 1 << 20,
    SEARCHES_PER_RELEASE = 256,
};

struct read_sequence {
    struct debug_info *info;
    struct unit_lines *lines;
    struct line_sequence sequence;
};

static void drop_sequences(struct line_reader *reader)
{
    TABLE_EACH (entry, &reader->sequences)
        VECTOR_FREE(((struct read_sequence *)entry->value)->sequence.rows);
    table_free_with_values(&reader->sequences);
    reader->row_count = 0;
}

void line_reader_free(struct line_reader *reader)
{
    drop_sequences(reader);
    table_free(&reader->paths);
}

/* NULL if no sequence holds the address. */
static struct read_sequence *read_sequence_at(struct line_reader *reader, struct debug_info *info,
                                              uint64_t address)
{
    pthread_mutex_lock(&info->lock);
    if (reader->searches++ % SEARCHES_PER_RELEASE == 0)
        debug_info_release_pages(info);

    struct unit_lines *lines = lines_at(info, address);
    const struct line_sequence *shared = sequence_at(info, lines, address);

    pthread_mutex_unlock(&info->lock);

    struct read_sequence *own = table_get(&reader->sequences, (uintptr_t)shared, 0);

    if (own || !shared)
        return own;
    if (reader->row_count > KEPT_ROW_LIMIT)
        drop_sequences(reader);
    own = NEW(struct read_sequence);
    *own = (struct read_sequence){
        info, lines, {shared->start, shared->end, .opcodes = shared->opcodes}};
    line_table_expand(&lines->table, &own->sequence);
    reader->row_count += own->sequence.rows.count;
    table_put(&reader->sequences, (uintptr_t)shared, 0, own);
    return own;
}

/* Returns how many rows of the `last` sequence lead up to the address. 0 if no row holds it. */
static size_t move_to(struct line_reader *reader, struct debug_info *info, uint64_t address)
{
    struct read_sequence *last = reader->last;
    uint64_t biased = address + info->bias;

    if (!last || last->info != info || biased < last->sequence.start ||
        biased >= last->sequence.end)
        last = reader->last = read_sequence_at(reader, info, address);
    return reader->passed =
               last ? VECTOR_COUNT_ON_TO(last->sequence.rows, start, biased, reader->passed) : 0;
}

static struct line_row row_of(struct line_reader *reader, const struct table_row *row)
{
    struct debug_info *info = reader->last->info;
    struct unit_lines *lines = reader->last->lines;
    const char *path = table_get(&reader->paths, (uintptr_t)lines, row->file);

    if (!path) {
        pthread_mutex_lock(&info->lock);
        path = file_path(info, lines, row->file, PATH_TRUE);
        pthread_mutex_unlock(&info->lock);
        if (path)
            table_put(&reader->paths, (uintptr_t)lines, row->file, as_writable(path));
    }
    return line_row_of(info, row, path);
}

struct line_row read_line_row(struct line_reader *reader, struct debug_info *info, uint64_t address)
{
    size_t count = move_to(reader, info, address);

    return count ? row_of(reader, &reader->last->sequence.rows.items[count - 1])
                 : (struct line_row){0};
}

size_t read_statements(struct line_reader *reader, struct debug_info *info, uint64_t address,
                       struct line_row *rows, size_t capacity)
{
    size_t count = 0;

    for (size_t left = move_to(reader, info, address); left && count < capacity; left--) {
        const struct table_row *row = &reader->last->sequence.rows.items[left - 1];

        if (row->start != address + info->bias)
            break;
        if (row->is_statement)
            rows[count++] = row_of(reader, row);
    }
    return count;
}
