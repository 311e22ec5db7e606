/*
 * Prints all that the host tells it. Its arguments: "quiet" prints nothing for samples, "drop"
 * drops returns, "mutter" prints a wide line in place of each sample but a call, and "fail-start"
 * and "fail-on-return" return errors.
 */
#include "tests/dlfilter/filter.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

enum {
    FLAG_CALL = 1 << 1,
    FLAG_RETURN = 1 << 2,
};

union filter_table perf_dlfilter_fns;

static const struct filter_callbacks *const calls = &perf_dlfilter_fns.host;

static bool has_argument(void *host, const char *word)
{
    int count;
    char **arguments = calls->arguments(host, &count);

    while (count--) {
        if (!strcmp(arguments[count], word))
            return true;
    }
    return false;
}

static const char *or_none(const char *text)
{
    return text ? text : "none";
}

static void print_location(const char *label, const struct filter_location *at)
{
    if (!at)
        return;
    printf("  %s: %s+%u [%" PRIx64 ",%" PRIx64 ") binding %u in %s at %" PRIx64
           " 64-bit %u kernel %u id %u\n",
           label, or_none(at->symbol), at->symbol_offset, at->symbol_start, at->symbol_end,
           at->binding, or_none(at->file), at->offset, at->is_64_bit, at->is_kernel,
           at->build_id_size);
}

static void print_code(const struct filter_sample *sample, void *host)
{
    uint32_t length, line = 0;
    const uint8_t *instruction = calls->instruction(host, &length);
    const char *source = calls->source_line(host, &line);
    uint8_t code[2] = {0};
    int32_t size = calls->object_code(host, sample->addr, code, sizeof(code));

    printf("  insn %u %02x, code %d %02x%02x, source %s:%u\n", length,
           instruction ? *instruction : 0, size, code[0], code[1], or_none(source), line);
}

/* As a filter built before `private_data` was added would ask. */
static void print_with_old_struct(const struct filter_sample *sample, void *host)
{
    struct filter_location old = {.size = offsetof(struct filter_location, private_data)};

    old.private_data = &old;
    if (calls->resolve_address(host, sample->addr + 1, &old) == 0 && old.private_data == &old)
        print_location("next", &old);
    calls->release_location(host, &old);
}

int start(void **data, void *host)
{
    static unsigned seen;
    int count;

    *data = &seen;
    calls->arguments(host, &count);
    printf("start: %d arguments, sample %d\n", count, calls->resolve_ip(host) != NULL);
    return has_argument(host, "fail-start") ? -1 : 0;
}

int filter_event_early(void *data, const struct filter_sample *sample, void *host)
{
    ++*(unsigned *)data;
    if (!(sample->flags & FLAG_CALL) && has_argument(host, "mutter"))
        return printf("%2000" PRIx64 "\n", sample->ip) > 0;
    if (!(sample->flags & FLAG_RETURN))
        return 0;
    return has_argument(host, "fail-on-return") ? -1 : has_argument(host, "drop");
}

int filter_event(void *data, const struct filter_sample *sample, void *host)
{
    if (has_argument(host, "quiet"))
        return 0;
    printf("%u: %s of %s %d/%d cpu %d at %" PRIu64 " id %" PRIu64 " size %u config %llu\n",
           *(unsigned *)data, sample->event_name, calls->resolve_ip(host)->comm, sample->pid,
           sample->tid, sample->cpu, sample->time, sample->id, sample->size,
           calls->attr(host)->config);
    printf("  period %" PRIu64 " flags %x mode %u ipc %" PRIu64 "/%" PRIu64 " raw %u chain %" PRIu64
           " branches %" PRIu64 "\n",
           sample->period, sample->flags, sample->cpumode, sample->ipc_instructions,
           sample->ipc_cycles, sample->raw_size, sample->callchain_count,
           sample->last_branch_count);
    print_location("ip", calls->resolve_ip(host));
    print_location("addr", calls->resolve_addr(host));
    print_with_old_struct(sample, host);
    print_code(sample, host);
    printf("  line:");
    return 0;
}

int stop(void *data, void *host)
{
    (void)host;
    printf("stop: %u samples\n", *(unsigned *)data);
    return 0;
}
