/* The text of --header for the features that only real machines record. */
#include "output/header/attr_text.h"
#include "output/header/header_text.h"
#include "tests/support/memory_file.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Words of the description: 4:N and 8:N are numbers of that size, and all others are strings. */
static void build_section(byte_vector *bytes, const char *description)
{
    struct codec codec = codec_writer(bytes);
    char *copy = copy_string(description), *rest = copy;

    for (const char *word; (word = strsep(&rest, " "));) {
        if (word[1] == ':')
            codec_put_number(&codec, strtoull(word + 2, NULL, 0), (size_t)(word[0] - '0'));
        else
            codec_sized_string(&codec, &word);
    }
    free(copy);
}

static void print_header(struct text *text, const struct features *features, bool pipe,
                         struct header_style style)
{
    struct memory_file file;

    memory_file_begin(&file, &(struct writer_options){.pipe = pipe, .features = features});
    memory_file_event(&file, "cycles", 1, 0);
    memory_file_event(&file, "faults", 2, 0);
    assert_true(memory_file_open(&file));
    text->size = 0;
    header_text(text, file.recording, style);
    text_char(text, 0);
    memory_file_free(&file);
}

static void assert_holds(const struct text *text, const char *lines)
{
    if (!strstr(text->data, lines))
        assert_string_equal(text->data, lines);
}

static const struct {
    enum feature feature;
    const char *section, *lines;
} cases[] = {
    {FEATURE_HOSTNAME, "box", "# hostname : box\n"},
    {FEATURE_TOTAL_MEMORY, "8:512", "# total memory : 512 kB\n"},
    {FEATURE_COMMAND_LINE, "4:2 perf it's", "# cmdline : perf it\\'s \n"},
    {FEATURE_CPU_TOPOLOGY, "4:1 0-1 4:1 0,1",
     "# sibling sockets : 0-1\n# sibling threads : 0,1\n"
     "# Core ID and Socket ID information is not available\n"},
    {FEATURE_CPU_TOPOLOGY, "4:0 4:0 4:3 4:1", "# CPU 0: Core ID 3, Socket ID 1\n"},
    {FEATURE_CPU_TOPOLOGY, "4:0 4:1 0 4:3 4:1 4:1 0-7 4:2",
     "# sibling dies    : 0-7\n# sibling threads : 0\n# CPU 0: Core ID 3, Die ID 2, Socket ID 1\n"},
    {FEATURE_NUMA_TOPOLOGY, "4:1 4:0 8:9 8:4 0-3",
     "# node0 meminfo  : total = 9 kB, free = 4 kB\n# node0 cpu list : 0-3\n"},
    {FEATURE_PMU_MAPPINGS, "4:2 4:4 cpu 4:8 intel_pt", "# pmu mappings: cpu = 4, intel_pt = 8\n"},
    {FEATURE_PMU_MAPPINGS, "4:0", "# pmu mappings: not available\n"},
    {FEATURE_GROUPS, "4:1 {anon_group} 4:0 4:2", "# group: {cycles,faults}\n"},
    {FEATURE_CACHE, "4:1 4:1 4:2 4:64 4:1 4:8 Unified 256K 0-1",
     "#  L2 Unified             256K [0-1]\n"},
    {FEATURE_SAMPLE_TIME, "8:1000000000 8:1002500000",
     "# time of last sample : 1.002500\n# sample duration :      2.500 ms\n"},
    {FEATURE_MEMORY_TOPOLOGY, "8:1 8:0x8000000 8:1 8:0 8:8 8:8 8:0x87",
     "# memory nodes (nr 1, block size 0x8000000):\n#    0 [512M]: 0-2,7\n"},
    {FEATURE_CLOCK_RESOLUTION, "8:1", "# clockid frequency: 1000 MHz\n"},
    {FEATURE_DIRECTORY, "8:1", "# directory data version : 1\n"},
    {FEATURE_CPU_PMU_CAPABILITIES, "4:2 branches 32 max_precise 3",
     "# cpu pmu capabilities: branches=32, max_precise=3\n"},
    {FEATURE_CLOCK_DATA, "4:1 4:1 8:86400000001000 8:2000000003",
     "# clockid: monotonic (1)\n# reference time: 1970-01-02 00:00:00.000001 = 86400.000001 (TOD) "
     "= "
     "2.000000003 (monotonic)\n"},
    {FEATURE_HYBRID_TOPOLOGY, "4:1 cpu_atom 4-7",
     "# hybrid cpu system:\n# cpu_atom cpu list : 4-7\n"},
    {FEATURE_PMU_CAPABILITIES, "4:1 4:1 mtc 1 intel_pt", "# intel_pt pmu capabilities: mtc=1\n"},
};

static void each_feature_prints_as_in_perf(void **state)
{
    struct text text = {0};

    (void)state;
    setenv("TZ", "UTC", true);
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct features features = {.cpus_available = 1};
        byte_vector bytes = {0};

        build_section(&bytes, cases[index].section);
        features.sections[cases[index].feature] = (struct bytes){bytes.items, bytes.count};
        print_header(&text, &features, false, (struct header_style){.full = true});
        assert_holds(&text, cases[index].lines);
        /* A count of billions ends with its section. */
        for (size_t at = 0; at < 4 && at < bytes.count; at++)
            bytes.items[at] = 0xff;
        print_header(&text, &features, false, (struct header_style){.full = true});
        assert_in_range(text.size, 1, 4000);
        VECTOR_FREE(bytes);
    }
    text_free(&text);
}

static void a_pipes_features_follow_the_header(void **state)
{
    const struct features features = {.hostname = "box",
                                      .sections[FEATURE_CACHE] = {(const uint8_t *)"", 1}};
    struct text text = {0};

    (void)state;
    print_header(&text, &features, true, (struct header_style){0});
    assert_holds(&text, "# feat offset    : 0\n# ========\n#\n# hostname : box\n");
    assert_holds(&text, "# CACHE info available, use -I to display\n");
    print_header(&text, &features, true, (struct header_style){.only = true});
    assert_null(strstr(text.data, "hostname"));
    text_free(&text);
}

static void attributes_print_by_name(void **state)
{
    const struct perf_event_attr attr = {.type = PERF_TYPE_HW_CACHE,
                                         .config = 0x10002,
                                         .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CPU,
                                         .watermark = 1,
                                         .precise_ip = 3,
                                         .mmap_data = 1,
                                         .text_poke = 1,
                                         .sample_regs_intr = 0xff,
                                         .clockid = -1};
    struct text text = {0};

    (void)state;
    attr_text(&text, &attr, "name", ": ");
    text_char(&text, 0);
    assert_string_equal(
        text.data,
        "type: 3 (PERF_TYPE_HW_CACHE), config: 0x10002 (PERF_COUNT_HW_CACHE_RESULT_MISS | "
        "PERF_COUNT_HW_CACHE_OP_READ | PERF_COUNT_HW_CACHE_LL), sample_type: IP|CPU, watermark: 1, "
        "precise_ip: 3, mmap_data: 1, text_poke: 1, clockid: -1, sample_regs_intr: 0xff");
    text_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_feature_prints_as_in_perf),
        cmocka_unit_test(a_pipes_features_follow_the_header),
        cmocka_unit_test(attributes_print_by_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
