/* What the tracing data of a recording tells its events. */
#include "decoder/perf_data/tracepoints.h"
#include "tests/support/sched_switch.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define NEXT_PID_OFFSET 12
/* The empty lists that follow the last format. */
#define TRAILER_SIZE 16

static const struct event *add(struct event_list *events, uint64_t id, const char *name)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .config = id};

    return event_list_add(events, &attr, name);
}

static void describe(struct event_list *events, size_t missing_bytes)
{
    struct text storage = {0};
    struct bytes data = sched_switch_description(&storage);

    tracepoints_describe(events, (struct bytes){data.data, data.size - missing_bytes});
    text_free(&storage);
}

static void assert_undescribed(const struct event *event)
{
    assert_string_equal(event->name, "unknown tracepoint");
    assert_null(event->trace_format);
    assert_int_equal(event->next_pid_offset, 0);
}

static void all_events_of_a_tracepoint_get_its_format_and_keep_their_names(void **state)
{
    struct event_list events = {0};
    const struct event *named = add(&events, SCHED_SWITCH_ID, "mine");
    const struct event *unnamed = add(&events, SCHED_SWITCH_ID, NULL);

    (void)state;
    describe(&events, 0);
    assert_string_equal(named->name, "mine");
    assert_string_equal(unnamed->name, "sched:sched_switch");
    assert_int_equal(named->next_pid_offset, NEXT_PID_OFFSET);
    assert_int_equal(unnamed->next_pid_offset, NEXT_PID_OFFSET);
    event_list_free(&events);
}

static void the_format_of_another_tracepoint_is_passed_over(void **state)
{
    struct event_list events = {0};
    const struct event *event = add(&events, SCHED_SWITCH_ID + 1, NULL);

    (void)state;
    describe(&events, 0);
    assert_undescribed(event);
    event_list_free(&events);
}

static void a_format_counts_only_if_it_is_whole(void **state)
{
    struct event_list events = {0};
    const struct event *event = add(&events, SCHED_SWITCH_ID, NULL);

    (void)state;
    describe(&events, TRAILER_SIZE + 1);
    assert_undescribed(event);
    describe(&events, TRAILER_SIZE);
    assert_int_equal(event->next_pid_offset, NEXT_PID_OFFSET);
    event_list_free(&events);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_events_of_a_tracepoint_get_its_format_and_keep_their_names),
        cmocka_unit_test(the_format_of_another_tracepoint_is_passed_over),
        cmocka_unit_test(a_format_counts_only_if_it_is_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
