/* The text that perf prints for each record. */
#include "decoder/perf_data/layout.h"
#include "output/dump/record_text.h"

#include <sys/mman.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define BYTES(array) ((struct bytes){(const uint8_t *)(array), sizeof(array)})

static const struct event timed = {
    .attr = {.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
             .sample_id_all = 1}};

static void name_address(void *self, struct text *text, uint64_t address)
{
    (void)self, (void)address;
    text_string(text, "patched+0x1");
}

/* By way of the record's bytes. */
static void assert_text(struct record record, const char *expected)
{
    byte_vector bytes = {0};
    struct text text = {0};

    record.event = &timed;
    record_encode(&bytes, &record);
    assert_null(record_parse(&record, (struct bytes){bytes.items, bytes.count}, &timed));
    record_text(&text, &record, &(struct symbol_namer){.append = name_address});
    text_char(&text, 0);
    assert_string_equal(text.data + strlen("PERF_RECORD_"), expected);
    text_free(&text);
    VECTOR_FREE(bytes);
}

static void text_of_maps_and_threads(void **state)
{
    const struct mmap_record map = {1,
                                    2,
                                    0x1000,
                                    0x2000,
                                    0,
                                    8,
                                    1,
                                    42,
                                    3,
                                    {2, {0xab, 0x01}},
                                    PROT_READ | PROT_EXEC,
                                    MAP_PRIVATE,
                                    "/bin/a"};

    (void)state;
    assert_text((struct record){.type = PERF_RECORD_MMAP, .mmap = map},
                "MMAP 1/2: [0x1000(0x2000) @ 0]: x /bin/a\n");
    assert_text((struct record){.type = PERF_RECORD_MMAP2, .mmap = map},
                "MMAP2 1/2: [0x1000(0x2000) @ 0 08:01 42 3]: r-xp /bin/a\n");
    assert_text((struct record){.type = PERF_RECORD_MMAP2,
                                .misc = PERF_RECORD_MISC_MMAP_BUILD_ID,
                                .mmap = map},
                "MMAP2 1/2: [0x1000(0x2000) @ 0 <ab01>]: r-xp /bin/a\n");
    assert_text((struct record){.type = PERF_RECORD_COMM,
                                .misc = PERF_RECORD_MISC_COMM_EXEC,
                                .comm = {1, 2, "a"}},
                "COMM exec: a:1/2\n");
    assert_text((struct record){.type = PERF_RECORD_FORK, .task = {1, 2, 3, 4, 0}},
                "FORK(1:3):(2:4)\n");
    assert_text((struct record){.type = PERF_RECORD_SWITCH}, "SWITCH IN         \n");
    assert_text((struct record){.type = PERF_RECORD_SWITCH_CPU_WIDE,
                                .misc = PERF_RECORD_MISC_SWITCH_OUT,
                                .thread = {1, 2}},
                "SWITCH_CPU_WIDE OUT          next pid/tid:     1/2    \n");
    assert_text((struct record){.type = PERF_RECORD_ITRACE_START, .thread = {1, 2}},
                "ITRACE_START pid: 1 tid: 2\n");
}

static void text_of_other_records(void **state)
{
    static const uint64_t links[10] = {4, 0xf0};
    static const uint8_t code[17] = {0x90};

    (void)state;
    assert_text((struct record){.type = PERF_RECORD_LOST, .lost = {1, 9}}, "LOST lost 9\n");
    assert_text((struct record){.type = PERF_RECORD_AUX, .aux = {0, 16, 5}},
                "AUX offset: 0 size: 0x10 flags: 0x5 [TP]\n");
    assert_text((struct record){.type = PERF_RECORD_AUX_OUTPUT_HW_ID, .hardware_id = 3},
                "AUX_OUTPUT_HW_ID hw_id: 0x3\n");
    assert_text((struct record){.type = PERF_RECORD_CGROUP, .cgroup = {5, "/a"}},
                "CGROUP cgroup: 5 /a\n");
    assert_text((struct record){.type = PERF_RECORD_BPF_EVENT, .bpf = {1, 0, 6, 0}},
                "BPF_EVENT type 1, flags 0, id 6\n");
    assert_text((struct record){.type = PERF_RECORD_KSYMBOL, .ksymbol = {0xff, 8, 1, 0, "p"}},
                "KSYMBOL addr ff len 8 type 1 flags 0x0 name p\n");
    assert_text((struct record){.type = PERF_RECORD_NAMESPACES, .namespaces = {1, 2, BYTES(links)}},
                "NAMESPACES 1/2 - nr_namespaces: 5\n"
                "\t\t[0/net: 4/0xf0, 1/uts: 0/0, 2/ipc: 0/0, 3/pid: 0/0, \n\t\t 4/user: 0/0]\n");
    assert_text(
        (struct record){.type = PERF_RECORD_TEXT_POKE, .text_poke = {0xff, {0}, BYTES(code)}},
        "TEXT_POKE ff patched+0x1 old len 0 new len 17\n"
        "            New bytes: 90 00 00 00 00 00 00 00 00 00 00 00 00 00 00 00\n"
        "            New bytes: 00\n");
    assert_text((struct record){.type = RECORD_FINISHED_ROUND}, "FINISHED_ROUND\n");
    assert_text((struct record){.type = 63}, "UNKNOWN\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_of_maps_and_threads),
        cmocka_unit_test(text_of_other_records),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
