#include "cmd/cli/stand_in.h"

#include "decoder/input/recording.h"

#include <sys/stat.h>

enum options_verdict options_judge(const struct command *command, const struct option_group *groups,
                                   int argc, char **argv)
{
    char **copy =
        memcpy(allocate((size_t)argc + 1, sizeof(*copy)), argv, (size_t)argc * sizeof(*copy));
    /* A repeated option is no reason to hand over to perf, which would drop it in silence. */
    struct command_line line = {.command = command, .groups = groups, .keeps_last = true};
    struct failure failure;
    enum options_verdict verdict = options_try(&line, argc, copy, &failure);

    free(copy);
    return verdict;
}

static bool note_foreign_trace(void *self, const struct record *record)
{
    bool *foreign = self;

    if (record->type == RECORD_AUXTRACE_INFO)
        *foreign = record->auxtrace_info.type != AUXTRACE_INTEL_PT;
    else if (record->type == RECORD_TRACING_DATA || record->type == RECORD_STAT_CONFIG)
        *foreign = true;
    /* All of these come before the first data. */
    return !*foreign && record->type != PERF_RECORD_SAMPLE && record->type != RECORD_AUXTRACE &&
           record->type != RECORD_FINISHED_INIT;
}

static bool needs_perf(struct recording *recording)
{
    const struct event_list *list = recording_events(recording);
    bool foreign = recording_features(recording)->sections[FEATURE_STAT].data != NULL;

    for (size_t index = 0; index < list->events.count; index++)
        foreign |= list->events.items[index]->attr.type == PERF_TYPE_TRACEPOINT;
    if (!foreign)
        recording_scan(recording, note_foreign_trace, &foreign);
    return foreign;
}

bool input_suits_pttool(const struct source_options *options)
{
    const char *path = source_input(options);
    struct stat status;
    struct failure failure;

    if (options->raw.path || source_is_piped(options) || stat(path, &status) != 0 ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return true;

    struct recording *recording = recording_open(path, true, &failure);

    if (!recording)
        return true;

    bool suits = !needs_perf(recording);

    recording_close(recording);
    return suits;
}
