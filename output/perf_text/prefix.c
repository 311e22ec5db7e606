/* The prefix of a line: who ran, on which CPU, and when. */
#include "output/perf_text/line.h"

#include <time.h>

struct line_prefix prefix_of_sample(const struct sample *sample)
{
    const struct sample_context *context = sample->context;

    return (struct line_prefix){
        .comm = context->view.comm,
        .pid = context->pid,
        .tid = context->tid,
        .cpu = context->cpu,
        .machine_pid = context->machine_pid,
        .vcpu = context->vcpu,
        .record_type = PERF_RECORD_SAMPLE,
        .misc = sample_misc(sample),
        .time = sample->time,
    };
}

static void print_thread(const struct line *line, const struct line_prefix *prefix)
{
    struct text *text = line->text;
    bool both = shows(line, FIELD(PID)) && shows(line, FIELD(TID));

    if (shows(line, FIELD(COMM))) {
        bool heads_chain = line->layout->has_callchain && shows(line, FIELD(IP));

        if (line->config->options->latency)
            text_printf(text, "%8.8s", prefix->comm);
        else
            text_padded(text, prefix->comm, heads_chain ? 0 : 16);
        text_char(text, ' ');
    }
    if (shows(line, FIELD(PID))) {
        text_signed(text, prefix->pid, 7);
        text_char(text, both ? '/' : ' ');
    }
    if (shows(line, FIELD(TID))) {
        text_signed(text, prefix->tid, both ? -7 : 7);
        text_char(text, ' ');
    }
}

static void print_cpu(const struct line *line, int32_t cpu)
{
    if (line->config->options->latency) {
        text_printf(line->text, "%3d ", cpu);
    } else if (cpu >= 0 && cpu < 100) {
        char column[] = {'[', '0', (char)('0' + cpu / 10), (char)('0' + cpu % 10), ']', ' '};

        text_append(line->text, column, sizeof(column));
    } else {
        text_printf(line->text, "[%03d] ", cpu);
    }
}

static void print_misc(struct text *text, uint32_t type, uint16_t misc)
{
    /* perf tests the cpumode, a number, as if it were a set of bits. */
    static const char *const modes[] = {"", "K", "U", "KUH", "G", "KGg", "UG", "KUHGg"};
    size_t start = text->size;

    text_string(text, modes[misc & PERF_RECORD_MISC_CPUMODE_MASK]);
    /* One bit has these three meanings. */
    if (misc & PERF_RECORD_MISC_MMAP_DATA) {
        if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2)
            text_char(text, 'M');
        else if (type == PERF_RECORD_COMM)
            text_char(text, 'E');
        else if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE)
            text_string(text, misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S");
    }

    int used = (int)(text->size - start);

    text_spaces(text, used < 6 ? 6 - used : 1);
}

static void print_time_of_day(const struct line *line, uint64_t time)
{
    const struct clock_data *clock = &line->config->clock;
    uint64_t wall = clock->wall_nanoseconds + time - clock->clock_nanoseconds;
    time_t seconds = (time_t)(wall / 1000000000);
    struct tm local;
    char date[64];

    if (!clock->present || !localtime_r(&seconds, &local)) {
        text_string(line->text, "disabled ");
        return;
    }
    /* text_seconds() writes the last digit of the seconds. */
    text_append(line->text, date, strftime(date, sizeof(date), "%F %T", &local) - 1);
    text_seconds(line->text, (uint64_t)local.tm_sec % 10 * 1000000000 + wall % 1000000000, 0,
                 line->config->options->nanoseconds ? 9 : 6);
    text_char(line->text, ' ');
}

size_t print_prefix(const struct line *line, const struct line_prefix *prefix)
{
    struct text *text = line->text;
    size_t fraction_at = 0;

    if (prefix->machine_pid && shows(line, FIELD(MACHINE_PID)))
        text_printf(text, "VM:%5d ", prefix->machine_pid);
    if (prefix->machine_pid && shows(line, FIELD(VCPU)))
        text_printf(text, "VCPU:%03d ", prefix->vcpu);
    print_thread(line, prefix);
    if (shows(line, FIELD(CPU)))
        print_cpu(line, prefix->cpu);
    if (shows(line, FIELD(MISC)))
        print_misc(text, prefix->record_type, prefix->misc);
    if (shows(line, FIELD(TOD)))
        print_time_of_day(line, prefix->time);
    if (shows(line, FIELD(TIME))) {
        fraction_at =
            text_seconds(text, prefix->shown_time, 5, line->config->options->nanoseconds ? 9 : 6);
        text_string(text, ": ");
    }
    if (prefix->record_type == PERF_RECORD_SAMPLE && shows(line, FIELD(PERIOD))) {
        text_unsigned(text, line->sample->period, 10);
        text_char(text, ' ');
    }
    return fraction_at;
}
