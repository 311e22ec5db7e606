/*
 * Counts the instructions of a recording of one process with libipt's fastest decoder, by blocks.
 */
#include "decoder/input/recording.h"

#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    SECTION_CACHE_BYTES = 1 << 30
};

struct code {
    struct pt_image_section_cache *sections;
    struct pt_image *image;
};

static bool add_mapping(void *self, const struct record *record)
{
    const struct code *code = self;
    const struct mmap_record *map = &record->mmap;

    if (record->type == PERF_RECORD_MMAP2)
        pt_image_add_cached(
            code->image, code->sections,
            pt_iscache_add_file(code->sections, map->path, map->file_offset, map->size, map->start),
            NULL);
    return true;
}

/* Decodes from one PSB to an error or the end. */
static uint64_t count_run(struct pt_block_decoder *decoder, int status)
{
    uint64_t instructions = 0;

    while (status >= 0) {
        if (status & pts_event_pending) {
            struct pt_event event;

            status = pt_blk_event(decoder, &event, sizeof(event));
        } else {
            struct pt_block block = {0};

            status = pt_blk_next(decoder, &block, sizeof(block));
            instructions += block.ninsn;
        }
    }
    return instructions;
}

static uint64_t count_queue(const struct auxtrace_record *buffers, size_t count, int32_t queue,
                            struct pt_image *image)
{
    VECTOR(uint8_t) trace = {0};
    struct pt_config config;
    uint64_t instructions = 0;

    for (const struct auxtrace_record *buffer = buffers; buffer < buffers + count; buffer++) {
        if (buffer->index != queue)
            continue;
        VECTOR_RESERVE(trace, buffer->data.size);
        memcpy(trace.items + trace.count, buffer->data.data, buffer->data.size);
        trace.count += buffer->data.size;
    }
    pt_config_init(&config);
    config.begin = trace.items;
    config.end = trace.items + trace.count;

    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&config);

    pt_blk_set_image(decoder, image);
    for (int status; (status = pt_blk_sync_forward(decoder)) >= 0;)
        instructions += count_run(decoder, status);
    pt_blk_free_decoder(decoder);
    VECTOR_FREE(trace);
    return instructions;
}

int main(int argc, char **argv)
{
    struct failure failure = {"usage: libipt-count RECORDING"};
    struct recording *recording = argc == 2 ? recording_open(argv[1], true, &failure) : NULL;

    if (!recording) {
        fprintf(stderr, "%s\n", failure.message);
        return 2;
    }

    struct code code = {pt_iscache_alloc(NULL), pt_image_alloc(NULL)};
    size_t count;
    const struct auxtrace_record *buffers = recording_aux_buffers(recording, &count);
    uint64_t instructions = 0;

    pt_iscache_set_limit(code.sections, SECTION_CACHE_BYTES);
    recording_scan(recording, add_mapping, &code);
    for (size_t index = 0; index < count; index++)
        if (buffers[index].offset == 0)
            instructions += count_queue(buffers, count, buffers[index].index, code.image);
    printf("%" PRIu64 "\n", instructions);
    pt_image_free(code.image);
    pt_iscache_free(code.sections);
    recording_close(recording);
    return 0;
}
