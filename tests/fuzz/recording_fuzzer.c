/* Bytes as a perf.data file or pipe: the reader, and the text of its header and records. */
#include "decoder/input/recording.h"
#include "output/dump/record_dump.h"
#include "output/header/header_text.h"
#include "tests/fuzz/fuzzer.h"

static bool touch_record(void *self, const struct record *record)
{
    struct text *text = self;
    struct arena arena = {0};
    int32_t tid;

    text->size = 0;
    record_dump_text(text, record_copy(record, &arena));
    if (record->type == RECORD_AUXTRACE && record->auxtrace.data.size)
        text_append(text, record->auxtrace.data.data, record->auxtrace.data.size);
    if (record->type == PERF_RECORD_SAMPLE)
        record_next_tid(record, &tid);
    arena_free(&arena);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct failure failure;
    struct recording *recording =
        recording_open_memory((struct bytes){data, size}, "input", &failure);
    const struct record *record;
    struct text text = {0};
    size_t count;

    if (!recording)
        return 0;

    const struct auxtrace_record *buffers = recording_aux_buffers(recording, &count);

    for (size_t i = 0; i < count; i++)
        if (buffers[i].data.size)
            text_append(&text, buffers[i].data.data + buffers[i].data.size - 1, 1);
    recording_scan(recording, touch_record, &text);
    while (recording_next(recording, &record, &failure) == READ_RECORD)
        touch_record(&text, record);
    header_text(&text, recording, (struct header_style){.full = true});
    recording_close(recording);
    text_free(&text);
    return 0;
}
