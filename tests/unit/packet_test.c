#include "decoder/base/alloc.h"
#include "decoder/packet/iterator.h"
#include "decoder/packet/psb.h"
#include "output/dump/packet_text.h"
#include "tests/support/packet_soup.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define BYTES(literal)                                                                             \
    {                                                                                              \
        (const uint8_t *)(literal), sizeof(literal) - 1                                            \
    }
#define PSB "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"

/* The encodings are those of the Intel SDM, volume 3, "Trace Packets and Data Types". */
static const struct example {
    struct bytes bytes;
    const char *text;
    enum packet_context context;
} examples[] = {
    {BYTES("\x00"), .text = "PAD"},
    {BYTES("\x04"), .text = "TNT N (1)"},
    {BYTES("\xd6"), .text = "TNT TNTNTT (6)"},
    {BYTES("\x02\xa3\x05\x00\x00\x00\x00\x00"), .text = "TNT NT (2)"},
    {BYTES("\x02\xa3\x01\x00\x00\x00\x00\xc0"),
     .text = "TNT TNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNNT (47)"},
    {BYTES("\x01"), .text = "TIP.PGD no ip"},
    {BYTES("\x2d\x34\x12"), .text = "TIP 0x1234"},
    {BYTES("\x51\x78\x56\x34\x12"), .text = "TIP.PGE 0x12345678"},
    {BYTES("\x7d\x06\x05\x04\x03\x02\x81"), .text = "FUP 0x810203040506"},
    {BYTES("\x8d\x06\x05\x04\x03\x02\x01"), .text = "TIP 0x10203040506"},
    {BYTES("\xcd\x08\x07\x06\x05\x04\x03\x02\xf1"), .text = "TIP 0xf102030405060708"},
    {BYTES("\x99\x00"), .text = "MODE.Exec IF:0 16"},
    {BYTES("\x99\x02"), .text = "MODE.Exec IF:0 32"},
    {BYTES("\x99\x05"), .text = "MODE.Exec IF:1 64"},
    {BYTES("\x99\x21"), .text = "MODE.TSX TXAbort:0 InTX:1"},
    {BYTES("\x99\x22"), .text = "MODE.TSX TXAbort:1 InTX:0"},
    {BYTES("\x02\x43\x01\x02\x00\x00\x00\x00"), .text = "PIP 0x100 (NR=1)"},
    {BYTES("\x02\xc8\x01\x02\x03\x04\x05"), .text = "VMCS 0x504030201"},
    {BYTES(PSB), .text = "PSB"},
    {BYTES("\x02\x23"), .text = "PSBEND"},
    {BYTES("\x02\xf3"), .text = "OVF"},
    {BYTES("\x02\x83"), .text = "TraceSTOP"},
    {BYTES("\x19\x01\x02\x03\x04\x05\x06\x07"), .text = "TSC 0x7060504030201"},
    {BYTES("\x02\x73\x34\x12\x00\x56\x01"), .text = "TMA CTC 0x1234 FC 0x156"},
    {BYTES("\x59\xfe"), .text = "MTC 0xfe"},
    {BYTES("\xfb"), .text = "CYC 0x1f"},
    {BYTES("\x07\x02"), .text = "CYC 0x20"},
    {BYTES("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x0e"), .text = "CYC 0xffffffffffffffff"},
    {BYTES("\x02\x03\x1e\x00"), .text = "CBR 0x1e"},
    {BYTES("\x02\xc3\x88\x01\x02\x03\x04\x05\x06\x07\x08"), .text = "MNT 0x807060504030201"},
    {BYTES("\x02\x12\x01\x02\x03\x04"), .text = "PTWRITE 0x4030201 IP:0"},
    {BYTES("\x02\xb2\x01\x02\x03\x04\x05\x06\x07\x08"), .text = "PTWRITE 0x807060504030201 IP:1"},
    {BYTES("\x02\x62"), .text = "EXSTOP IP:0"},
    {BYTES("\x02\xe2"), .text = "EXSTOP IP:1"},
    {BYTES("\x02\xc2\x20\x00\x00\x00\x01\x00\x00\x00"),
     .text = "MWAIT 0x100000020 Hints 0x20 Extensions 0x1"},
    {BYTES("\x02\x22\x80\x21"), .text = "PWRE 0x2180 HW:1 CState:2 Sub-CState:1"},
    {BYTES("\x02\xa2\x12\x04\x00\x00\x00"),
     .text = "PWRX 0x412 Last CState:1 Deepest CState:2 Wake Reason 0x4"},
    {BYTES("\x02\x63\x84"), .text = "BBP SZ 4-byte Type 0x4"},
    {BYTES("\x02\x63\x10"), .text = "BBP SZ 8-byte Type 0x10"},
    {BYTES("\x0c\x01\x02\x03\x04"), "BIP ID 0x01 Value 0x4030201", CONTEXT_BLOCK_4},
    {BYTES("\xfc\x01\x02\x03\x04\x05\x06\x07\x08"), "BIP ID 0x1f Value 0x807060504030201",
     CONTEXT_BLOCK_8},
    {BYTES("\x02\x33"), .text = "BEP IP:0"},
    {BYTES("\x02\xb3"), .text = "BEP IP:1"},
    {BYTES("\x02\x13\x81\x0e"), .text = "CFE IP:1 Type 0x01 Vector 0xe"},
    {BYTES("\x02\x53\x02\x01\x02\x03\x04\x05\x06\x07\x08"),
     .text = "EVD Type 0x02 Payload 0x807060504030201"},
    {BYTES("\xd9\xa0\x03"), .text = "TRIG IP:1 MULT:1 TRBV 0x3"},
    {BYTES("\xd9\x40\x01\x00\x01"), .text = "TRIG IP:0 MULT:0 TRBV 0x1 ICNT:256"},
};

/* From a copy of exactly that size, so that a sanitizer sees any read past the end. */
static enum packet_status read_exactly(struct bytes bytes, enum packet_context *context,
                                       struct packet *packet)
{
    uint8_t *copy = memcpy(allocate(bytes.size + !bytes.size, 1), bytes.data, bytes.size);
    enum packet_status status = packet_read(copy, copy + bytes.size, context, packet);

    free(copy);
    return status;
}

static void every_packet_reads_prints_and_writes_back(void **state)
{
    uint64_t kinds = 0;

    (void)state;
    for (const struct example *example = examples; example < examples + COUNT_OF(examples);
         example++) {
        enum packet_context reading = example->context, writing = example->context;
        uint8_t written[PACKET_MAX_LENGTH];
        struct text text = {0};
        struct packet packet;

        if (read_exactly(example->bytes, &(enum packet_context){reading}, &packet) == PACKET_OK &&
            !strstr(example->text, packet_name(packet.kind)))
            fail_msg("\"%s\" has the opcode of %s", example->text, packet_name(packet.kind));
        for (size_t size = 0; size < example->bytes.size; size++)
            assert_int_equal(
                read_exactly((struct bytes){example->bytes.data, size}, &reading, &packet),
                PACKET_TRUNCATED);
        assert_int_equal(read_exactly(example->bytes, &reading, &packet), PACKET_OK);
        packet_text(&text, &packet);
        text_char(&text, '\0');
        assert_string_equal(text.data, example->text);
        assert_int_equal(packet.length, example->bytes.size);
        assert_int_equal(packet_write(written, &writing, &packet), example->bytes.size);
        assert_memory_equal(written, example->bytes.data, example->bytes.size);
        assert_int_equal(writing, reading);
        kinds |= UINT64_C(1) << packet.kind;
        text_free(&text);
    }
    for (enum packet_kind kind = 0; kind < PACKET_KIND_COUNT; kind++)
        if (!packet_is_in(kind, kinds))
            fail_msg("%s has no example: add its bytes and text to examples[] in %s",
                     packet_name(kind), __FILE__);
}

static void reserved_encodings_are_bad(void **state)
{
    static const struct bytes bad[] = {
        BYTES("\x05"),
        BYTES("\x39"),
        BYTES("\xad"),
        BYTES("\xfd"),
        BYTES("\x02\x02"),
        BYTES("\x02\x52"),
        BYTES("\x02\xc3\x87"),
        BYTES("\x99\x03"),
        BYTES("\x99\x23"),
        BYTES("\x99\x40"),
        BYTES("\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"),
        BYTES("\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x83"),
    };
    enum packet_context context = CONTEXT_NO_BLOCK;
    struct packet packet;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(read_exactly(bad[i], &context, &packet), PACKET_BAD);
}

static void the_writer_refuses_what_does_not_fit(void **state)
{
    static const struct packet unfit[] = {
        {.kind = PACKET_TNT, .detail = 48},
        {.kind = PACKET_TNT, .detail = 1, .payload = 2},
        {.kind = PACKET_TIP, .detail = 5},
        {.kind = PACKET_TIP, .detail = 200},
        {.kind = PACKET_TIP, .detail = IP_UPDATE_16, .payload = 0x10000},
        {.kind = PACKET_MTC, .has_ip = true},
        {.kind = PACKET_MODE_EXEC, .payload = 3},
        {.kind = PACKET_BIP},
    };
    enum packet_context context = CONTEXT_NO_BLOCK;
    uint8_t out[PACKET_MAX_LENGTH];

    (void)state;
    for (size_t i = 0; i < COUNT_OF(unfit); i++)
        assert_int_equal(packet_write(out, &context, &unfit[i]), 0);
}

static void a_block_outlives_timing_but_not_flow(void **state)
{
    static const uint8_t trace[] = {0x02, 0x63, 0x84, 0x59, 1, 0x04, 1, 2, 3, 4, 0x06, 0x04};
    static const enum packet_kind kinds[] = {PACKET_BBP, PACKET_MTC, PACKET_BIP, PACKET_TNT,
                                             PACKET_TNT};
    enum packet_context context = CONTEXT_NO_BLOCK;
    const uint8_t *at = trace;
    struct packet packet;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(kinds); i++, at += packet.length) {
        assert_int_equal(packet_read(at, trace + sizeof(trace), &context, &packet), PACKET_OK);
        assert_int_equal(packet.kind, kinds[i]);
    }
}

static void only_the_packets_that_the_manual_forbids_end_a_pebs_block(void **state)
{
    static const enum packet_kind ending[] = {
        PACKET_TNT,      PACKET_TIP,     PACKET_TIP_PGE, PACKET_TIP_PGD,   PACKET_MODE_EXEC,
        PACKET_MODE_TSX, PACKET_PIP,     PACKET_VMCS,    PACKET_TRACESTOP, PACKET_PSB,
        PACKET_PSBEND,   PACKET_PTWRITE, PACKET_MWAIT,   PACKET_OVF,       PACKET_BEP,
    };

    (void)state;
    for (enum packet_kind kind = 0; kind < PACKET_KIND_COUNT; kind++) {
        enum packet_context writing = CONTEXT_BLOCK_8, reading = CONTEXT_BLOCK_8;
        uint8_t bytes[PACKET_MAX_LENGTH];
        size_t length = packet_write(bytes, &writing, &(struct packet){.kind = kind});
        struct packet packet;
        bool ends = false;

        for (size_t i = 0; i < COUNT_OF(ending); i++)
            ends |= ending[i] == kind;
        assert_int_equal(packet_read(bytes, bytes + length, &reading, &packet), PACKET_OK);
        if (reading != (ends ? CONTEXT_NO_BLOCK : CONTEXT_BLOCK_8))
            fail_msg("%s %s a PEBS block: it must be either IN_BLOCK in decoder/packet/packets.def "
                     "or in ending[] in %s, and not both",
                     packet_name(kind), ends ? "does not end" : "ends", __FILE__);
    }
}

static void compressed_ips_expand_to_themselves(void **state)
{
    uint64_t random = 1, last_ip = 0;
    unsigned compressions = 0;

    (void)state;
    for (unsigned i = 0; i < 10000; i++) {
        uint64_t ip = i % 5 ? last_ip ^ soup_random(&random) >> i % 64 : ~(last_ip >> 20);
        struct packet packet = packet_compress_ip(PACKET_TIP, ip, last_ip);

        assert_int_equal(packet_expand_ip(&packet, last_ip), ip);
        compressions |= 1U << packet.detail;
        last_ip = ip;
    }
    assert_int_equal(compressions, 0x5e);
}

static void psb_search_agrees_with_a_plain_one(void **state)
{
    uint64_t random = 2;
    unsigned found = 0;

    (void)state;
    for (unsigned round = 0; round < 20000; round++) {
        size_t size = 1 + round % 70;
        uint8_t *data = allocate(size, 1), *end = data + size;
        const uint8_t *first = NULL, *last = NULL;

        for (size_t i = 0; i < size; i++)
            data[i] = soup_random(&random) % 16 == 0 ? 0 : (i + round / 70) % 2 ? 0x02 : 0x82;
        for (const uint8_t *at = data; end - at >= PSB_LENGTH; at++) {
            if (memcmp(at, PSB, PSB_LENGTH) == 0) {
                first = first ? first : at;
                last = at;
            }
        }
        assert_ptr_equal(psb_find_first(data, end), first);
        assert_ptr_equal(psb_find_last(data, end), last);
        found += first != NULL;
        free(data);
    }
    assert_in_range(found, 1000, 19000);
}

static void a_payload_can_pose_as_the_start_of_a_psb(void **state)
{
    static const struct bytes trace = BYTES("\x2d\x02\x82" PSB "\x02\x23\x02\x82\x02");
    const uint8_t *end = trace.data + trace.size;

    (void)state;
    assert_ptr_equal(psb_find_first(trace.data, end), trace.data + 1);
    assert_ptr_equal(psb_align(trace.data + 1, end), trace.data + 3);
    assert_int_equal(psb_partial_length(trace.data, end), 3);
    assert_int_equal(psb_partial_length(trace.data, end - 3), 0);
}

static void an_iterator_follows_blocks_and_stops_before_a_cut_packet(void **state)
{
    /* MTC, BBP, a BIP of 4 bytes, BEP, a TNT with the BIP's first byte, and half a TSC. */
    const struct bytes trace = BYTES("\x59\x01\x02\x63\x81\x0c\1\2\3\4\x02\x33\x0c\x19\1\2");
    struct packet_iterator packets = packets_from(trace, 2, CONTEXT_NO_BLOCK);

    (void)state;
    assert_true(packet_find(&packets, PACKET_BIT(MTC) | PACKET_BIT(TNT) | PACKET_BIT(BIP)));
    assert_int_equal(packets.packet.kind, PACKET_BIP);
    assert_int_equal(packets.packet.payload, 0x04030201);
    assert_true(packet_find(&packets, PACKET_BIT(TNT) | PACKET_BIT(BIP)));
    assert_false(packet_next(&packets));
    assert_int_equal(packets.packet.kind, PACKET_TNT);
    assert_ptr_equal(packets.at, trace.data + 13);
}

static void a_dump_line_takes_in_padding_as_perf_does(void **state)
{
    static const uint8_t trace[] = {0x59, 0x01, 0, 0, 0, 0, 0, 0, 0, 0x05};
    enum packet_context context = CONTEXT_NO_BLOCK;
    struct text text = {0};

    (void)state;
    for (size_t at = 0; at < sizeof(trace);)
        at += packet_dump_line(&text, at, trace + at, trace + sizeof(trace), &context);
    text_char(&text, '\0');
    assert_string_equal(
        text.data, ".  00000000:  59 01 00 00 00 00 00 00                         MTC 0x1\n"
                   ".  00000008:  00                                              PAD\n"
                   ".  00000009:  05                                              Bad packet!\n");
    text_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_packet_reads_prints_and_writes_back),
        cmocka_unit_test(reserved_encodings_are_bad),
        cmocka_unit_test(the_writer_refuses_what_does_not_fit),
        cmocka_unit_test(a_block_outlives_timing_but_not_flow),
        cmocka_unit_test(only_the_packets_that_the_manual_forbids_end_a_pebs_block),
        cmocka_unit_test(compressed_ips_expand_to_themselves),
        cmocka_unit_test(psb_search_agrees_with_a_plain_one),
        cmocka_unit_test(a_payload_can_pose_as_the_start_of_a_psb),
        cmocka_unit_test(an_iterator_follows_blocks_and_stops_before_a_cut_packet),
        cmocka_unit_test(a_dump_line_takes_in_padding_as_perf_does),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
