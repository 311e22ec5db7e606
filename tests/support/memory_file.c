#include "tests/support/memory_file.h"

#include "tests/support/workspace.h"

void memory_file_begin(struct memory_file *file, const struct writer_options *options)
{
    *file = (struct memory_file){.stream = tmpfile()};
    if (!file->stream)
        give_up("cannot make a temporary file");
    file->writer =
        writer_new(file->stream, "test", options ? options : &(struct writer_options){0});
}

const struct event *memory_file_event(struct memory_file *file, const char *name, uint64_t id,
                                      uint64_t more)
{
    struct perf_event_attr attr = {.sample_type = TIMED_SAMPLE_TYPE | more, .sample_id_all = 1};

    return writer_add_event(file->writer, name, &attr, &id, 1);
}

void memory_file_sample(struct memory_file *file, uint64_t time, uint64_t ip)
{
    writer_add(file->writer,
               &(struct record){.type = PERF_RECORD_SAMPLE, .sample = {.time = time, .ip = ip}});
}

void memory_file_round(struct memory_file *file)
{
    writer_add(file->writer, &(struct record){.type = RECORD_FINISHED_ROUND});
}

void memory_file_finish(struct memory_file *file)
{
    if (file->writer && !writer_finish(file->writer, &file->failure))
        give_up("%s", file->failure.message);
    file->writer = NULL;
    file->size = (size_t)ftell(file->stream);
    file->data = allocate(file->size, 1);
    rewind(file->stream);
    if (fread(file->data, file->size, 1, file->stream) != 1)
        give_up("cannot read a temporary file");
}

bool memory_file_open(struct memory_file *file)
{
    if (!file->data)
        memory_file_finish(file);
    recording_close(file->recording);
    file->recording =
        recording_open_memory((struct bytes){file->data, file->size}, "test", &file->failure);
    return file->recording != NULL;
}

const struct record *memory_file_next(struct memory_file *file)
{
    const struct record *record;
    enum read_result result = recording_next(file->recording, &record, &file->failure);

    if (result == READ_FAILED)
        give_up("%s", file->failure.message);
    return result == READ_RECORD ? record : NULL;
}

bool memory_file_drain(struct memory_file *file, size_t *sample_count)
{
    const struct record *record;
    enum read_result result;

    *sample_count = 0;
    while ((result = recording_next(file->recording, &record, &file->failure)) == READ_RECORD)
        *sample_count += record->type == PERF_RECORD_SAMPLE;
    return result == READ_END;
}

void memory_file_free(struct memory_file *file)
{
    recording_close(file->recording);
    fclose(file->stream);
    free(file->data);
}
