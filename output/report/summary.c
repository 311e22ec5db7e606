/* What the recording holds, which every report opens with. */
#include "output/errors/gap_text.h"
#include "output/report/rows.h"
#include "output/report/terminal.h"
#include "output/text/printable.h"

#include <inttypes.h>
#include <math.h>

enum {
    LABEL_WIDTH = 14,
    THREADS_LISTED = 6,
};

static void print_label(struct text *text, const struct report *report, const char *label)
{
    set_colour(text, report, COLOUR_HEADING);
    text_string(text, label);
    set_colour(text, report, COLOUR_NONE);
    text_spaces(text, LABEL_WIDTH - (int)strlen(label));
}

static int busiest_first(const void *left, const void *right)
{
    const struct thread_profile *a = left, *b = right;

    if (a->cost.instructions != b->cost.instructions)
        return a->cost.instructions > b->cost.instructions ? -1 : 1;
    return COMPARE(a->tid, b->tid);
}

static void print_threads(struct text *text, const struct report *report)
{
    size_t count = report->profile->threads.count;
    struct thread_profile *threads = allocate(count + 1, sizeof(*threads));

    for (size_t index = 0; index < count; index++)
        threads[index] = *report->profile->threads.items[index];
    qsort(threads, count, sizeof(*threads), busiest_first);
    print_label(text, report, "Threads");
    text_printf(text, "%zu%s\n", count, count > THREADS_LISTED ? "; the busiest:" : "");
    for (size_t index = 0; index < count && index < THREADS_LISTED; index++) {
        size_t start = text->size;

        text_printf(text, "%*" PRId32 "  %*" PRIu64 " instructions  ", LABEL_WIDTH - 2,
                    threads[index].tid,
                    (int)strlen(short_printf("%" PRIu64, threads[0].cost.instructions).text),
                    threads[index].cost.instructions);
        end_with_name(text, report, text->size - start,
                      threads[index].comm ? threads[index].comm : "");
    }
    free(threads);
}

static void print_time(struct text *text, const struct report *report)
{
    const struct profile *profile = report->profile;
    uint64_t untraced = profile_untraced_time(profile);

    print_label(text, report, "Duration");
    if (!profile->timing.timed) {
        text_string(text, "unknown: the trace has no time\n");
        return;
    }
    text_printf(text, "%s; threads ran %s in the trace and %s outside it\n",
                short_duration(profile->end - profile->start).text,
                short_duration(profile->cost.nanoseconds - untraced).text,
                short_duration(untraced).text);
    print_label(text, report, "Clock");
    if (profile->timing.has_cyc)
        text_string(text, "counts cycles, read every few branches (CYC)");
    else if (profile->clock_period)
        text_printf(text, "ticks every %s (MTC)", short_duration(profile->clock_period).text);
    else
        text_string(text, "is read only at PSBs and where tracing starts (TSC)");
    text_string(text, report->emulated ? "; modelled\n" : "\n");
}

static void print_stacks(struct text *text, const struct report *report)
{
    const struct profile *profile = report->profile;

    if (!profile->cost.instructions)
        return;
    print_label(text, report, "Stacks");
    if (profile->complete_instructions == profile->cost.instructions) {
        text_string(text, "complete for all instructions\n");
        return;
    }
    /* Rounded down, so that it never reads as all. */
    text_printf(text, "complete for %.1f%% of the instructions; the rest may lack outer callers\n",
                floor(1000 * profile_share_complete(profile)) / 10);
}

static void print_loss(struct text *text, const struct report *report, const struct loss *loss)
{
    double percent = 100 * profile_share_lost(report->profile, loss);
    bool is_measured = loss->nanoseconds && (percent >= 0.01 || !report->gaps.count);

    if (percent >= 0.01)
        text_printf(text, "%s%.2f%% of the time, in ", report->gaps.count ? "over " : "", percent);
    else if (is_measured)
        text_string(text, "under 0.01% of the time, in ");
    text_printf(text, "%" PRIu64 " gap%s%s", loss->gaps, plural_s(loss->gaps),
                is_measured ? "" : " of unknown length");
}

static void print_losses(struct text *text, const struct report *report)
{
    const struct profile *profile = report->profile;
    struct loss all = profile_loss(profile);

    all.gaps += report->gaps.count;
    print_label(text, report, "Lost");
    if (!all.gaps) {
        text_string(text, "nothing\n");
        return;
    }
    set_colour(text, report, COLOUR_HOT);
    print_loss(text, report, &all);
    set_colour(text, report, COLOUR_NONE);
    text_string(text, "; counts cover the rest\n");
    for (unsigned index = 0; index < report->gaps.count; index++)
        text_printf(text, "%*d  %s\n", LABEL_WIDTH - 2, 1, report->gaps.items[index].reason);
    for (enum trace_error error = 0; error < ERROR_COUNT; error++) {
        const struct loss *loss = &profile->losses[error];

        if (!loss->gaps)
            continue;
        text_printf(text, "%*" PRIu64 "  %s", LABEL_WIDTH - 2, loss->gaps, gap_reason(error));
        if (loss->nanoseconds)
            text_printf(text, " (%s)", short_duration(loss->nanoseconds).text);
        text_char(text, '\n');
    }
}

void report_text(struct text *text, const struct report *report)
{
    const struct profile *profile = report->profile;
    size_t start = text->size;

    print_label(text, report, "Recording");
    end_with_name(text, report, LABEL_WIDTH, report->recording);
    print_threads(text, report);
    print_time(text, report);
    print_label(text, report, "Instructions");
    text_printf(text, "%" PRIu64, profile->cost.instructions);
    if (profile->cost.cycles)
        text_printf(text, " in %s%" PRIu64 " cycles, IPC %.2f",
                    profile->timing.has_cyc ? "" : "about ", profile->cost.cycles,
                    instructions_per_cycle(&profile->cost));
    text_char(text, '\n');
    print_stacks(text, report);
    print_losses(text, report);
    wrap_lines(text, report, start, LABEL_WIDTH);
    text_char(text, '\n');
    function_table_text(text, report, profile->detail ? ROWS_DETAILED : ROWS_SELECTED);
    if (profile->detail)
        detail_text(text, report);
}
