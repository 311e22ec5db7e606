/* The words for a perf_mem_data_src: where a load or a store was served from. */
#include "output/perf_text/line.h"

static unsigned bits_of(uint64_t source, unsigned shift, unsigned width)
{
    return (unsigned)(source >> shift) & ((1U << width) - 1);
}

/*
 * Each list has the name of bit 0, of bit 1 and so on, between commas; an empty name hides a bit.
 */
static bool print_set_bits(struct text *text, unsigned bits, const char *names, bool only_first)
{
    bool any = false;

    for (; bits && *names && !(any && only_first); bits >>= 1) {
        size_t length = strcspn(names, ",");

        if ((bits & 1) && length) {
            text_string(text, any ? " or " : "");
            text_append(text, names, length);
            any = true;
        }
        names += length + (names[length] == ',');
    }
    return any;
}

static void print_numbered_level(struct text *text, uint64_t source, unsigned level)
{
    static const char *const levels[16] = {
        [1] = "L1",         [2] = "L2",       [3] = "L3",
        [4] = "L4",         [5] = "L2 MHB",   [6] = "Memory-side Cache",
        [8] = "Uncached",   [9] = "CXL",      [10] = "I/O",
        [11] = "Any cache", [12] = "LFB/MAB", [13] = "RAM",
        [14] = "PMEM",
    };
    static const char *const distances[8] = {
        NULL, "core, same node ", "node, same socket ", "socket, same board ", "board ",
    };
    const char *distance = distances[bits_of(source, PERF_MEM_HOPS_SHIFT, 3)];

    text_string(text, bits_of(source, PERF_MEM_REMOTE_SHIFT, 1) ? "Remote " : "");
    text_string(text, distance ? distance : "");
    if (levels[level])
        text_string(text, levels[level]);
    else
        text_printf(text, "Unknown level %u", level);
}

static void print_level(struct text *text, uint64_t source)
{
    unsigned bits = bits_of(source, PERF_MEM_LVL_SHIFT, 14);
    unsigned level = bits_of(source, PERF_MEM_LVLNUM_SHIFT, 4);

    if (level && level != PERF_MEM_LVLNUM_NA) {
        print_numbered_level(text, source, level);
    } else if (!print_set_bits(text, bits,
                               ",,,L1,LFB/MAB,L2,L3,Local RAM,Remote RAM (1 hop),"
                               "Remote RAM (2 hops),Remote Cache (1 hop),Remote Cache (2 hops),"
                               "I/O,Uncached",
                               false)) {
        text_string(text, "N/A");
        return;
    }
    text_char(text, ' ');
    print_set_bits(text, bits, ",hit,miss", true);
}

void describe_data_source(struct text *text, uint64_t source)
{
    unsigned snoop =
        bits_of(source, PERF_MEM_SNOOP_SHIFT, 5) | bits_of(source, PERF_MEM_SNOOPX_SHIFT, 2) << 5;
    unsigned tlb = bits_of(source, PERF_MEM_TLB_SHIFT, 7);
    unsigned blocked = bits_of(source, PERF_MEM_BLK_SHIFT, 3);

    text_string(text, "|OP ");
    if (!print_set_bits(text, bits_of(source, 0, 5), "N/A,LOAD,STORE,PFETCH,EXEC", true))
        text_string(text, "No");
    text_string(text, "|LVL ");
    print_level(text, source);
    text_string(text, "|SNP ");
    if (!print_set_bits(text, snoop, "N/A,None,Hit,Miss,HitM,Fwd,Peer", false))
        text_string(text, "N/A");
    text_string(text, "|TLB ");
    if (!print_set_bits(text, tlb, "N/A,,,L1,L2,Walker,Fault", false))
        text_string(text, "N/A");
    text_string(text, tlb & PERF_MEM_TLB_HIT ? " hit" : "");
    text_string(text, tlb & PERF_MEM_TLB_MISS ? " miss" : "");
    text_string(text, "|LCK ");
    if (!print_set_bits(text, bits_of(source, PERF_MEM_LOCK_SHIFT, 2), "N/A,Yes", true))
        text_string(text, "No");
    text_string(text, "|BLK ");
    if (!blocked || (blocked & PERF_MEM_BLK_NA)) {
        text_string(text, " N/A");
    } else {
        text_string(text, blocked & PERF_MEM_BLK_DATA ? " Data" : "");
        text_string(text, blocked & PERF_MEM_BLK_ADDR ? " Addr" : "");
    }
}
