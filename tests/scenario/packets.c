/* Statements that add packets to the trace of the current thread or CPU. */
#include "tests/scenario/recorder.h"

#define TSC_MASK ((UINT64_C(1) << 56) - 1)

/* How a statement's values, in order, fill its packet. */
static const struct spelling {
    const char *name;
    enum packet_kind kind;
    const char *values; /* p for the payload, d for the detail */
} spellings[] = {
    {"psb", PACKET_PSB, ""},           {"psbend", PACKET_PSBEND, ""},
    {"ovf", PACKET_OVF, ""},           {"tracestop", PACKET_TRACESTOP, ""},
    {"tma", PACKET_TMA, "pd"},         {"mtc", PACKET_MTC, "p"},
    {"cyc", PACKET_CYC, "p"},          {"cbr", PACKET_CBR, "p"},
    {"mnt", PACKET_MNT, "p"},          {"vmcs", PACKET_VMCS, "p"},
    {"ptw", PACKET_PTWRITE, "p"},      {"exstop", PACKET_EXSTOP, ""},
    {"mwait", PACKET_MWAIT, "p"},      {"pwre", PACKET_PWRE, "p"},
    {"pwrx", PACKET_PWRX, "p"},        {"bbp", PACKET_BBP, "p"},
    {"bip", PACKET_BIP, "dp"},         {"bep", PACKET_BEP, ""},
    {"cfe", PACKET_CFE, "dp"},         {"evd", PACKET_EVD, "dp"},
    {"tip", PACKET_TIP, NULL},         {"tip.pge", PACKET_TIP_PGE, NULL},
    {"tip.pgd", PACKET_TIP_PGD, NULL}, {"fup", PACKET_FUP, NULL},
};

static const struct spelling *spelling_of(const struct statement *statement)
{
    const struct spelling *spelling = spellings;

    while (strcmp(spelling->name, statement->name) != 0)
        spelling++;
    return spelling;
}

static void put(struct recorder *recorder, const struct statement *statement, struct packet packet)
{
    if (!trace_put(&current_trace(recorder)->packets, packet))
        reject(statement->line, "no %s packet holds that", packet_name(packet.kind));
}

static void run_plain(struct recorder *recorder, struct statement *statement)
{
    const struct spelling *spelling = spelling_of(statement);
    struct packet packet = {.kind = spelling->kind, .has_ip = take_flag(statement, "ip")};

    if (packet.kind == PACKET_PTWRITE || packet.kind == PACKET_BBP) {
        bool narrow = take_value(recorder, statement, "size", 8) == 4;

        packet.detail = packet.kind == PACKET_BBP ? narrow : !narrow;
    }
    for (const char *value = spelling->values; *value; value++)
        if (*value == 'p')
            packet.payload = need_value(recorder, statement);
        else
            packet.detail = (uint16_t)need_value(recorder, statement);
    put(recorder, statement, packet);
}

static void run_address(struct recorder *recorder, struct statement *statement)
{
    static const char *const forms[] = {[IP_UPDATE_16] = "16",
                                        [IP_UPDATE_32] = "32",
                                        [IP_SIGN_EXTEND_48] = "signed48",
                                        [IP_UPDATE_48] = "48",
                                        [IP_FULL] = "64"};
    enum packet_kind kind = spelling_of(statement)->kind;
    const char *address = take_word(statement), *form = take_option(statement, "bits", NULL);
    uint64_t ip = address ? evaluate(recorder->build, statement->line, address) : 0;

    if (address && !form) {
        trace_put_ip(&current_trace(recorder)->packets, kind, ip);
        return;
    }
    size_t compression = form ? choose(statement, form, forms, COUNT_OF(forms)) : IP_SUPPRESSED;

    put(recorder, statement, packet_with_ip(kind, ip, (enum ip_compression)compression));
}

static void run_tnt(struct recorder *recorder, struct statement *statement)
{
    struct packet packet = {.kind = PACKET_TNT};

    packet.length = take_flag(statement, "long") ? LONG_TNT_LENGTH : 0;
    for (const char *word; (word = take_word(statement));)
        for (; *word; word++, packet.detail++) {
            if (*word != 'T' && *word != 'N')
                reject(statement->line, "a TNT bit is T or N");
            packet.payload = packet.payload << 1 | (*word == 'T');
        }
    put(recorder, statement, packet);
}

static void put_tsc(struct recorder *recorder, const struct statement *statement, uint64_t tsc)
{
    struct ring_trace *trace = current_trace(recorder);

    if (tsc > trace->last_tsc)
        trace->last_tsc = tsc;
    put(recorder, statement, (struct packet){.kind = PACKET_TSC, .payload = tsc & TSC_MASK});
}

static void run_tsc(struct recorder *recorder, struct statement *statement)
{
    put_tsc(recorder, statement, need_value(recorder, statement));
}

static void put_mode(struct recorder *recorder, struct statement *statement, const char *bits)
{
    static const char *const modes[] = {
        [MODE_EXEC_16] = "16", [MODE_EXEC_64] = "64", [MODE_EXEC_32] = "32"};
    uint64_t mode = choose(statement, bits, modes, COUNT_OF(modes));

    mode |= take_flag(statement, "if") ? MODE_EXEC_IF : 0;
    put(recorder, statement, (struct packet){.kind = PACKET_MODE_EXEC, .payload = mode});
}

static void run_mode_exec(struct recorder *recorder, struct statement *statement)
{
    put_mode(recorder, statement, need_word(statement, "16, 32 or 64"));
}

static void run_mode_tsx(struct recorder *recorder, struct statement *statement)
{
    static const char *const states[] = {
        "out", [MODE_TSX_INSIDE] = "in", [MODE_TSX_ABORT] = "abort"};
    uint64_t state = choose(statement, need_word(statement, "a state"), states, COUNT_OF(states));

    put(recorder, statement, (struct packet){.kind = PACKET_MODE_TSX, .payload = state});
}

static void run_pip(struct recorder *recorder, struct statement *statement)
{
    uint64_t non_root = take_flag(statement, "guest") ? PIP_NON_ROOT : 0;
    uint64_t cr3 = need_value(recorder, statement);

    put(recorder, statement, (struct packet){.kind = PACKET_PIP, .payload = cr3 >> 4 | non_root});
}

static void run_pad(struct recorder *recorder, struct statement *statement)
{
    for (uint64_t count = need_value(recorder, statement); count; count--)
        put(recorder, statement, (struct packet){.kind = PACKET_PAD});
}

static void run_bytes(struct recorder *recorder, struct statement *statement)
{
    for (const char *word; (word = take_word(statement));)
        trace_put_bytes(&current_trace(recorder)->packets,
                        parse_hex(recorder->build, statement->line, word));
}

static void run_repeat(struct recorder *recorder, struct statement *statement)
{
    struct trace_builder *trace = &current_trace(recorder)->packets;
    struct bytes repeated = trace_since(trace, take_value(recorder, statement, "from", 0));

    repeated.data = arena_copy(&recorder->build->arena, repeated.data, repeated.size);
    for (uint64_t count = need_value(recorder, statement); count; count--)
        trace_put_bytes(trace, repeated);
}

/* A whole PSB+. With MTC on, its TMA is that of a CTC that began with the TSC. */
static void run_psb_group(struct recorder *recorder, struct statement *statement)
{
    const struct auxtrace_info_record *info = &recorder->builder.info;
    uint64_t tsc = take_value(recorder, statement, "tsc", 0);
    uint64_t cbr = take_value(recorder, statement, "cbr", 0);
    uint64_t ip = take_value(recorder, statement, "ip", 0);

    put(recorder, statement, (struct packet){.kind = PACKET_PSB});
    if (tsc)
        put_tsc(recorder, statement, tsc);
    if (tsc && recorder->builder.config & PT_CONFIG_MTC) {
        uint64_t ctc = tsc * info->tsc_ctc_denominator / info->tsc_ctc_numerator;
        uint64_t fast = tsc - ctc * info->tsc_ctc_numerator / info->tsc_ctc_denominator;

        put(recorder, statement,
            (struct packet){.kind = PACKET_TMA, .payload = ctc & 0xffff, .detail = (uint16_t)fast});
    }
    if (cbr)
        put(recorder, statement, (struct packet){.kind = PACKET_CBR, .payload = cbr});
    put_mode(recorder, statement, take_option(statement, "mode", "64"));
    if (ip)
        put(recorder, statement, packet_with_ip(PACKET_FUP, ip, IP_SIGN_EXTEND_48));
    put(recorder, statement, (struct packet){.kind = PACKET_PSBEND});
}

const struct action packet_actions[] = {
    {"psb", run_plain},       {"psbend", run_plain},
    {"ovf", run_plain},       {"tracestop", run_plain},
    {"tma", run_plain},       {"mtc", run_plain},
    {"cyc", run_plain},       {"cbr", run_plain},
    {"mnt", run_plain},       {"vmcs", run_plain},
    {"ptw", run_plain},       {"exstop", run_plain},
    {"mwait", run_plain},     {"pwre", run_plain},
    {"pwrx", run_plain},      {"bbp", run_plain},
    {"bip", run_plain},       {"bep", run_plain},
    {"cfe", run_plain},       {"evd", run_plain},
    {"tip", run_address},     {"tip.pge", run_address},
    {"tip.pgd", run_address}, {"fup", run_address},
    {"tnt", run_tnt},         {"tsc", run_tsc},
    {"pip", run_pip},         {"mode.exec", run_mode_exec},
    {"pad", run_pad},         {"mode.tsx", run_mode_tsx},
    {"bytes", run_bytes},     {"repeat", run_repeat},
    {"psb+", run_psb_group},  {0},
};
