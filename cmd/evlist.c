/* pttool evlist: the events of a recording. */
#include "cmd/cli/stand_in.h"
#include "decoder/input/recording.h"
#include "output/header/attr_text.h"

#include <inttypes.h>

extern const struct command evlist_command;

struct evlist_options {
    struct client client;
    bool frequency, verbose, groups;
};

static const struct option_spec evlist_specs[] = {
    {'F', "freq", NULL, "show each event's sampling frequency or period",
     SETS_FLAG(struct evlist_options, frequency)},
    {'v', "verbose", NULL, "show all of each event's attributes",
     SETS_FLAG(struct evlist_options, verbose)},
    {'g', "group", NULL, "show each group of events on one line",
     SETS_FLAG(struct evlist_options, groups)},
    {0, "trace-fields", NULL, NULL, IS_REFUSED},
    {0},
};

/* clang-format off */
#define EVLIST_GROUPS(options)                                                                     \
    {{"Output", evlist_specs, options}, RECORDING_GROUPS(&(options)->client), {0}}
/* clang-format on */

static const struct event_group *group_led_by(const struct features *features, size_t index)
{
    VECTOR_EACH (group, features->groups)
        if (group->first == index && group->count > 1)
            return group;
    return NULL;
}

static void event_line(struct text *text, const struct event *event,
                       const struct evlist_options *options)
{
    text_string(text, event->name);
    if (options->verbose) {
        text_string(text, ": ");
        attr_text(text, &event->attr, event->name, ": ");
    } else if (options->frequency) {
        text_printf(text, ": sample_%s=%" PRIu64, event->attr.freq ? "freq" : "period",
                    (uint64_t)event->attr.sample_period);
    }
}

static void list_events(const struct recording *recording, const struct evlist_options *options)
{
    const struct event_list *list = recording_events(recording);
    bool has_tracepoint = false, has_group = false;
    struct text text = {0};
    size_t shown = 0;

    for (size_t index = 0; index < list->events.count; index++) {
        const struct event_group *group = group_led_by(recording_features(recording), index);

        has_tracepoint |= list->events.items[index]->attr.type == PERF_TYPE_TRACEPOINT;
        has_group |= group != NULL;
        if (index < shown)
            continue;
        if (group && options->groups) {
            group_text(&text, group, list);
            shown = index + group->count;
        } else {
            event_line(&text, list->events.items[index], options);
        }
        text_char(&text, '\n');
        text_flush(&text, stdout);
    }
    text_free(&text);
    if (has_tracepoint)
        puts("# Tip: use 'perf evlist --trace-fields' to show fields for tracepoint events");
    if (has_group && !options->groups)
        puts("# Tip: use 'perf evlist -g' to show group information");
}

static int run_evlist(int argc, char **argv)
{
    struct evlist_options options = {.client = client_new()};
    const struct option_group groups[] = EVLIST_GROUPS(&options);
    struct command_line line = {
        .command = &evlist_command, .groups = groups, .pt = options.client.pt};
    struct failure failure;
    int status = STATUS_OK;

    if (!options_parse(&line, argc, argv)) {
        status = line.status;
    } else if (options.groups && (options.verbose || options.frequency)) {
        fail(&failure, "--group goes with neither --verbose nor --freq");
        status = report_failure(&failure);
    } else if (client_open_records(&options.client, &failure)) {
        list_events(options.client.pt->recording, &options);
        status = client_conclude_unread(&options.client);
    } else {
        status = report_failure(&failure);
    }
    client_close(&options.client);
    return status;
}

static bool can_stand_in(int argc, char **argv)
{
    struct evlist_options options = {.client = client_new()};
    const struct option_group groups[] = EVLIST_GROUPS(&options);
    struct command_line line = {
        .command = &evlist_command, .groups = groups, .pt = options.client.pt};
    bool can = options_judge(&line, argc, argv) != OPTIONS_LACKING;

    client_close(&options.client);
    return can;
}

const struct command evlist_command = {
    .name = "evlist",
    .summary = "list the events of a recording",
    .help = "usage: pttool evlist [-i FILE] [-F | -v | -g]\n"
            "\n"
            "  pttool evlist -i trace.data       the names of the events\n"
            "  pttool evlist -v -i trace.data    how each was set up\n",
    .run = run_evlist,
    .can_stand_in = can_stand_in,
};
