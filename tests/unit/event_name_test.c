/* The name of an event that its recording does not name. */
#include "decoder/perf_data/event.h"

#include <stdlib.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void assert_name(struct perf_event_attr attr, const char *expected)
{
    char *name = event_default_name(&attr);

    assert_string_equal(name, expected);
    free(name);
}

static void names_from_attributes(void **state)
{
    (void)state;
    assert_name((struct perf_event_attr){.exclude_guest = 1}, "cycles");
    assert_name((struct perf_event_attr){0}, "cycles:HG");
    assert_name((struct perf_event_attr){.config = 4, .exclude_kernel = 1, .exclude_hv = 1},
                "branches:u");
    assert_name((struct perf_event_attr){.type = 1, .precise_ip = 2, .exclude_guest = 1},
                "cpu-clock:ppH");
    assert_name((struct perf_event_attr){.type = 3, .config = 0x10000, .exclude_guest = 1},
                "L1-dcache-load-misses");
    assert_name((struct perf_event_attr){.type = 3, .config = 0x104, .exclude_guest = 1},
                "invalid-cache");
    assert_name((struct perf_event_attr){.type = 3, .config = 7, .exclude_guest = 1},
                "unknown-ext-hardware-cache-type");
    assert_name((struct perf_event_attr){.type = 3, .config = 0x300, .exclude_guest = 1},
                "unknown-ext-hardware-cache-op");
    assert_name((struct perf_event_attr){.type = 3, .config = 0x20000, .exclude_guest = 1},
                "unknown-ext-hardware-cache-result");
    assert_name((struct perf_event_attr){.type = 4, .config = 0xc4, .exclude_host = 1},
                "raw 0xc4:G");
    assert_name(
        (struct perf_event_attr){.type = 5, .bp_type = 3, .bp_addr = 16, .exclude_guest = 1},
        "mem:0x10:rw");
    assert_name((struct perf_event_attr){.type = 8}, "unknown attr type: 8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_from_attributes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
