/* --stable: the path that each thread took, and nothing that depends on when or where it ran. */
#include "output/script/format.h"

#include "decoder/files/spill_file.h"
#include "decoder/process/machine.h"
#include "output/lines/text_cache.h"
#include "output/sample/accessors.h"
#include "output/sample/payload_reader.h"

#include <inttypes.h>

enum {
    KIND_WIDTH = 8
};

struct thread_path {
    struct spill_stream text;
    uint64_t interrupted_at; /* where an interrupt that is still being served struck, or 0 */
};

struct stable_format {
    bool counts_instructions; /* rather than time, so that instruction samples repeat */
    struct spill_file spill;
    VECTOR(struct thread_path *) threads; /* by their index; NULL for those without samples */
    struct text_cache cache;
    const struct sample *sample; /* whose line is being rendered */
    struct text line;
};

static void append_location(struct stable_format *format, struct text *text, bool is_target)
{
    const struct sample *sample = format->sample;
    uint64_t address = is_target ? sample->addr : sample->ip;
    struct location location = text_cache_resolve(&format->cache, &sample->context->view,
                                                  sample->cpumode, address, is_target);

    if (!location.map) {
        text_string(text, "[unknown]");
        return;
    }

    /* The name of a JIT map holds a pid, and an offset in anonymous memory is an address. */
    enum dso_kind kind = location.map->dso->kind;
    bool anonymous = kind == DSO_JIT || kind == DSO_ANONYMOUS;

    text_string(text, anonymous ? "[anon]" : location.map->dso->short_name);
    if (location.symbol)
        text_printf(text, " %s+0x%" PRIx64, symbol_name(location.symbol), location.symbol_offset);
    else if (!anonymous)
        text_printf(text, "+0x%" PRIx64,
                    location.map->absolute ? address - location.map->start : location.offset);
}

static const char *kind_of(const struct sample *sample)
{
    const char *name = branch_kind_name(sample->flags & ~(unsigned)BRANCH_TRACE_END);

    switch (sample->kind) {
    case SAMPLE_BRANCH:
        return name ? name : "branch";
    case SAMPLE_TRANSACTION:
        return sample->flags & BRANCH_TX_ABORT ? "abort"
               : sample->flags & BRANCH_IN_TX  ? "xbegin"
                                               : "commit";
    case SAMPLE_PTWRITE:
        return "ptwrite";
    case SAMPLE_TRACE_ERROR:
        return "error";
    default:
        return "insn";
    }
}

static void append_line(struct stable_format *format, struct text *text)
{
    const struct sample *sample = format->sample;
    union any_payload payload;

    text_spaces(text, 2);
    text_padded(text, kind_of(sample), -KIND_WIDTH);
    if (sample->kind == SAMPLE_TRACE_ERROR)
        text_string(text, trace_error_of(sample).message);
    else
        append_location(format, text, false);
    if (sample->kind == SAMPLE_BRANCH && sample->addr) {
        text_string(text, " => ");
        append_location(format, text, true);
    }
    if (sample->kind == SAMPLE_PTWRITE &&
        read_payload(SYNTH_PTWRITE, detail_of(sample)->payload, &payload))
        text_printf(text, " = 0x%" PRIx64, payload.ptwrite.value);
    text_char(text, '\n');
}

static void render_line(void *self, const struct text_key *key, struct text *text, uint32_t info[3])
{
    (void)key, (void)info;
    append_line(self, text);
}

/* Follows the thread into and out of interrupts, which a trace of the kernel shows. */
static bool is_in_interrupt(uint64_t *interrupted_at, const struct sample *sample)
{
    bool is_branch = sample->kind == SAMPLE_BRANCH;
    bool in_kernel = sample->cpumode == PERF_RECORD_MISC_KERNEL ||
                     sample->cpumode == PERF_RECORD_MISC_GUEST_KERNEL;

    if (!in_kernel)
        *interrupted_at = 0;
    if (*interrupted_at) {
        if (is_branch && sample->addr == *interrupted_at && (sample->flags & BRANCH_INTERRUPT) &&
            (sample->flags & BRANCH_RETURN))
            *interrupted_at = 0;
        return true;
    }
    if (is_branch && (sample->flags & BRANCH_ASYNC) && (sample->flags & BRANCH_INTERRUPT) &&
        !(sample->flags & BRANCH_TRACE_END))
        *interrupted_at = sample->ip;
    return false;
}

static bool is_stable(const struct stable_format *format, const struct sample *sample,
                      uint64_t *interrupted_at)
{
    switch (sample->kind) {
    case SAMPLE_TRACE_ERROR:
        *interrupted_at = 0;
        return true;
    case SAMPLE_BRANCH:
        return !is_in_interrupt(interrupted_at, sample) &&
               !(sample->flags & (BRANCH_ASYNC | BRANCH_TRACE_BEGIN));
    case SAMPLE_INSTRUCTIONS:
        return !is_in_interrupt(interrupted_at, sample) && format->counts_instructions;
    case SAMPLE_TRANSACTION:
    case SAMPLE_PTWRITE:
        return !is_in_interrupt(interrupted_at, sample);
    default:
        return false;
    }
}

static struct thread_path *path_of(struct stable_format *format, const struct thread *thread)
{
    while (format->threads.count <= thread->index)
        VECTOR_PUSH(format->threads, NULL);
    if (!format->threads.items[thread->index])
        format->threads.items[thread->index] = NEW(struct thread_path);
    return format->threads.items[thread->index];
}

static void keep_text(struct spill_file *spill, struct spill_stream *track, const char *text,
                      size_t size)
{
    while (size) {
        if (track->tail_size == track->tail_capacity)
            spill_make_room(spill, track);

        size_t room = track->tail_capacity - track->tail_size;
        size_t part = size < room ? size : room;

        memcpy(track->tail + track->tail_size, text, part);
        track->tail_size += part;
        text += part;
        size -= part;
    }
}

static void keep_line(struct stable_format *format, struct thread_path *path,
                      const struct space_key *space, const struct sample *sample)
{
    struct text_key key = {sample->ip, sample->kind == SAMPLE_BRANCH ? sample->addr : 0,
                           sample->flags, sample->kind | (uint32_t)sample->cpumode << 8};

    format->sample = sample;
    if (sample->kind == SAMPLE_PTWRITE || sample->kind == SAMPLE_TRACE_ERROR) {
        format->line.size = 0;
        append_line(format, &format->line);
        keep_text(&format->spill, &path->text, format->line.data, format->line.size);
    } else {
        const struct cached_text *line =
            text_cache_get(&format->cache, space, key, (struct text_renderer){render_line, format});

        keep_text(&format->spill, &path->text, line->text, line->size);
    }
}

static void format_batch(void *self, unsigned worker, const struct batch *batch,
                         struct carried_state *state, struct text *unused)
{
    struct stable_format *format = self;
    const struct sample_context *context = NULL;
    struct thread_path *path = NULL;
    struct space_key space = {0};

    (void)worker, (void)state, (void)unused;
    text_cache_limit_spaces(&format->cache);
    for (size_t index = 0; index < batch->count; index++) {
        const struct sample *sample = &batch->samples[index];

        if (!sample->context || !sample->context->view.thread)
            continue;
        if (sample->context != context) {
            context = sample->context;
            space = text_cache_space_key(&format->cache, &context->view, 0);
            path = path_of(format, context->view.thread);
        }
        if (is_stable(format, sample, &path->interrupted_at))
            keep_line(format, path, &space, sample);
    }
}

static bool check_spool(const struct stable_format *format, struct failure *failure)
{
    return !format->spill.failed || fail(failure, "%s", format->spill.failure.message);
}

static bool prepare(void *self, const struct batch *batch, struct batch_writer *writer,
                    struct failure *failure)
{
    (void)batch, (void)writer;
    return check_spool(self, failure);
}

static bool flush(void *self, int descriptor, struct failure *failure)
{
    struct stable_format *format = self;
    size_t number = 0;
    int error = 0;

    VECTOR_EACH (path, format->threads) {
        if (!*path)
            continue;

        struct spill_reader reader = spill_read(&format->spill, &(*path)->text);

        for (bool first = true; !error && spill_reader_refill(&reader); first = false) {
            format->line.size = 0;
            if (first)
                text_printf(&format->line, "thread %zu\n", ++number);
            error = write_fully(descriptor, format->line.data, format->line.size);
            if (!error)
                error = write_fully(descriptor, reader.at, (size_t)(reader.end - reader.at));
        }
        spill_reader_free(&reader);
    }
    return check_spool(format, failure) && check_output_error(error, failure);
}

static void free_format(void *self)
{
    struct stable_format *format = self;

    VECTOR_EACH (path, format->threads) {
        if (*path)
            spill_stream_free(&(*path)->text);
        free(*path);
    }
    VECTOR_FREE(format->threads);
    spill_file_free(&format->spill);
    text_cache_free(&format->cache);
    text_free(&format->line);
    free(format);
}

struct output_format stable_format_new(const struct script_setup *setup)
{
    struct stable_format *format = NEW(struct stable_format);

    format->counts_instructions =
        setup->itrace->period_unit == PERIOD_INSTRUCTIONS || !setup->itrace->period;
    text_cache_init(&format->cache, 1);
    return (struct output_format){{format, format_batch, NULL}, prepare, flush, free_format};
}
