#include "output/diff/page.h"

#include <inttypes.h>
#include <math.h>

enum {
    COUNT_WIDTH = 12
};

static void put_change(const struct page *page, const struct change *change)
{
    struct text *text = page->text;

    for (unsigned side = 0; side < SIDES; side++)
        text_printf(text, " %*" PRIu64, COUNT_WIDTH - 3, change->calls[side]);
    for (unsigned side = 0; side < SIDES; side++)
        text_printf(text, " %*" PRIu64, COUNT_WIDTH + 3, change->instructions[side]);
    if (isinf(change->percent))
        text_printf(text, " %9s", "new");
    else if (!change->calls[SIDE_B] && !change->instructions[SIDE_B])
        text_printf(text, " %9s", "gone");
    else
        text_printf(text, fabs(change->percent) < 10 ? " %+8.2f%%" : " %+8.0f%%", change->percent);
    text_string(text, "  ");
    page_function(text, change->name);
    if (*change->which) {
        text_string(text, " [");
        page_function(text, change->which);
        text_char(text, ']');
    }
    page_library(text, change->library);
    text_char(text, '\n');
}

static void put_changes(const struct page *page)
{
    const struct comparison *comparison = page->comparison;
    size_t exceeding = comparison->exceeding_changes + comparison->others_differ;
    size_t count = exceeding ? exceeding : comparison->changes.count;
    size_t shown = page->style.limit && page->style.limit < count ? page->style.limit : count;

    if (!count)
        return;
    text_printf(page->text, "\n%s:\n %*s %*s %*s %*s %9s  function\n",
                exceeding ? "Functions that changed most" : "Changes within the threshold",
                COUNT_WIDTH - 3, "calls A", COUNT_WIDTH - 3, "calls B", COUNT_WIDTH + 3,
                "instructions A", COUNT_WIDTH + 3, "instructions B", "change");
    for (size_t index = 0; index < shown; index++)
        put_change(page, &comparison->changes.items[index]);
    if (shown < count)
        text_printf(page->text, "and %zu more; --limit 0 shows all\n", count - shown);
}

static void put_gaps(const struct page *page)
{
    static const char *const reasons[GAP_CAUSES] = {
        [GAP_OVERFLOW] = "lost trace in an overflow",
        [GAP_LOST] = "lost trace",
        [GAP_NO_CODE] = "cannot be followed where its code is missing",
        [GAP_WRONG_BUILD] = "ran another build of a file than the one at hand",
        [GAP_DAMAGE] = "is damaged, or does not match its code",
        [GAP_SNAPSHOT] = "holds only snapshots of the run",
        [GAP_CUT_SHORT] = "is cut short",
        [GAP_UNRECORDED] = "ran another program, a thread or generated code that was not recorded",
        [GAP_FILTERED] = "made calls that were not traced",
    };

    for (unsigned side = 0; side < SIDES; side++) {
        if (page->comparison->runs[side]->gap != GAP_NONE) {
            text_string(page->text, "  ");
            page_side_name(page, side);
            text_printf(page->text, ", %s\n", reasons[page->comparison->runs[side]->gap]);
        }
    }
}

static void put_inconclusive(const struct page *page)
{
    const struct comparison *comparison = page->comparison;

    if (!run_is_inconclusive(comparison->runs[SIDE_A]) &&
        !run_is_inconclusive(comparison->runs[SIDE_B])) {
        text_string(page->text, "other threads or stacks did different work meanwhile; name their "
                                "functions too with --function\n");
        put_changes(page);
        return;
    }
    text_string(page->text, "trace is missing");
    if (comparison->agreed_steps) {
        text_string(page->text, "; before the gap, ");
        page_thread(page, comparison->unknown_thread);
        text_string(page->text, " agrees for ");
        page_amount(page->text, comparison->agreed_steps, "step");
    }
    text_char(page->text, '\n');
    put_gaps(page);
}

static void put_count_verdict(const struct page *page)
{
    const struct comparison *comparison = page->comparison;

    if (comparison->exceeding_changes)
        page_amount(page->text, comparison->exceeding_changes, "function");
    else
        text_string(page->text, "no function");
    text_string(page->text, " changed");
    if (comparison->threshold > 0)
        text_printf(page->text, " by more than %g%%", comparison->threshold);
    text_char(page->text, '\n');
}

static void put_same_flow(const struct page *page)
{
    const struct traced_run *run = page->comparison->runs[SIDE_B];
    /* Rounded down, so that 100% is all. */
    double share = floor(10 * comparison_share(page->comparison)) / 10;

    page_amount(page->text, run_steps(run), "step");
    text_string(page->text, " in ");
    page_amount(page->text, run->threads.count, "thread");
    if (isnan(share))
        text_string(page->text, "; baselines do not say what share of the instructions that is\n");
    else
        text_printf(page->text, "; compared %s%g%% of the instructions\n",
                    share > 0 ? "" : "under ", fmax(share, 0.1));
}

void comparison_text(struct text *text, const struct comparison *comparison,
                     struct result_style style)
{
    static const char *const words[] = {"same", "different", "cannot tell"};
    const struct page page = {text, comparison, style};

    page_paint(&page, PAGE_BOLD);
    text_string(text, words[comparison->verdict]);
    page_paint(&page, PAGE_NORMAL);
    text_string(text, ": ");
    if (comparison->verdict == VERDICT_UNKNOWN) {
        put_inconclusive(&page);
        return;
    }
    if (comparison->by_function) {
        put_count_verdict(&page);
    } else if (comparison->verdict == VERDICT_DIFFERENT) {
        page_divergence(&page);
    } else {
        put_same_flow(&page);
    }
    put_changes(&page);
    if (!run_is_whole(comparison->runs[SIDE_A]) || !run_is_whole(comparison->runs[SIDE_B])) {
        text_string(text, "\nCounts are not compared, since trace is missing elsewhere:\n");
        put_gaps(&page);
    } else if (comparison->verdict == VERDICT_SAME) {
        put_gaps(&page);
    }
}
