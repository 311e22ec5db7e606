/*
 * A client of the installed library, which prints what it is given:
 *     print steps|samples [NAME[=VALUE]...] -- PATH...
 * Several paths are read at once, each on a thread. "stop=N" ends the reading after N lines.
 * The status is 3 if the library leaves a descriptor open or a signal blocked.
 */
#include "synth/pttool.h"
#include <fcntl.h>

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PATH_LIMIT = 8
};

struct reader {
    struct pttool *pt;
    const char *path;
    FILE *out;
    char *text;
    size_t size;
    unsigned long lines, stop;
    bool takes_steps, done;
};

static const char *or_null(const char *text)
{
    return text ? text : "null";
}

static void print_address(struct reader *reader, const struct pttool_context *context,
                          uint64_t address)
{
    const struct pttool_location *at = pttool_look_up(reader->pt, context, address);
    uint32_t line;
    const char *source = pttool_source_line(reader->pt, context, address, &line);

    fprintf(reader->out, " 0x%" PRIx64 " %s+%" PRIu64 " %s+0x%" PRIx64 " %s:%" PRIu32, address,
            or_null(at->symbol), at->symbol_offset, or_null(at->file), at->file_offset,
            or_null(source), line);
}

static void print_origin(struct reader *reader, const char *comm, int32_t pid, int32_t tid,
                         int32_t cpu, uint64_t time)
{
    fprintf(reader->out, "%s %" PRId32 " %" PRId32 " %" PRId32 " %" PRIu64 ".%09" PRIu64, comm, pid,
            tid, cpu, time / 1000000000, time % 1000000000);
}

static bool end_line(struct reader *reader)
{
    fputc('\n', reader->out);
    return ++reader->lines != reader->stop;
}

static bool print_steps(void *user, const struct pttool_batch *batch)
{
    struct reader *reader = user;

    for (const struct pttool_step *step = batch->steps; step < batch->steps + batch->count;
         step++) {
        print_origin(reader, batch->comm, batch->pid, batch->tid, batch->cpu,
                     pttool_nanoseconds(reader->pt, step->ticks));
        fprintf(reader->out, " %s %u", step->kinds & PTTOOL_STEP_BRANCH ? "branch" : "other",
                step->flags & 0x7fffU);
        print_address(reader, batch->context, step->from);
        fprintf(reader->out,
                " 0x%" PRIx64 " insn=%" PRIu64 " cyc=%" PRIu64 " error=%d ptwrite=0x%" PRIx64,
                step->to, step->instructions, step->cycles, (int)pttool_step_error(step),
                pttool_step_ptwrite(step));
        if (!end_line(reader))
            return false;
    }
    return true;
}

static bool print_sample(void *user, const struct pttool_sample *sample)
{
    struct reader *reader = user;

    print_origin(reader, sample->comm, sample->pid, sample->tid, sample->cpu, sample->time);
    if (!sample->event) {
        fprintf(reader->out, " error %d 0x%" PRIx64, (int)sample->error, sample->ip);
        return end_line(reader);
    }
    fprintf(reader->out, " %s %" PRIu32, sample->event, sample->flags);
    print_address(reader, sample->context, sample->ip);
    fprintf(reader->out, " 0x%" PRIx64 " %" PRIu64 " %" PRIu64 "/%" PRIu64,
            strncmp(sample->event, "branches", 8) == 0 ? sample->addr : 0, sample->period,
            sample->instructions, sample->cycles);
    /* The context markers are the highest 4,095 values. */
    for (size_t index = 0; index < sample->callchain_count; index++)
        if (sample->callchain[index] < (uint64_t)-4095)
            fprintf(reader->out, " 0x%" PRIx64, sample->callchain[index]);
    for (size_t index = 0; index < sample->branch_stack_count; index++)
        fprintf(reader->out, " 0x%" PRIx64 ">0x%" PRIx64, sample->branch_stack[index].from,
                sample->branch_stack[index].to);
    if (strcmp(sample->event, "ptwrite") == 0 && sample->raw_size == 12) {
        uint64_t value;

        memcpy(&value, (const char *)sample->raw + 4, sizeof(value));
        fprintf(reader->out, " 0x%" PRIx64, value);
    }
    return end_line(reader);
}

static void print_warning(void *user, const char *message)
{
    fprintf(stderr, "warning for %s: %s\n", ((const struct reader *)user)->path, message);
}

static void *read_input(void *user)
{
    struct reader *reader = user;

    reader->done = reader->done && pttool_open(reader->pt, reader->path) &&
                   (reader->takes_steps ? pttool_read_steps(reader->pt, print_steps, reader)
                                        : pttool_read_samples(reader->pt, print_sample, reader));

    sigset_t blocked;

    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    if (sigismember(&blocked, SIGTERM))
        exit(3);
    return NULL;
}

static int open_descriptors(void)
{
    int count = 0;

    for (int descriptor = 0; descriptor < 1024; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

static bool set_option(struct reader *reader, const char *word)
{
    const char *equals = strchr(word, '=');
    char name[64];

    snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);
    if (!equals || strcmp(name, "stop") != 0)
        return pttool_set(reader->pt, name, equals ? equals + 1 : NULL);
    reader->stop = strtoul(equals + 1, NULL, 10);
    return true;
}

int main(int argc, char **argv)
{
    struct reader readers[PATH_LIMIT];
    pthread_t threads[PATH_LIMIT];
    int dashes = 2, count = 0, status = 0, descriptors = open_descriptors();

    while (dashes < argc && strcmp(argv[dashes], "--") != 0)
        dashes++;
    for (; count < PATH_LIMIT && dashes + 1 + count < argc; count++) {
        struct reader *reader = &readers[count];

        *reader = (struct reader){.pt = pttool_new(),
                                  .path = argv[dashes + 1 + count],
                                  .takes_steps = strcmp(argv[1], "steps") == 0,
                                  .done = true};
        reader->out = open_memstream(&reader->text, &reader->size);
        pttool_on_warning(reader->pt, print_warning, reader);
        for (int index = 2; index < dashes; index++)
            reader->done = reader->done && set_option(reader, argv[index]);
        if (pthread_create(&threads[count], NULL, read_input, reader) != 0)
            abort();
    }
    for (int index = 0; index < count; index++) {
        struct reader *reader = &readers[index];

        pthread_join(threads[index], NULL);
        fclose(reader->out);
        fputs(reader->text, stdout);
        free(reader->text);
        if (!reader->done) {
            fprintf(stderr, "failed: %s\n", pttool_error(reader->pt));
            status = 2;
        }
        pttool_close(reader->pt);
    }
    return open_descriptors() == descriptors ? status : 3;
}
