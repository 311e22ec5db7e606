/* Scenarios for the query decoder: packets, and the lines that they must give. */
#include "decoder/query/query.h"

#include "decoder/base/vector.h"
#include "output/dump/query_text.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* clang-format off */
#define P(name, ...) {.kind = PACKET_##name, __VA_ARGS__}
#define BARE(name) {.kind = PACKET_##name}
#define WITH(name, value) P(name, .payload = (value))
#define AT(name, ip) P(name, .payload = (ip), .detail = IP_SIGN_EXTEND_48)
#define TNT(bits, count) P(TNT, .payload = (bits), .detail = (count))
/* Bytes that the writer would not make, the first in the lowest bits. */
#define RAW(bytes, count) P(PAD, .payload = (bytes), .detail = (count))
#define PSB_OFF BARE(PSB), BARE(PSBEND)
#define PSB_AT(ip) BARE(PSB), AT(FUP, ip), BARE(PSBEND)
#define PACKETS(...) .packets = (const struct packet[]){__VA_ARGS__},                              \
    .packet_count = COUNT_OF(((const struct packet[]){__VA_ARGS__}))
/* An MTC every 256 ticks. */
#define CLOCKED .timing = {.ticks_numerator = 16, .ticks_denominator = 1, .mtc_shift = 4}

static struct scenario {
    const char *name;
    const struct packet *packets;
    size_t packet_count;
    const char *lines; /* each with "@ticks " before it, once time is not 0 */
    enum erratum erratum;
    struct timer_options timing;
    const char *lines_without_workaround;
} scenarios[] = {
    {"BDM70: a PSB+ before TIP.PGE claims that tracing is on",
     PACKETS(BARE(PSB), WITH(MODE_EXEC, MODE_EXEC_64), AT(FUP, 0x10), BARE(PSBEND),
             AT(TIP_PGE, 0x10)),
     "exec_mode bits=64 erratum=BDM70 (status)\nenabled ip=0x10\n", ERRATUM_BDM70,
     .lines_without_workaround = "exec_mode ip=0x10 bits=64 (status)\nenabled ip=0x10\n"},
    {"SKD007: OVF cuts a CYC short",
     PACKETS(PSB_AT(0x10), RAW(0x0f, 1), BARE(OVF), AT(FUP, 0x20), AT(TIP, 0x30)),
     "overflow ip=0x20 erratum=SKD007\nindirect ip=0x30\n", ERRATUM_SKD007,
     .lines_without_workaround = "async_branch from=0x20 ip=0x30 lost_cyc=2\n"},
    {"SKD010: a TIP follows OVF",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(MODE_EXEC, MODE_EXEC_32), AT(TIP, 0x20), TNT(1, 1)),
     "overflow ip=0x20 erratum=SKD010\nexec_mode ip=0x20 bits=32\ntaken\n", ERRATUM_SKD010,
     .lines_without_workaround = "overflow\nexec_mode ip=0x20 bits=32\nindirect ip=0x20\ntaken\n"},
    {"SKD010: a transaction follows OVF",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(MODE_TSX, MODE_TSX_INSIDE), AT(FUP, 0x20), AT(TIP, 0x30)),
     "overflow ip=0x20 erratum=SKD010\ntsx ip=0x20 speculative=1 aborted=0\nindirect ip=0x30\n",
     ERRATUM_SKD010,
     .lines_without_workaround =
         "overflow\ntsx speculative=1 aborted=0\nasync_branch from=0x20 ip=0x30\n"},
    {"SKD010: a PSB+ with an IP follows OVF",
     PACKETS(PSB_AT(0x10), BARE(OVF), PSB_AT(0x20), TNT(0, 1)),
     "overflow ip=0x20 erratum=SKD010\nnot_taken\n", ERRATUM_SKD010,
     .lines_without_workaround = "overflow\nnot_taken\n"},
    {"SKD010: a TNT follows OVF, and no IP tells where it was",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(VMCS, 5), TNT(1, 1), AT(TIP, 0x20), PSB_AT(0x30),
             TNT(0, 1)),
     "overflow\nvmcs base=0x5000\nerror unexpected TNT\nnot_taken\n", ERRATUM_SKD010,
     .lines_without_workaround = "overflow\nvmcs base=0x5000\ntaken\nindirect ip=0x20\nnot_taken\n"},
    {"APL11: TIP.PGD follows OVF",
     PACKETS(PSB_AT(0x10), BARE(OVF), BARE(TIP_PGD), AT(TIP_PGE, 0x20)),
     "overflow erratum=APL11\nenabled ip=0x20\n", ERRATUM_APL11,
     .lines_without_workaround = "overflow\nerror unexpected TIP.PGD\n"},
    {"APL12: a FUP follows OVF while tracing is off",
     PACKETS(PSB_AT(0x10), BARE(OVF), AT(FUP, 0x15), AT(TIP_PGE, 0x20)),
     "overflow erratum=APL12\nenabled ip=0x20\n", ERRATUM_APL12,
     .lines_without_workaround = "overflow ip=0x15\nenabled ip=0x20\n"},
    {"SKL168: a full CYC is dropped before PSB",
     PACKETS(PSB_AT(0x10), WITH(MTC, 1), WITH(CYC, 8192), WITH(MTC, 2), WITH(CYC, 4096),
             PSB_AT(0x10), WITH(MTC, 3), WITH(CYC, 1024), TNT(1, 1)),
     "@544 taken\n", ERRATUM_SKL168, CLOCKED, .lines_without_workaround = "@576 taken\n"},
    {"SKL168: an MTC and its CYC are dropped before PSB",
     PACKETS(PSB_AT(0x10), WITH(MTC, 1), WITH(CYC, 512), WITH(MTC, 2), PSB_AT(0x10), WITH(CYC, 512),
             WITH(MTC, 4), WITH(CYC, 100), TNT(1, 1)),
     "@818 taken\n", ERRATUM_SKL168, CLOCKED, .lines_without_workaround = "@868 taken\n"},
    {"SKZ84: TMA is corrupt, and a stray byte follows",
     PACKETS(PSB_AT(0x10), WITH(TSC, 1000), RAW(0x0605040302017302, 8), TNT(0, 1)),
     "@1000 not_taken\n", ERRATUM_SKZ84, .lines_without_workaround = "@1000 error bad packet\n"},

    {"CBR and MNT come before the overflow that a FUP ends",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(CBR, 9), WITH(MNT, 3), AT(FUP, 0x20), TNT(1, 1)),
     .lines = "cbr ratio=9\nmnt payload=0x3\noverflow ip=0x20\ntaken\n"},
    {"but after one that ends with tracing off",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(CBR, 9), WITH(MNT, 3), AT(TIP_PGE, 0x20)),
     .lines = "overflow\ncbr ratio=9\nmnt payload=0x3\nenabled ip=0x20\n"},
    {"a FUP that is not prompt does not end an overflow",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(PIP, 0x100), AT(FUP, 0x20), AT(TIP, 0x30)),
     .lines = "overflow\npaging cr3=0x1000 non_root=0\nasync_branch from=0x20 ip=0x30\n"},
    {"a TRIG is enough to part them",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(TRIG, 1), AT(FUP, 0x20), AT(TIP, 0x30)),
     .lines = "overflow\ntrigger triggers=0x1 multiple=0\nasync_branch from=0x20 ip=0x30\n"},
    {"an overflow is not followed by TNT",
     PACKETS(PSB_AT(0x10), BARE(OVF), TNT(1, 1)),
     .lines = "overflow\nerror unexpected TNT\n"},
    {"nor by TIP, even under APL11",
     PACKETS(PSB_AT(0x10), BARE(OVF), AT(TIP, 0x20)),
     .lines = "overflow\nerror unexpected TIP\n",
     ERRATUM_APL11},
    {"APL11: CBR may come before the TIP.PGD",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(CBR, 9), AT(TIP_PGD, 0x30), AT(TIP_PGE, 0x20)),
     .lines = "overflow erratum=APL11\ncbr ratio=9\nenabled ip=0x20\n",
     ERRATUM_APL11},
    {"APL11: a later TIP.PGD is a real one",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(PIP, 0x100), BARE(TIP_PGD)),
     .lines = "overflow\npaging cr3=0x1000 non_root=0\ndisabled\n",
     ERRATUM_APL11},
    {"SKD010: an interrupt follows OVF",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(PIP, 0x100), AT(FUP, 0x20), AT(TIP, 0x30)),
     .lines = "overflow ip=0x20 erratum=SKD010\npaging cr3=0x1000 non_root=0\n"
              "async_branch from=0x20 ip=0x30\n",
     ERRATUM_SKD010 | ERRATUM_BDM70},
    {"SKD010: an abort follows OVF",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(MODE_TSX, MODE_TSX_ABORT), AT(FUP, 0x20),
             AT(TIP, 0x30)),
     .lines = "overflow ip=0x20 erratum=SKD010\ntsx ip=0x20 speculative=0 aborted=1\n"
              "async_branch from=0x20 ip=0x30\n",
     ERRATUM_SKD010 | ERRATUM_BDM70},
    {"SKD010: a MODE.TSX before PSB gets no IP",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(MODE_TSX, MODE_TSX_INSIDE), BARE(PSB),
             WITH(MODE_TSX, MODE_TSX_INSIDE), WITH(MODE_TSX, 0), AT(FUP, 0x20), BARE(PSBEND)),
     .lines = "overflow ip=0x20 erratum=SKD010\ntsx speculative=1 aborted=0\n"
              "tsx ip=0x20 speculative=1 aborted=0 (status)\n"
              "tsx ip=0x20 speculative=0 aborted=0 (status)\n",
     ERRATUM_SKD010 | ERRATUM_BDM70},
    {"SKD010: events without an IP bit prove nothing",
     PACKETS(PSB_AT(0x10), BARE(OVF), P(PTWRITE, .payload = 7), BARE(EXSTOP), WITH(PWRE, 0x2100),
             P(CFE, .detail = 1, .payload = 14), WITH(TRIG, 1), AT(TIP, 0x20)),
     .lines = "overflow ip=0x20 erratum=SKD010\nptwrite payload=0x7 size=4\nexstop\n"
              "pwre state=2 sub_state=1 hw=0\ncfe type=1 vector=14\n"
              "trigger triggers=0x1 multiple=0\n",
     ERRATUM_SKD010 | ERRATUM_BDM70},
    {"SKD010: TIP.PGD follows OVF",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(MODE_EXEC, MODE_EXEC_64), AT(TIP_PGD, 0x30),
             AT(TIP_PGE, 0x20)),
     .lines = "overflow erratum=SKD010\nexec_mode bits=64\nenabled ip=0x20\n",
     ERRATUM_SKD010 | ERRATUM_BDM70},
    {"SKD010: a TIP without an IP follows OVF",
     PACKETS(PSB_AT(0x10), BARE(OVF), BARE(TIP)),
     .lines = "overflow\nerror TIP without an IP\n",
     ERRATUM_SKD010 | ERRATUM_BDM70},
    {"SKD010: so does a late FUP",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(PIP, 0x100), BARE(FUP)),
     .lines = "overflow\npaging cr3=0x1000 non_root=0\nerror FUP without an IP\n",
     ERRATUM_SKD010 | ERRATUM_BDM70},
    {"SKD010: TIP.PGE clears it",
     PACKETS(PSB_AT(0x10), BARE(OVF), AT(TIP_PGE, 0x20), AT(TIP, 0x30)),
     .lines = "overflow\nenabled ip=0x20\nindirect ip=0x30\n",
     ERRATUM_SKD010 | ERRATUM_BDM70},
    {"SKD010: so does a PSB+ without FUP",
     PACKETS(PSB_AT(0x10), BARE(OVF), BARE(PSB), BARE(PSBEND), AT(TIP, 0x30)),
     .lines = "overflow\nindirect ip=0x30\n",
     ERRATUM_SKD010 | ERRATUM_BDM70},
    {"SKD010: and TraceStop",
     PACKETS(PSB_AT(0x10), BARE(OVF), BARE(TRACESTOP), AT(TIP, 0x30)),
     .lines = "overflow\nstop\nindirect ip=0x30\n",
     ERRATUM_SKD010 | ERRATUM_BDM70},
    {"SKD010: and a second MODE.TSX",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(MODE_TSX, MODE_TSX_INSIDE), WITH(MODE_TSX, 0),
             AT(FUP, 0x20), AT(TIP, 0x30)),
     .lines = "overflow\ntsx speculative=1 aborted=0\ntsx speculative=0 aborted=0\n"
              "async_branch from=0x20 ip=0x30\n",
     ERRATUM_SKD010 | ERRATUM_BDM70},
    {"SKD010: the FUP of a PTWRITE is no witness",
     PACKETS(PSB_AT(0x10), BARE(OVF), P(PTWRITE, .payload = 7, .has_ip = true), AT(FUP, 0x20),
             AT(TIP, 0x30)),
     .lines = "overflow\nptwrite ip=0x20 payload=0x7 size=4\nindirect ip=0x30\n",
     ERRATUM_SKD010 | ERRATUM_BDM70},
    {"SKD010: nor is that of an MWAIT",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(MWAIT, 0x20), AT(FUP, 0x20), AT(TIP, 0x30)),
     .lines = "overflow\nmwait ip=0x20 hints=0x20 extensions=0x0\nindirect ip=0x30\n",
     ERRATUM_SKD010 | ERRATUM_BDM70},
    {"SKD010: each overflow stands alone",
     PACKETS(PSB_AT(0x10), BARE(OVF), BARE(OVF), AT(TIP, 0x30)),
     .lines = "overflow\noverflow ip=0x30 erratum=SKD010\n",
     ERRATUM_SKD010 | ERRATUM_BDM70},
    {"APL12: TraceStop shows that tracing was off",
     PACKETS(PSB_AT(0x10), BARE(OVF), AT(FUP, 0x15), P(PTWRITE, .payload = 7, .has_ip = true),
             BARE(TRACESTOP)),
     .lines = "overflow erratum=APL12\nptwrite payload=0x7 size=4\nstop\n",
     ERRATUM_APL11 | ERRATUM_APL12},
    {"APL12: so does a PSB+ without FUP",
     PACKETS(PSB_AT(0x10), BARE(OVF), WITH(CBR, 9), AT(FUP, 0x15),
             WITH(MODE_TSX, MODE_TSX_INSIDE), BARE(PSB), WITH(MODE_EXEC, MODE_EXEC_64),
             BARE(PSBEND)),
     .lines = "cbr ratio=9\noverflow erratum=APL12\ntsx speculative=1 aborted=0\n"
              "exec_mode bits=64 (status)\n",
     ERRATUM_APL11 | ERRATUM_APL12},
    {"APL12: a second FUP proves nothing",
     PACKETS(PSB_AT(0x10), BARE(OVF), AT(FUP, 0x15), P(PTWRITE, .payload = 7, .has_ip = true),
             AT(FUP, 0x16), AT(TIP_PGE, 0x20)),
     .lines = "overflow erratum=APL12\nptwrite ip=0x16 payload=0x7 size=4\n"
              "enabled ip=0x20\n",
     ERRATUM_APL11 | ERRATUM_APL12},
    {"APL12: a PSB+ with FUP clears it",
     PACKETS(PSB_AT(0x10), BARE(OVF), AT(FUP, 0x15), BARE(PSB), AT(FUP, 0x16), BARE(PSBEND),
             AT(TIP_PGE, 0x20)),
     .lines = "overflow ip=0x15\nenabled ip=0x20\n",
     ERRATUM_APL11 | ERRATUM_APL12},
    {"APL12: so does TNT",
     PACKETS(PSB_AT(0x10), BARE(OVF), AT(FUP, 0x15), TNT(1, 1), AT(TIP_PGE, 0x20)),
     .lines = "overflow ip=0x15\ntaken\nenabled ip=0x20\n",
     ERRATUM_APL11 | ERRATUM_APL12},
    {"APL12: and TIP",
     PACKETS(PSB_AT(0x10), BARE(OVF), AT(FUP, 0x15), AT(TIP, 0x16), AT(TIP_PGE, 0x20)),
     .lines = "overflow ip=0x15\nindirect ip=0x16\nenabled ip=0x20\n",
     ERRATUM_APL11 | ERRATUM_APL12},
    {"APL12: and TIP.PGD",
     PACKETS(PSB_AT(0x10), BARE(OVF), AT(FUP, 0x15), BARE(TIP_PGD), AT(TIP_PGE, 0x20)),
     .lines = "overflow ip=0x15\ndisabled\nenabled ip=0x20\n",
     ERRATUM_APL11 | ERRATUM_APL12},
    {"APL12: and another overflow",
     PACKETS(PSB_AT(0x10), BARE(OVF), AT(FUP, 0x15), BARE(OVF), AT(TIP_PGE, 0x20)),
     .lines = "overflow ip=0x15\noverflow\nenabled ip=0x20\n",
     ERRATUM_APL11 | ERRATUM_APL12},
    {"BDM70: status may come before the TIP.PGE",
     PACKETS(BARE(PSB), WITH(CBR, 9), WITH(PIP, 0x100), WITH(VMCS, 6), WITH(MODE_TSX, 0),
             AT(FUP, 0x10), BARE(PSBEND), WITH(MNT, 3), WITH(CBR, 8), WITH(PIP, 0x200),
             WITH(VMCS, 7), WITH(MODE_TSX, MODE_TSX_INSIDE), WITH(MODE_EXEC, MODE_EXEC_64),
             AT(TIP_PGE, 0x20)),
     .lines = "cbr ratio=9 (status)\n"
              "async_paging cr3=0x1000 non_root=0 erratum=BDM70 (status)\n"
              "async_vmcs base=0x6000 erratum=BDM70 (status)\n"
              "tsx speculative=0 aborted=0 erratum=BDM70 (status)\nmnt payload=0x3\n"
              "cbr ratio=8\npaging cr3=0x2000 non_root=0\nvmcs base=0x7000\n"
              "tsx speculative=1 aborted=0\nenabled ip=0x20\nexec_mode ip=0x20 bits=64\n",
     ERRATUM_BDM70},
    {"BDM70: an event clears it",
     PACKETS(BARE(PSB), WITH(MODE_EXEC, MODE_EXEC_64), AT(FUP, 0x10), BARE(PSBEND),
             P(PTWRITE, .payload = 7), AT(TIP_PGE, 0x20)),
     .lines = "exec_mode ip=0x10 bits=64 (status)\nptwrite payload=0x7 size=4\n"
              "enabled ip=0x20\n",
     ERRATUM_BDM70},
    {"BDM70: a PSB+ while tracing is on is believed",
     PACKETS(PSB_AT(0x10), TNT(1, 1), BARE(PSB), WITH(MODE_EXEC, MODE_EXEC_64), AT(FUP, 0x11),
             BARE(PSBEND), AT(TIP_PGE, 0x20)),
     .lines = "taken\nexec_mode ip=0x11 bits=64 (status)\nenabled ip=0x20\n",
     ERRATUM_BDM70},
    {"a VMCS that comes first stays first",
     PACKETS(PSB_AT(0x10), AT(FUP, 0x11), WITH(VMCS, 6), WITH(MODE_EXEC, MODE_EXEC_64),
             WITH(PIP, 0x100), AT(TIP, 0x30)),
     .lines = "async_branch from=0x11 ip=0x30\nasync_vmcs ip=0x30 base=0x6000\n"
              "exec_mode ip=0x30 bits=64\nasync_paging ip=0x30 cr3=0x1000 non_root=0\n"},
    {"PIP and VMCS trade places around MODE.Exec",
     PACKETS(PSB_AT(0x10), AT(FUP, 0x11), WITH(PIP, 0x100), WITH(MODE_EXEC, MODE_EXEC_64),
             WITH(VMCS, 6), AT(TIP, 0x30)),
     .lines = "async_branch from=0x11 ip=0x30\nasync_vmcs ip=0x30 base=0x6000\n"
              "exec_mode ip=0x30 bits=64\nasync_paging ip=0x30 cr3=0x1000 non_root=0\n"},
    {"each VMCS passes a PIP",
     PACKETS(PSB_AT(0x10), AT(FUP, 0x11), WITH(PIP, 0x100), WITH(VMCS, 6), WITH(VMCS, 7),
             AT(TIP, 0x30)),
     .lines = "async_branch from=0x11 ip=0x30\nasync_vmcs ip=0x30 base=0x6000\n"
              "async_vmcs ip=0x30 base=0x7000\nasync_paging ip=0x30 cr3=0x1000 non_root=0\n"},
    {"a VMCS trades with the first of two PIPs",
     PACKETS(PSB_AT(0x10), AT(FUP, 0x11), WITH(PIP, 0x100), WITH(PIP, 0x200), WITH(VMCS, 6),
             AT(TIP, 0x30)),
     .lines = "async_branch from=0x11 ip=0x30\nasync_vmcs ip=0x30 base=0x6000\n"
              "async_paging ip=0x30 cr3=0x2000 non_root=0\n"
              "async_paging ip=0x30 cr3=0x1000 non_root=0\n"},

    {"an overflow forgets the length of a cycle",
     PACKETS(PSB_AT(0x10), WITH(MTC, 1), WITH(CYC, 512), WITH(MTC, 2), BARE(OVF), AT(FUP, 0x20),
             WITH(CYC, 100), TNT(1, 1)),
     "@256 overflow ip=0x20\n@256 taken lost_cyc=1\n", CLOCKED},
    {"unless it is told to keep it",
     PACKETS(PSB_AT(0x10), WITH(MTC, 1), WITH(CYC, 512), WITH(MTC, 2), BARE(OVF), AT(FUP, 0x20),
             WITH(CYC, 100), TNT(1, 1)),
     "@256 overflow ip=0x20\n@306 taken\n", .timing = {16, 1, 4, .keep_calibration = true}},
    {"MTCs are lost without the TSC:CTC ratio, until the next TSC",
     PACKETS(PSB_AT(0x10), WITH(MTC, 1), WITH(MTC, 2), TNT(1, 1), WITH(TSC, 9), TNT(1, 1)),
     .lines = "taken lost_mtc=2\n@9 taken\n"},

    {"Event Trace: a page fault, its return, and a change of the interrupt flag",
     PACKETS(PSB_AT(0x10), WITH(EVD, 0xbad), P(CFE, .detail = 1, .payload = 14), AT(FUP, 0x11),
             AT(TIP, 0x90), P(CFE, .detail = 2, .has_ip = true), AT(FUP, 0x99), AT(TIP, 0x11),
             WITH(MODE_EXEC, MODE_EXEC_64 | MODE_EXEC_IF), AT(FUP, 0x12), AT(TIP, 0x20)),
     .lines = "evd ip=0x11 type=0 payload=0xbad\ncfe ip=0x11 type=1 vector=14\n"
              "async_branch from=0x11 ip=0x90\n"
              "cfe ip=0x99 type=2 vector=0\nindirect ip=0x11\n"
              "exec_mode ip=0x12 bits=64 if=1\nindirect ip=0x20\n"},
    {"a block's items are not TNT bits",
     PACKETS(PSB_AT(0x10), P(BBP, .payload = 4, .detail = BLOCK_ITEMS_4_BYTES),
             P(BIP, .payload = 7, .detail = 2), P(BEP, .has_ip = true), AT(FUP, 0x11), TNT(0, 1)),
     .lines = "block_begin type=4 size=4\nblock_item id=2 payload=0x7\nblock_end ip=0x11\n"
              "not_taken\n"},
    {"a trigger takes its FUP",
     PACKETS(PSB_AT(0x10), P(TRIG, .payload = 0x501, .detail = TRIG_HAS_COUNT, .has_ip = true),
             AT(FUP, 0x11), AT(TIP, 0x20)),
     .lines = "trigger ip=0x11 triggers=0x1 multiple=0 instructions=5\nindirect ip=0x20\n"},
    {"sleep while tracing is off has no IP",
     PACKETS(PSB_OFF, WITH(MWAIT, 0x100000020), WITH(PWRE, 0x2180), BARE(EXSTOP), WITH(PWRX, 0x112)),
     .lines = "pwre state=2 sub_state=1 hw=1\nmwait hints=0x20 extensions=0x1\nexstop\n"
              "pwrx last=1 deepest=2 wake=0x1\n"},
    {"the values of the remaining events",
     PACKETS(PSB_AT(0x10), WITH(PIP, 0x101), WITH(VMCS, 5), WITH(MNT, 6), WITH(CBR, 30),
             WITH(PTWRITE, 7), AT(FUP, 0x11), WITH(PIP, 0x200), WITH(VMCS, 6), AT(TIP_PGD, 0x20),
             BARE(TRACESTOP)),
     .lines = "paging cr3=0x1000 non_root=1\nvmcs base=0x5000\nmnt payload=0x6\ncbr ratio=30\n"
              "ptwrite payload=0x7 size=4\nasync_disabled from=0x11 ip=0x20\n"
              "async_vmcs base=0x6000\nasync_paging cr3=0x2000 non_root=0\nstop\n"},

    {"what precedes the first PSB is passed over",
     PACKETS(RAW(0x05, 1), P(TIP, .payload = 0x8202, .detail = IP_UPDATE_16), PSB_AT(0x10), TNT(2, 2)),
     .lines = "taken\nnot_taken\n"},
    {"a bad packet costs only the rest of its segment",
     PACKETS(PSB_AT(0x10), RAW(0x05, 1), TNT(0, 1), PSB_AT(0x20), TNT(1, 1)),
     .lines = "error bad packet\ntaken\n"},
    {"a PSB inside PSB+ is where decoding resumes",
     PACKETS(BARE(PSB), WITH(CBR, 1), PSB_AT(0x20), TNT(1, 1)),
     .lines = "error unexpected PSB\ntaken\n"},
    {"TIP.PGE needs an IP",
     PACKETS(PSB_OFF, BARE(TIP_PGE)),
     .lines = "error TIP.PGE without an IP\n"},
    {"so does a FUP",
     PACKETS(PSB_AT(0x10), BARE(FUP)),
     .lines = "error FUP without an IP\n"},
    {"also the one that ends an overflow",
     PACKETS(PSB_AT(0x10), BARE(OVF), BARE(FUP), PSB_AT(0x20), TNT(1, 1)),
     .lines = "overflow\nerror FUP without an IP\ntaken\n"},
    {"a PSBEND needs its PSB",
     PACKETS(PSB_AT(0x10), TNT(1, 1), BARE(PSBEND)),
     .lines = "taken\nerror unexpected PSBEND\n"},
    {"the trace ends inside a packet",
     PACKETS(PSB_AT(0x10), TNT(1, 1), RAW(0x0119, 2)),
     .lines = "taken\nerror the trace ends inside a packet\n"},
    {"the last IP outlasts an overflow",
     PACKETS(PSB_AT(0x7f0012340010), BARE(OVF), P(FUP, .payload = 0x20, .detail = IP_UPDATE_16)),
     .lines = "overflow ip=0x7f0012340020\n"},
    {"the trace ends in an overflow",
     PACKETS(PSB_AT(0x10), BARE(OVF)),
     .lines = "overflow\n"},
};
/* clang-format on */

typedef VECTOR(uint8_t) trace_bytes;

static void append(trace_bytes *trace, enum packet_context *context, const struct packet *packet)
{
    VECTOR_RESERVE(trace[0], PACKET_MAX_LENGTH);
    if (packet->kind == PACKET_PAD) {
        memcpy(trace->items + trace->count, &packet->payload, packet->detail);
        trace->count += packet->detail;
    } else {
        size_t length = packet_write(trace->items + trace->count, context, packet);

        assert_true(length > 0);
        trace->count += length;
    }
}

static void drain(struct query *query, struct text *text)
{
    for (const struct query_item *item; (item = query_next(query));) {
        size_t start = text->size;

        if (item->time.ticks)
            text_printf(text, "@%lu ", item->time.ticks);
        query_item_text(text, start, item);
    }
}

/* The caller frees the text. */
static char *decode(const trace_bytes *trace, const struct query_options *options,
                    size_t buffer_size)
{
    struct query *query = query_new(options);
    struct text text = {0};

    for (size_t at = 0; at < trace->count; at += buffer_size) {
        size_t left = trace->count - at;

        query_feed(query,
                   (struct bytes){trace->items + at, left < buffer_size ? left : buffer_size}, at);
        drain(query, &text);
    }
    query_finish(query);
    drain(query, &text);
    query_free(query);
    text_char(&text, '\0');
    return text.data;
}

static void expect(const trace_bytes *trace, struct query_options options, const char *lines)
{
    for (size_t buffer_size = trace->count; buffer_size > 0; buffer_size--) {
        char *text = decode(trace, &options, buffer_size);

        assert_string_equal(text, lines);
        free(text);
    }
}

static void run_scenario(void **state)
{
    const struct scenario *scenario = *state;
    enum packet_context context = CONTEXT_NO_BLOCK;
    trace_bytes trace = {0};

    for (size_t i = 0; i < scenario->packet_count; i++)
        append(&trace, &context, &scenario->packets[i]);
    expect(&trace, (struct query_options){scenario->timing, scenario->erratum}, scenario->lines);
    if (scenario->lines_without_workaround) {
        assert_string_not_equal(scenario->lines, scenario->lines_without_workaround);
        expect(&trace, (struct query_options){scenario->timing, ERRATUM_NONE},
               scenario->lines_without_workaround);
    }
    VECTOR_FREE(trace);
}

/* Decodes a PSB+, `first`, and then `repeated` a thousand times. */
static char *decode_flood(struct packet first, struct packet repeated)
{
    const struct packet start[] = {PSB_AT(0x10), first};
    enum packet_context context = CONTEXT_NO_BLOCK;
    trace_bytes trace = {0};

    for (size_t i = 0; i < COUNT_OF(start) + 1000; i++)
        append(&trace, &context, i < COUNT_OF(start) ? &start[i] : &repeated);

    char *text = decode(&trace, &(struct query_options){0}, trace.count);

    VECTOR_FREE(trace);
    return text;
}

static void nothing_waits_without_bound(void **state)
{
    char *waiting = decode_flood((struct packet)BARE(MWAIT), (struct packet)BARE(MWAIT));
    char *held = decode_flood((struct packet)BARE(OVF), (struct packet)WITH(CBR, 1));

    (void)state;
    assert_string_equal(waiting, "error too many events wait for an IP\n");
    assert_int_equal(strlen(held), strlen("overflow\n") + 1000 * strlen("cbr ratio=1\n"));
    free(waiting);
    free(held);
}

static void a_psb_that_damage_ate_into_is_found(void **state)
{
    const struct packet packets[] = {PSB_AT(0x10), RAW(0x59, 1), PSB_AT(0x20), AT(TIP, 0x30)};
    enum packet_context context = CONTEXT_NO_BLOCK;
    trace_bytes trace = {0};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(packets); i++)
        append(&trace, &context, &packets[i]);

    char *text = decode(&trace, &(struct query_options){0}, trace.count);

    assert_non_null(strstr(text, "error bad packet\nindirect ip=0x30\n"));
    free(text);
    VECTOR_FREE(trace);
}

static void errata_go_by_model(void **state)
{
    (void)state;
    assert_int_equal(errata_of_model(6, 0x3d), ERRATUM_BDM64 | ERRATUM_BDM70);
    assert_int_equal(errata_of_model(6, 0x5c), ERRATUM_APL11 | ERRATUM_APL12);
    assert_int_equal(errata_of_model(15, 0x5c), ERRATUM_NONE);
    assert_int_equal(errata_of_model(6, 0), ERRATUM_NONE);
}

static void a_payload_that_ends_like_a_psb_is_not_its_start(void **state)
{
    const struct packet lead[] = {PSB_AT(0x10), P(TIP, .payload = 0x8202, .detail = IP_UPDATE_16)};
    enum packet_context context = CONTEXT_NO_BLOCK;
    struct query *query = query_new(&(struct query_options){0});
    trace_bytes trace = {0};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(lead); i++)
        append(&trace, &context, &lead[i]);

    size_t second = trace.count;

    append(&trace, &context, &(struct packet)BARE(PSB));
    query_feed(query, (struct bytes){trace.items, trace.count}, 0);
    assert_true(query_sync_backward(query, second + 1));
    assert_int_equal(query_offset(query), second);
    assert_true(query_sync_backward(query, second));
    assert_int_equal(query_offset(query), 0);
    query_free(query);
    VECTOR_FREE(trace);
}

int main(void)
{
    const struct CMUnitTest others[] = {
        cmocka_unit_test(nothing_waits_without_bound),
        cmocka_unit_test(a_psb_that_damage_ate_into_is_found),
        cmocka_unit_test(errata_go_by_model),
        cmocka_unit_test(a_payload_that_ends_like_a_psb_is_not_its_start),
    };
    struct CMUnitTest tests[COUNT_OF(scenarios)];

    for (size_t i = 0; i < COUNT_OF(scenarios); i++)
        tests[i] =
            (struct CMUnitTest){scenarios[i].name, run_scenario, .initial_state = &scenarios[i]};
    return cmocka_run_group_tests(tests, NULL, NULL) + cmocka_run_group_tests(others, NULL, NULL);
}
