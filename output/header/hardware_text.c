#include "output/header/hardware_text.h"

#include <inttypes.h>

/* perf cuts the list of a node's memory blocks at this length. */
#define BLOCK_LIST_LIMIT 99

static const char *take_string(struct codec *section)
{
    const char *string;

    codec_sized_string(section, &string);
    return string;
}

static uint32_t take_u32(struct codec *section)
{
    return (uint32_t)codec_take_number(section, 4);
}

/* Counts down the entries of a list. A list ends early if its section is cut short. */
static bool has_next_entry(const struct codec *section, uint32_t *left)
{
    return section->input.size && (*left)--;
}

/* `text` may be NULL, to skip the list. */
static void siblings_text(struct text *text, struct codec *section, const char *label)
{
    for (uint32_t left = take_u32(section); has_next_entry(section, &left);) {
        const char *cpus = take_string(section);

        if (text)
            text_printf(text, "# sibling %-7s : %s\n", label, cpus);
    }
}

/*
 * The section holds the CPUs of each socket and of each core. Newer versions of perf add each CPU's
 * core and socket IDs, and then the same for dies. perf prints them in another order.
 */
void cpu_topology_text(struct text *text, struct codec *section, uint32_t cpu_count)
{
    struct codec threads, cpu_ids = {0}, dies = {0};
    bool has_dies;

    siblings_text(text, section, "sockets");
    threads = *section;
    siblings_text(NULL, section, "threads");
    codec_items(section, &cpu_ids.input, cpu_count, 8);
    has_dies = section->input.size >= 4 && load_u32(section->input.data);
    siblings_text(text, section, "dies");
    codec_items(section, &dies.input, cpu_count, 4);
    siblings_text(text, &threads, "threads");
    if (!cpu_ids.input.size)
        text_string(text, "# Core ID and Socket ID information is not available\n");
    for (unsigned cpu = 0; cpu_ids.input.size; cpu++) {
        text_printf(text, "# CPU %u: Core ID %d, ", cpu, (int32_t)take_u32(&cpu_ids));
        if (has_dies)
            text_printf(text, "Die ID %d, ", (int32_t)take_u32(&dies));
        text_printf(text, "Socket ID %d\n", (int32_t)take_u32(&cpu_ids));
    }
}

void numa_topology_text(struct text *text, struct codec *section)
{
    for (uint32_t left = take_u32(section); has_next_entry(section, &left);) {
        uint32_t node = take_u32(section);
        uint64_t total = codec_take_number(section, 8), unused = codec_take_number(section, 8);

        text_printf(text, "# node%u meminfo  : total = %" PRIu64 " kB, free = %" PRIu64 " kB\n",
                    node, total, unused);
        text_printf(text, "# node%u cpu list : %s\n", node, take_string(section));
    }
}

void hybrid_topology_text(struct text *text, struct codec *section)
{
    text_string(text, "# hybrid cpu system:\n");
    for (uint32_t left = take_u32(section); has_next_entry(section, &left);) {
        const char *pmu = take_string(section);

        text_printf(text, "# %s cpu list : %s\n", pmu, take_string(section));
    }
}

static bool has_bit(struct bytes bitmap, size_t bit)
{
    return bit / 8 < bitmap.size && bitmap.data[bit / 8] >> bit % 8 & 1;
}

/* Such as "0-17,32". */
static void ranges_text(struct text *text, struct bytes bitmap)
{
    size_t start = text->size, limit = start + BLOCK_LIST_LIMIT;

    for (size_t bit = 0; bit < 8 * bitmap.size && text->size < limit; bit++) {
        if (!has_bit(bitmap, bit))
            continue;
        if (!bit || !has_bit(bitmap, bit - 1))
            text_printf(text, "%s%zu", text->size > start ? "," : "", bit);
        else if (!has_bit(bitmap, bit + 1))
            text_printf(text, "-%zu", bit);
    }
    if (text->size > limit)
        text->size = limit;
}

static void memory_node_text(struct text *text, struct codec *section, uint64_t block_size)
{
    uint64_t node = codec_take_number(section, 8), size = 0;
    struct bytes blocks;

    codec_skip(section, 8);
    codec_items(section, &blocks, (codec_take_number(section, 8) + 63) / 64, 8);
    for (size_t word = 0; word < word_count(blocks); word++)
        size += block_size * (uint64_t)__builtin_popcountll(word_at(blocks, word));
    text_printf(text, "#  %3" PRIu64 " [", node);
    text_byte_size(text, size);
    text_string(text, "]: ");
    ranges_text(text, blocks);
    text_char(text, '\n');
}

void memory_topology_text(struct text *text, struct codec *section)
{
    uint64_t block_size;
    uint32_t left;

    codec_skip(section, 8); /* the version */
    block_size = codec_take_number(section, 8);
    left = (uint32_t)codec_take_number(section, 8);
    text_printf(text, "# memory nodes (nr %u, block size 0x%" PRIx64 "):\n", left, block_size);
    while (has_next_entry(section, &left))
        memory_node_text(text, section, block_size);
}

void cache_text(struct text *text, struct codec *section)
{
    text_string(text, "# CPU cache info:\n");
    codec_skip(section, 4); /* the version */
    for (uint32_t left = take_u32(section); has_next_entry(section, &left);) {
        text_printf(text, "#  L%u ", take_u32(section));
        codec_skip(section, 3 * 4); /* line size, sets, ways */
        text_printf(text, "%-15s ", take_string(section));
        text_printf(text, "%8s ", take_string(section));
        text_printf(text, "[%s]\n", take_string(section));
    }
}

/* If `pmu` is NULL, the section has the PMU's name after its capabilities. */
static void capabilities_text(struct text *text, struct codec *section, const char *pmu)
{
    struct text list = {0};

    for (uint32_t left = take_u32(section); has_next_entry(section, &left);) {
        text_printf(&list, "%s%s=", list.size ? ", " : "", take_string(section));
        text_string(&list, take_string(section));
    }
    if (!list.size)
        text_string(&list, "not available");
    text_printf(text, "# %s pmu capabilities: %.*s\n", pmu ? pmu : take_string(section),
                (int)list.size, list.data);
    text_free(&list);
}

void cpu_pmu_capabilities_text(struct text *text, struct codec *section)
{
    capabilities_text(text, section, "cpu");
}

void pmu_capabilities_text(struct text *text, struct codec *section)
{
    for (uint32_t left = take_u32(section); has_next_entry(section, &left);)
        capabilities_text(text, section, NULL);
}
