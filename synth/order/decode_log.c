#include "synth/order/decode_log.h"

#include "decoder/files/atomic_file.h"

#include <inttypes.h>
#include <stdarg.h>

#define LOG_FILE "intel_pt.log"
#define LINE_SIZE 160
#define LINES_BEFORE_ERROR 128

struct decode_log {
    struct flow_observer observer;
    struct atomic_file file; /* its stream is NULL when lines go among the samples */
    struct batch_builder *builder;
    const struct sample_context *context;
    uint32_t queue;
    struct identity identity;
    bool only_errors;
    uint64_t held_count; /* lines since the last error, of which the latest are in `held` */
    char held[LINES_BEFORE_ERROR][LINE_SIZE];
};

static void write_line(struct decode_log *log, const char *line)
{
    if (log->file.stream) {
        fputs(line, log->file.stream);
        return;
    }
    batch_builder_add(log->builder, &(struct sample){.context = log->context, .kind = SAMPLE_LOG});
    batch_builder_detail(log->builder)->payload = (struct bytes){
        arena_copy(batch_builder_arena(log->builder), line, strlen(line)), strlen(line)};
}

__attribute__((format(printf, 2, 3))) static void log_line(struct decode_log *log,
                                                           const char *format, ...)
{
    char *line = log->held[log->held_count++ % LINES_BEFORE_ERROR];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, LINE_SIZE, format, arguments);
    va_end(arguments);
    if (!log->only_errors)
        write_line(log, line);
}

static void log_queue(struct decode_log *log)
{
    log_line(log, "trace %" PRIu32 ": cpu %d pid %d tid %d\n", log->queue, log->identity.cpu,
             log->identity.pid, log->identity.tid);
}

static void log_packet(void *self, uint64_t position, const uint8_t *bytes,
                       const struct packet *packet)
{
    char hex[3 * PACKET_MAX_LENGTH + 1] = "";
    char value[LONG_TNT_CAPACITY + 2] = "";

    for (size_t index = 0; index < packet->length; index++)
        snprintf(hex + 3 * index, sizeof(hex) - 3 * index, " %02x", bytes[index]);
    if (packet->kind == PACKET_TNT) {
        value[0] = ' ';
        for (unsigned index = 0; index < packet->detail; index++)
            value[index + 1] = packet->payload >> (packet->detail - 1 - index) & 1 ? 'T' : 'N';
    } else if (packet->payload) {
        snprintf(value, sizeof(value), " 0x%" PRIx64, packet->payload);
    }
    log_line(self, "  %08" PRIx64 ":%-33s %s%s\n", position, hex, packet_name(packet->kind), value);
}

static void log_trouble(void *self, const char *reason, uint64_t ip)
{
    struct decode_log *log = self;

    if (log->only_errors)
        log_queue(log);
    log_line(log, "fault at 0x%" PRIx64 ": %s\n", ip, reason);
    if (!log->only_errors)
        return;
    for (uint64_t line = log->held_count > LINES_BEFORE_ERROR ? log->held_count - LINES_BEFORE_ERROR
                                                              : 0;
         line < log->held_count; line++)
        write_line(log, log->held[line % LINES_BEFORE_ERROR]);
    log->held_count = 0;
}

struct decode_log *decode_log_new(const struct itrace_options *itrace,
                                  struct batch_builder *builder, struct contexts *contexts,
                                  struct failure *failure)
{
    struct decode_log *log = NEW(struct decode_log);

    log->observer = (struct flow_observer){log, log_packet, log_trouble};
    log->builder = builder;
    log->context = contexts_resolve(contexts, (struct identity){-1, -1, -1, 0, -1}, 0);
    log->queue = UINT32_MAX;
    log->only_errors = itrace->log_plus & ITRACE_FLAG('e');
    if (!(itrace->log_plus & ITRACE_FLAG('o')) &&
        !atomic_file_open(&log->file, LOG_FILE, failure)) {
        free(log);
        return NULL;
    }
    return log;
}

bool decode_log_close(struct decode_log *log, struct failure *failure)
{
    bool written = !log->file.stream || atomic_file_commit(&log->file, failure);

    free(log);
    return written;
}

const struct flow_observer *decode_log_observer(struct decode_log *log)
{
    return &log->observer;
}

void decode_log_queue(struct decode_log *log, uint32_t queue, struct identity identity)
{
    bool changes = queue != log->queue || identity.tid != log->identity.tid;

    log->queue = queue;
    log->identity = identity;
    if (changes)
        log_queue(log);
}

void decode_log_step(struct decode_log *log, const struct step *step)
{
    if (step->kinds & STEP_BRANCH)
        log_line(log,
                 "    0x%" PRIx64 " => 0x%" PRIx64 " after %" PRIu64 " instructions, TSC 0x%" PRIx64
                 "\n",
                 step->from, step->to, step->instructions, step->ticks);
}
