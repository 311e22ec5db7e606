/* Where a sampled load or store found its data, from the code that an efficiency core gives. */
#include "synth/samples/pebs.h"
#include "synth/samples/samples.h"

#define FIELD(name, value) ((uint64_t)PERF_MEM_##name##_##value << PERF_MEM_##name##_SHIFT)

#define ALDER_LAKE_N 190
#define SIERRA_FOREST 175
#define GRAND_RIDGE 182
#define MEMORY_LOADS 0x5d0
#define MEMORY_STORES 0x6d0

enum core {
    GRACEMONT,
    CRESTMONT,
    OTHER_CORE,
};

static enum core core_of(const struct features *features)
{
    unsigned family;
    unsigned model;
    unsigned stepping;

    if (!features_cpu_model(features, &family, &model, &stepping) || family != 6)
        return OTHER_CORE;
    if (model == ALDER_LAKE_N)
        return GRACEMONT;
    return model == SIERRA_FOREST || model == GRAND_RIDGE ? CRESTMONT : OTHER_CORE;
}

static uint64_t level_of(enum core core, unsigned code)
{
    const uint64_t hit = FIELD(LVL, HIT);
    const uint64_t remote = FIELD(REMOTE, REMOTE);

    if (core == CRESTMONT && code >= 11 && code <= 13)
        return hit | remote | FIELD(LVLNUM, RAM);
    switch (code) {
    case 0:
        return FIELD(LVL, MISS) | FIELD(LVLNUM, L3);
    case 1:
        return hit | FIELD(LVL, L1) | FIELD(LVLNUM, L1);
    case 2:
        return hit | FIELD(LVL, LFB) | FIELD(LVLNUM, LFB);
    case 3:
        return hit | FIELD(LVL, L2) | FIELD(LVLNUM, L2);
    case 9:
        return hit | remote | FIELD(LVL, REM_CCE1) | FIELD(LVLNUM, L3);
    case 10:
    case 12:
        return hit | FIELD(LVL, LOC_RAM) | FIELD(LVLNUM, RAM);
    case 11:
        return hit | remote | FIELD(LVL, REM_RAM1) | FIELD(LVLNUM, L3);
    case 13:
        return hit | remote | FIELD(LVL, REM_RAM1) | FIELD(LVLNUM, RAM);
    case 14:
        return hit | FIELD(LVL, IO) | FIELD(LVLNUM, NA);
    case 15:
        return hit | FIELD(LVL, UNC) | FIELD(LVLNUM, NA);
    default:
        return hit | FIELD(LVL, L3) | FIELD(LVLNUM, L3);
    }
}

static uint64_t snoop_of(enum core core, unsigned code)
{
    /* A letter for each code: unknown, none, hit, modified, forwarded, x for a miss, or either. */
    static const char *const snoops[] = {
        [GRACEMONT] = "unnnnhmmfmhheenn", [CRESTMONT] = "unnnnxhfmmnnfmnn"};

    switch (snoops[core][code]) {
    case 'n':
        return FIELD(SNOOP, NONE);
    case 'h':
        return FIELD(SNOOP, HIT);
    case 'm':
        return FIELD(SNOOP, HITM);
    case 'f':
        return FIELD(SNOOPX, FWD);
    case 'x':
        return FIELD(SNOOP, MISS);
    case 'e':
        return FIELD(SNOOP, NONE) | FIELD(SNOOP, MISS);
    default:
        return FIELD(SNOOP, NA);
    }
}

uint64_t pebs_data_source(const struct features *features, const struct event *event,
                          const struct pebs_record *record)
{
    enum core core = core_of(features);
    uint16_t selector = (uint16_t)event->attr.config;

    if (core == OTHER_CORE || event->attr.type != PERF_TYPE_RAW ||
        (selector != MEMORY_LOADS && selector != MEMORY_STORES) ||
        !pebs_has(record, PEBS_MEMORY, PEBS_ACCESS))
        return FIELD(OP, NA) | FIELD(LVL, NA) | FIELD(LVLNUM, NA) | FIELD(SNOOP, NA) |
               FIELD(LOCK, NA) | FIELD(TLB, NA);

    uint64_t access = record->items[PEBS_MEMORY][PEBS_ACCESS];
    unsigned code = access & 0xf;
    /* Three flags follow the code, which Crestmont gives a fifth bit. */
    uint64_t flags = access >> (core == GRACEMONT ? 4 : 5);

    return FIELD(OP, LOAD) | level_of(core, code) | snoop_of(core, code) |
           (flags & 1 ? FIELD(LOCK, LOCKED) : 0) | FIELD(TLB, L2) |
           (flags & 2 ? FIELD(TLB, MISS) : FIELD(TLB, HIT) | FIELD(TLB, L1)) |
           (flags & 4 ? FIELD(BLK, DATA) : FIELD(BLK, NA));
}
