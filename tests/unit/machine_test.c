/* What side-band records do to threads and to guests, seen through views. */
#include "tests/support/machine_bench.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void fork_task(struct machine *machine, int32_t pid, int32_t tid, int32_t parent)
{
    machine_apply(
        machine, &(struct record){.type = PERF_RECORD_FORK, .task = {pid, parent, tid, parent, 0}});
}

static void threads_share_maps_and_processes_copy_them(void **state)
{
    struct machine_bench *bench = *state;
    struct machine *machine = bench->machine;

    write_code(bench, "app", TEXT, "_Z4workv");
    assert_string_equal(view_of(machine, 0, 0).comm, "swapper");
    assert_string_equal(view_of(machine, 7, 7).comm, ":7");
    machine_apply(machine, &(struct record){.type = PERF_RECORD_COMM, .comm = {7, 7, "app"}});
    map_code(machine, 7, TEXT, 0x1000, "/app");
    fork_task(machine, 7, 8, 7);
    fork_task(machine, 9, 9, 7);

    struct view before = view_of(machine, 7, 8);

    map_code(machine, 7, TEXT, 0, "//anon");
    assert_place(before, TEXT, "work() /app");
    assert_place(view_of(machine, 7, 8), TEXT, "- /tmp/perf-7.map");
    assert_place(view_of(machine, 9, 9), TEXT, "work() /app");
    assert_string_equal(view_of(machine, 9, 9).comm, "app");
    assert_int_equal(machine_thread(machine, 9, 9)->index, 3);
}

static void a_thread_joins_its_process_late_and_a_reused_tid_starts_afresh(void **state)
{
    struct machine *machine = ((struct machine_bench *)*state)->machine;
    struct thread *early = machine_thread(machine, -1, 8);

    map_code(machine, 7, TEXT, 0, "/gone");
    assert_place(thread_view(early), TEXT, "- -");
    assert_ptr_equal(machine_thread(machine, 7, 8), early);
    assert_place(thread_view(early), TEXT, "- /gone");
    fork_task(machine, 8, 8, 1);
    assert_place(view_of(machine, 8, 8), TEXT, "- -");
    machine_apply(machine,
                  &(struct record){.type = PERF_RECORD_EXIT, .task = {.pid = 8, .tid = 8}});
    assert_null(machine_find_thread(machine, 8, 8));
}

static void records_of_an_unnamed_guest_go_to_the_default_one_or_nowhere(void **state)
{
    struct machine_bench *bench = *state;
    const struct record comm = {.type = PERF_RECORD_COMM,
                                .cpumode = PERF_RECORD_MISC_GUEST_USER,
                                .sample.pid = -1,
                                .comm = {7, 7, "inside"}};
    struct machine *hosts[] = {
        bench->machine,
        machine_new(&(struct dso_options){.guest_kallsyms = bench->kallsyms, .guest_code = true},
                    NULL)};

    for (size_t index = 0; index < COUNT_OF(hosts); index++) {
        machine_apply(hosts[index], &comm);
        note_build_id(hosts[index], PERF_RECORD_MISC_GUEST_USER, "/app", 1);
        assert_null(machine_find_thread(hosts[index], 7, 7));
        assert_int_equal(dsos_recorded_id(&hosts[index]->dsos, "/app").size, 0);
    }

    struct machine *guest = machine_default_guest(hosts[1]);

    assert_string_equal(view_of(guest, 7, 7).comm, "inside");
    assert_int_equal(dsos_recorded_id(&guest->dsos, "/app").size, 1);
    machine_free(hosts[1]);
}

static void with_guest_code_a_record_makes_its_guest(void **state)
{
    struct machine *host = machine_new(&(struct dso_options){.guest_code = true}, NULL);

    (void)state;
    machine_apply(host, &(struct record){.type = PERF_RECORD_COMM,
                                         .cpumode = PERF_RECORD_MISC_GUEST_USER,
                                         .sample.pid = 50,
                                         .comm = {7, 7, "inside"}});
    assert_non_null(machine_find_guest(host, 50));
    assert_string_equal(view_of(machine_find_guest(host, 50), 7, 7).comm, "inside");
    machine_free(host);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(threads_share_maps_and_processes_copy_them),
        MACHINE_TEST(a_thread_joins_its_process_late_and_a_reused_tid_starts_afresh),
        MACHINE_TEST(records_of_an_unnamed_guest_go_to_the_default_one_or_nowhere),
        MACHINE_TEST(with_guest_code_a_record_makes_its_guest),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
