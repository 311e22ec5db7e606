/* The names that perf gives to events by their attributes. */
#include "decoder/perf_data/event.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>

static const char *hardware_name(uint64_t config)
{
    static const char *const names[] = {
        "cycles",
        "instructions",
        "cache-references",
        "cache-misses",
        "branches",
        "branch-misses",
        "bus-cycles",
        "stalled-cycles-frontend",
        "stalled-cycles-backend",
        "ref-cycles",
    };
    uint32_t counter = (uint32_t)config; /* the rest names the PMU of a hybrid processor */

    return counter < COUNT_OF(names) ? names[counter] : "unknown-hardware";
}

static const char *software_name(uint64_t config)
{
    static const char *const names[] = {
        "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
        "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy",
    };

    return config < COUNT_OF(names) ? names[config] : "unknown-software";
}

static char *cache_name(uint64_t config)
{
    static const struct {
        const char *name;
        uint8_t operations; /* a bit for each that the cache has */
    } caches[] = {{"L1-dcache", 7}, {"L1-icache", 5}, {"LLC", 7}, {"dTLB", 7},
                  {"iTLB", 1},      {"branch", 1},    {"node", 7}};
    static const char *const results[][2] = {
        {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};
    uint8_t cache = (uint8_t)config, operation = (uint8_t)(config >> 8);
    uint8_t result = (uint8_t)(config >> 16);

    if (cache >= COUNT_OF(caches))
        return copy_string("unknown-ext-hardware-cache-type");
    if (operation >= COUNT_OF(results))
        return copy_string("unknown-ext-hardware-cache-op");
    if (result >= COUNT_OF(results[0]))
        return copy_string("unknown-ext-hardware-cache-result");
    if (!(caches[cache].operations >> operation & 1))
        return copy_string("invalid-cache");
    return format_string("%s-%s", caches[cache].name, results[operation][result]);
}

/* The name without modifiers, or NULL for the types that take none. */
static char *plain_name(const struct perf_event_attr *attr)
{
    switch (attr->type) {
    case PERF_TYPE_HARDWARE:
        return copy_string(hardware_name(attr->config));
    case PERF_TYPE_SOFTWARE:
        return copy_string(software_name(attr->config));
    case PERF_TYPE_HW_CACHE:
        return cache_name(attr->config);
    case PERF_TYPE_RAW:
        return format_string("raw 0x%" PRIx64, (uint64_t)attr->config);
    case PERF_TYPE_BREAKPOINT:
        return format_string("mem:0x%" PRIx64 ":%s%s%s", (uint64_t)attr->bp_addr,
                             attr->bp_type & HW_BREAKPOINT_R ? "r" : "",
                             attr->bp_type & HW_BREAKPOINT_W ? "w" : "",
                             attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
    default:
        return NULL;
    }
}

char *event_default_name(const struct perf_event_attr *attr)
{
    bool some_levels = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    /* Host and guest go unsaid when they are what perf would assume beside the other modifiers. */
    bool machines = attr->exclude_host || attr->exclude_guest == (some_levels || attr->precise_ip);
    char *plain = plain_name(attr), *name, modifiers[16];

    if (!plain && attr->type == PERF_TYPE_TRACEPOINT)
        return copy_string("unknown tracepoint");
    if (!plain)
        return format_string("unknown attr type: %d", (int)attr->type);
    snprintf(modifiers, sizeof(modifiers), "%s%s%s%.*s%s%s",
             some_levels && !attr->exclude_kernel ? "k" : "",
             some_levels && !attr->exclude_user ? "u" : "",
             some_levels && !attr->exclude_hv ? "h" : "", (int)attr->precise_ip, "ppp",
             machines && !attr->exclude_host ? "H" : "",
             machines && !attr->exclude_guest ? "G" : "");
    name = format_string("%s%s%s", plain, *modifiers ? ":" : "", modifiers);
    free(plain);
    return name;
}
