#include "output/lines/batch_writer.h"

#include "decoder/base/alloc.h"
#include "decoder/base/cache_lines.h"
#include "decoder/base/worker_pool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

enum {
    BATCH_BYTES = 384 << 10, /* of samples and text; leaves room in a core's cache for the rest */
    SLOT_LIMIT = 48,
    PIPE_BYTES = 1 << 20,
};

struct slot {
    struct batch batch;
    struct carried_state state; /* before its first line */
    struct text text;
    bool formatted;
};

/* A task that formats and writes for as long as there is something to do. */
struct helper {
    struct task task;
    struct batch_writer *writer;
};

struct batch_writer {
    struct batch_format format;
    struct worker_pool *workers;
    int descriptor;
    uint64_t *bytes_written, bytes_to_omit;
    struct carried_state state; /* after the last batch that was submitted */
    size_t batch_capacity;
    struct slot *slots;
    size_t slot_count;
    struct slot *ring[SLOT_LIMIT]; /* by the number of a batch */
    /* A stack, so that the same few slots are reused, and stay in the processor's caches. */
    struct slot *spare[SLOT_LIMIT];
    size_t spare_count;
    uint64_t retired; /* the count of batches whose slots have become spare */
    /* Twice `helper_limit`, since the pool may still hold a helper that has finished its work. */
    struct helper *helpers;
    size_t helper_limit;

    pthread_mutex_t lock; /* for what follows, and each slot's `formatted` */
    pthread_cond_t progress;
    uint64_t written, claimed, submitted;   /* counts of batches, each at most the next */
    size_t active_helpers, running_helpers; /* submitted to the pool; started by it */
    bool writing;
    int error;
};

int write_fully(int descriptor, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(descriptor, (const char *)data + done, size - done);

        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

bool check_output_error(int error, struct failure *failure)
{
    return !error || error == EPIPE || fail(failure, "cannot write output: %s", strerror(error));
}

static struct slot *slot_of(const struct batch_writer *writer, uint64_t number)
{
    return writer->ring[number % writer->slot_count];
}

static void format_slot(const struct batch_writer *writer, struct slot *slot,
                        struct carried_state *state, unsigned worker)
{
    slot->text.size = 0;
    writer->format.format(writer->format.self, worker, &slot->batch, state, &slot->text);
    if (worker)
        dirty_cache_lines(slot->batch.samples, slot->batch.count * sizeof(struct sample));
}

static int write_text(struct batch_writer *writer, const struct text *text)
{
    size_t omitted = writer->bytes_to_omit < text->size ? writer->bytes_to_omit : text->size;

    writer->bytes_to_omit -= omitted;
    if (omitted == text->size)
        return 0;
    *writer->bytes_written += text->size - omitted;
    return write_fully(writer->descriptor, text->data + omitted, text->size - omitted);
}

/* This and the next three functions are called with the lock held. */
static bool write_oldest(struct batch_writer *writer)
{
    struct slot *slot = slot_of(writer, writer->written);
    int error = writer->error;

    if (writer->writing || writer->written == writer->claimed || !slot->formatted)
        return false;
    writer->writing = true;
    pthread_mutex_unlock(&writer->lock);
    if (!error)
        error = write_text(writer, &slot->text);
    pthread_mutex_lock(&writer->lock);
    writer->error = error;
    writer->writing = false;
    writer->written++;
    return true;
}

static bool format_next(struct batch_writer *writer, unsigned worker)
{
    if (writer->claimed == writer->submitted)
        return false;

    struct slot *slot = slot_of(writer, writer->claimed++);

    if (!slot->formatted && !writer->error) {
        pthread_mutex_unlock(&writer->lock);
        format_slot(writer, slot, &slot->state, worker);
        pthread_mutex_lock(&writer->lock);
    }
    slot->formatted = true;
    return true;
}

static void call_helper(struct batch_writer *writer)
{
    if (writer->active_helpers == writer->helper_limit || writer->written == writer->submitted)
        return;
    for (size_t index = 0; index < 2 * writer->helper_limit; index++) {
        struct task *task = &writer->helpers[index].task;

        if (atomic_load(&task->done)) {
            writer->active_helpers++;
            worker_pool_submit(writer->workers, task);
            return;
        }
    }
}

static void work_until_at_most(struct batch_writer *writer, size_t unwritten)
{
    while (writer->submitted - writer->written > unwritten) {
        if (!write_oldest(writer) && !format_next(writer, 0))
            pthread_cond_wait(&writer->progress, &writer->lock);
    }
}

static void help(struct task *task, unsigned worker)
{
    struct batch_writer *writer = ((struct helper *)task)->writer;

    pthread_mutex_lock(&writer->lock);
    writer->running_helpers++;
    while (write_oldest(writer) || format_next(writer, worker))
        pthread_cond_signal(&writer->progress);
    writer->running_helpers--;
    writer->active_helpers--;
    pthread_mutex_unlock(&writer->lock);
}

struct batch_writer *batch_writer_new(const struct batch_format *format,
                                      struct worker_pool *workers, int descriptor,
                                      uint64_t *bytes_written)
{
    struct batch_writer *writer = NEW(struct batch_writer);
    size_t others = workers ? worker_pool_jobs(workers) - 1 : 0;

    writer->format = *format;
    writer->workers = workers;
    writer->descriptor = descriptor;
    writer->bytes_written = bytes_written;
    writer->bytes_to_omit = *bytes_written;
    writer->batch_capacity = SMALLEST_BATCH;
    writer->helper_limit = others < SLOT_LIMIT / 2 - 2 ? others : SLOT_LIMIT / 2 - 2;
    writer->slot_count = others ? 2 * writer->helper_limit + 4 : 1;
    writer->slots = allocate(writer->slot_count, sizeof(*writer->slots));
    for (size_t index = 0; index < writer->slot_count; index++) {
        batch_init(&writer->slots[index].batch);
        writer->spare[writer->spare_count++] = &writer->slots[index];
    }
    writer->helpers = allocate(2 * writer->helper_limit + 1, sizeof(*writer->helpers));
    for (size_t index = 0; index < 2 * writer->helper_limit; index++)
        writer->helpers[index] = (struct helper){{.run = help, .done = true}, writer};
    pthread_mutex_init(&writer->lock, NULL);
    pthread_cond_init(&writer->progress, NULL);
    /* A larger pipe wakes its reader less often. On anything else, this fails harmlessly. */
    fcntl(descriptor, F_SETPIPE_SZ, PIPE_BYTES);
    return writer;
}

/* Sizes the next batches by the bytes that a sample took in one that has been written. */
static void adapt_capacity(struct batch_writer *writer, const struct slot *slot)
{
    size_t bytes =
        slot->text.size + slot->batch.count * sizeof(struct sample) + slot->batch.details.total / 4;
    size_t lines = slot->batch.count + slot->batch.step_count;
    size_t fitting = bytes ? BATCH_BYTES * lines / bytes : BATCH_LIMIT;
    size_t capacity = 2 * writer->batch_capacity;

    capacity = capacity < fitting ? capacity : fitting;
    capacity = capacity < BATCH_LIMIT ? capacity : BATCH_LIMIT;
    writer->batch_capacity = capacity > SMALLEST_BATCH ? capacity : SMALLEST_BATCH;
}

/* Counts the workers that are not busy decoding. The lock is held. */
static size_t available_helpers(const struct batch_writer *writer)
{
    return writer->helper_limit ? writer->running_helpers + worker_pool_idle(writer->workers) : 0;
}

/* If they do not, this thread formats the newest batch itself, while that is in its cache. */
static bool helpers_keep_up(struct batch_writer *writer)
{
    pthread_mutex_lock(&writer->lock);

    bool keep_up = writer->submitted - writer->claimed < 2 * available_helpers(writer);

    pthread_mutex_unlock(&writer->lock);
    return keep_up;
}

static void submit(struct batch_writer *writer, struct slot *slot)
{
    slot->state = writer->state;
    slot->text.size = 0;

    bool unwanted = slot->batch.earlier_shard;
    bool skipped = (unwanted || helpers_keep_up(writer)) && writer->format.skip &&
                   writer->format.skip(writer->format.self, &slot->batch, &writer->state);

    if (!skipped)
        format_slot(writer, slot, &writer->state, 0);
    if (unwanted)
        slot->text.size = 0;
    pthread_mutex_lock(&writer->lock);
    slot->formatted = !skipped || unwanted;
    writer->ring[writer->submitted++ % writer->slot_count] = slot;

    /* The first batch is written at once, so that output starts without delay. */
    bool alone = writer->submitted == 1 || !available_helpers(writer);

    if (!alone)
        call_helper(writer);
    work_until_at_most(writer, alone ? 0 : writer->slot_count - 1);
    call_helper(writer);
    pthread_mutex_unlock(&writer->lock);
}

/* Frees the slots of the batches that have been written. */
static void retire_slots(struct batch_writer *writer)
{
    pthread_mutex_lock(&writer->lock);

    uint64_t written = writer->written;

    pthread_mutex_unlock(&writer->lock);
    for (; writer->retired < written; writer->retired++) {
        struct slot *slot = slot_of(writer, writer->retired);

        adapt_capacity(writer, slot);
        batch_clear(&slot->batch);
        writer->spare[writer->spare_count++] = slot;
    }
}

static bool has_failed(struct batch_writer *writer)
{
    pthread_mutex_lock(&writer->lock);

    bool failed = writer->error != 0;

    pthread_mutex_unlock(&writer->lock);
    return failed;
}

static void swap_with_spare(struct batch_writer *writer, struct batch *batch)
{
    struct slot *slot = writer->spare[writer->spare_count - 1];
    struct batch spare = slot->batch;

    slot->batch = *batch;
    *batch = spare;
}

bool batch_writer_consume(struct batch_writer *writer, struct batch *batch)
{
    if (!batch_is_empty(batch)) {
        swap_with_spare(writer, batch);
        submit(writer, writer->spare[--writer->spare_count]);
        retire_slots(writer);
        /* The caller fills the batch that was written last, which is still in the caches. */
        swap_with_spare(writer, batch);
    }
    batch->capacity = writer->batch_capacity;
    return !has_failed(writer);
}

bool batch_writer_drain(struct batch_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    work_until_at_most(writer, 0);
    pthread_mutex_unlock(&writer->lock);
    return !has_failed(writer);
}

bool batch_writer_finish(struct batch_writer *writer, struct failure *failure)
{
    batch_writer_drain(writer);
    for (size_t index = 0; index < 2 * writer->helper_limit; index++)
        worker_pool_wait(writer->workers, &writer->helpers[index].task);

    int error = writer->error;

    for (size_t index = 0; index < writer->slot_count; index++) {
        batch_free(&writer->slots[index].batch);
        text_free(&writer->slots[index].text);
    }
    pthread_cond_destroy(&writer->progress);
    pthread_mutex_destroy(&writer->lock);
    free(writer->slots);
    free(writer->helpers);
    free(writer);
    return check_output_error(error, failure);
}
