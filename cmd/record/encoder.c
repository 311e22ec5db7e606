#include "cmd/record/encoder.h"

enum {
    PSB_PERIOD_BYTES = 16 << 10,
    MTC_CYCLES = MODEL_CYCLES_PER_CRYSTAL << MODEL_MTC_PERIOD,
};

static void put(struct encoder *encoder, struct packet packet)
{
    enum packet_context context = CONTEXT_NO_BLOCK;

    VECTOR_RESERVE(encoder->packets, PACKET_MAX_LENGTH);

    size_t length =
        packet_write(encoder->packets.items + encoder->packets.count, &context, &packet);

    encoder->packets.count += length;
    encoder->bytes_until_psb -= (int64_t)length;
}

static void put_ip(struct encoder *encoder, enum packet_kind kind, uint64_t ip)
{
    put(encoder, packet_compress_ip(kind, ip, encoder->last_ip));
    encoder->last_ip = ip;
}

/* Gives the next packet its exact time. */
static void put_cyc(struct encoder *encoder, uint64_t at)
{
    if (encoder->options.cycle_accurate && at > encoder->last_cyc) {
        put(encoder, (struct packet){.kind = PACKET_CYC, .payload = at - encoder->last_cyc});
        encoder->last_cyc = at;
    }
}

void encoder_flush_tnt(struct encoder *encoder)
{
    if (encoder->tnt.count == 0)
        return;
    put_cyc(encoder, encoder->tnt.first_at);
    put(encoder, (struct packet){.kind = PACKET_TNT,
                                 .payload = encoder->tnt.outcomes,
                                 .detail = encoder->tnt.count});
    encoder->tnt.outcomes = encoder->tnt.count = 0;
}

/* Comes before any packet that tells of the present moment. */
static void catch_up(struct encoder *encoder)
{
    encoder_flush_tnt(encoder);
    put_cyc(encoder, encoder->now);
}

static void put_time(struct encoder *encoder)
{
    uint64_t now = encoder->now;

    /* Decoders count cycles from a TSC only if a CYC comes right before it. */
    if (encoder->options.cycle_accurate)
        put(encoder, (struct packet){.kind = PACKET_CYC,
                                     .payload = encoder->last_cyc ? now - encoder->last_cyc : 0});
    put(encoder, (struct packet){.kind = PACKET_TSC, .payload = now << 8 >> 8});
    put(encoder, (struct packet){.kind = PACKET_TMA,
                                 .payload = (uint16_t)(now / MODEL_CYCLES_PER_CRYSTAL),
                                 .detail = (uint16_t)(now % MODEL_CYCLES_PER_CRYSTAL)});
    encoder->last_cyc = now;
    encoder->next_mtc = (now / MTC_CYCLES + 1) * MTC_CYCLES;
}

static void put_mode(struct encoder *encoder)
{
    bool wide = encoder->options.mode == X86_MODE_64;

    put(encoder,
        (struct packet){.kind = PACKET_MODE_EXEC, .payload = wide ? MODE_EXEC_64 : MODE_EXEC_32});
}

void encoder_synchronize(struct encoder *encoder, uint64_t ip)
{
    encoder_flush_tnt(encoder);
    encoder->bytes_until_psb = PSB_PERIOD_BYTES;
    encoder->last_ip = 0;
    encoder->returns.count = 0;
    put(encoder, (struct packet){.kind = PACKET_PSB});
    put_time(encoder);
    put(encoder, (struct packet){.kind = PACKET_CBR, .payload = MODEL_BUS_RATIO});
    if (encoder->enabled) {
        put_mode(encoder);
        /* Not compressed: perf 6.12 would expand it from the last address before the PSB. */
        put(encoder, packet_with_ip(PACKET_FUP, ip, IP_SIGN_EXTEND_48));
        encoder->last_ip = ip;
    }
    put(encoder, (struct packet){.kind = PACKET_PSBEND});
}

void encoder_enable(struct encoder *encoder, uint64_t ip)
{
    if (encoder_wants_psb(encoder))
        encoder_synchronize(encoder, ip);
    else
        put_time(encoder);
    put_mode(encoder);
    put_ip(encoder, PACKET_TIP_PGE, ip);
    encoder->enabled = true;
}

void encoder_disable(struct encoder *encoder)
{
    catch_up(encoder);
    put(encoder, (struct packet){.kind = PACKET_TIP_PGD, .detail = IP_SUPPRESSED});
    encoder->enabled = false;
}

void encoder_interrupt(struct encoder *encoder, uint64_t ip)
{
    catch_up(encoder);
    put_ip(encoder, PACKET_FUP, ip);
    encoder_disable(encoder);
}

void encoder_put_mtcs(struct encoder *encoder)
{
    for (; encoder->enabled && encoder->next_mtc <= encoder->now; encoder->next_mtc += MTC_CYCLES) {
        encoder_flush_tnt(encoder);
        put_cyc(encoder, encoder->next_mtc);
        put(encoder, (struct packet){.kind = PACKET_MTC,
                                     .payload = (uint8_t)(encoder->next_mtc / MTC_CYCLES)});
    }
}

void encoder_indirect(struct encoder *encoder, uint64_t target)
{
    catch_up(encoder);
    put_ip(encoder, PACKET_TIP, target);
}

void encoder_call(struct encoder *encoder, uint64_t return_address)
{
    encoder->returns.addresses[++encoder->returns.top % RETURN_STACK_DEPTH] = return_address;
    if (encoder->returns.count < RETURN_STACK_DEPTH)
        encoder->returns.count++;
}

/* Decoders disagree on what this does to their stack of returns, so nothing on it is used again. */
void encoder_far_branch(struct encoder *encoder, uint64_t target)
{
    encoder->returns.count = 0;
    encoder_indirect(encoder, target);
}

void encoder_return(struct encoder *encoder, uint64_t target)
{
    if (encoder->returns.count == 0 ||
        encoder->returns.addresses[encoder->returns.top % RETURN_STACK_DEPTH] != target) {
        encoder_far_branch(encoder, target);
        return;
    }
    encoder->returns.top--;
    encoder->returns.count--;
    encoder_conditional(encoder, true);
}
