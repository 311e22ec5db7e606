/*
 * Whether tracing is on after an overflow or a PSB+. The packets there should tell, but several
 * errata make them lie, and then only the packets that follow give it away.
 */
#include "decoder/errata/symptoms.h"
#include "decoder/query/item_queue.h"

static enum check_result end_check(struct item_queue *queue, enum check_result result)
{
    queue->check = CHECK_NONE;
    return result;
}

/* Ends the overflow at the IP of `resumption`, or with tracing off if that is NULL. */
static void end_overflow(struct item_queue *queue, const struct query_item *resumption,
                         enum erratum erratum)
{
    struct query_item *overflow = &queue->ready[queue->overflow_index];

    overflow->has_ip = queue->enabled = resumption != NULL;
    overflow->ip = resumption ? resumption->ip : 0;
    if (erratum != ERRATUM_NONE)
        overflow->erratum = erratum;
}

/*
 * Like every event that is bound to a packet, the overflow takes its turn when that packet comes.
 */
static void move_overflow_last(struct item_queue *queue)
{
    struct query_item *from = &queue->ready[queue->overflow_index];
    struct query_item overflow = *from;
    size_t last = queue->ready_count - 1;

    memmove(from, from + 1, (last - queue->overflow_index) * sizeof(*from));
    queue->ready[last] = overflow;
    queue->overflow_index = last;
}

static struct query_item *tsx_since_overflow(struct item_queue *queue)
{
    for (size_t i = queue->overflow_index; i < queue->ready_count; i++)
        if (queue->ready[i].kind == ITEM_TSX)
            return &queue->ready[i];
    return NULL;
}

static enum check_result resume_at(struct item_queue *queue, const struct query_item *resumption)
{
    struct query_item *tsx = queue->in_psb ? NULL : tsx_since_overflow(queue);

    if (!resumption->has_ip)
        return RESULT_MISSING_IP;
    end_overflow(queue, resumption, ERRATUM_SKD010);
    if (resumption->packet.kind == PACKET_TIP)
        return RESULT_ABSORBED;
    if (!tsx)
        return RESULT_APPLY;
    /* It seemed to stand alone, but this is its FUP. */
    tsx->has_ip = true;
    tsx->ip = resumption->ip;
    return tsx->packet.payload & MODE_TSX_ABORT ? RESULT_APPLY : RESULT_ABSORBED;
}

/* SKD010. The first IP that only a running trace would send is where decoding can go on. */
static enum check_result check_missing_fup(struct item_queue *queue, const struct query_item *next)
{
    switch (next->packet.kind) {
    case PACKET_TIP:
    case PACKET_FUP:
        return end_check(queue, resume_at(queue, next));
    case PACKET_TIP_PGD:
        end_overflow(queue, NULL, ERRATUM_SKD010);
        return end_check(queue, RESULT_ABSORBED);
    case PACKET_TNT:
        /* A later TIP may have been deferred past some of these TNT bits: no telling which. */
        return end_check(queue, RESULT_MISPLACED);
    case PACKET_TIP_PGE:
    case PACKET_PSBEND:
    case PACKET_OVF:
    case PACKET_TRACESTOP:
    case PACKET_MWAIT:
        return end_check(queue, RESULT_APPLY);
    case PACKET_MODE_TSX:
        /* With tracing on, the one before would have had its FUP by now. */
        return !queue->in_psb && tsx_since_overflow(queue) ? end_check(queue, RESULT_APPLY)
                                                           : RESULT_APPLY;
    default:
        /* A FUP that is owed to this packet would prove nothing. */
        return next->packet.has_ip ? end_check(queue, RESULT_APPLY) : RESULT_APPLY;
    }
}

static enum check_result check_overflow_end(struct item_queue *queue, const struct query_item *next)
{
    enum packet_kind kind = next->packet.kind;
    enum erratum suspect = erratum_after_overflow(kind, queue->errata);

    if (kind == PACKET_CBR || kind == PACKET_MNT)
        return RESULT_APPLY;
    if (kind == PACKET_FUP) {
        if (!next->has_ip)
            return end_check(queue, RESULT_MISSING_IP);
        end_overflow(queue, next, ERRATUM_NONE);
        move_overflow_last(queue);
        queue->check = suspect == ERRATUM_APL12 ? CHECK_OVERFLOW_FUP : CHECK_NONE;
        return RESULT_ABSORBED;
    }
    if (queue->errata & ERRATUM_SKD010) {
        queue->check = CHECK_OVERFLOW_LACKS_FUP;
        return check_missing_fup(queue, next);
    }
    if (suspect == ERRATUM_APL11) {
        end_overflow(queue, NULL, ERRATUM_APL11);
        return end_check(queue, RESULT_ABSORBED);
    }
    return end_check(queue, kind == PACKET_TNT || kind == PACKET_TIP || kind == PACKET_TIP_PGD
                                ? RESULT_MISPLACED
                                : RESULT_APPLY);
}

/* APL12. The FUP was false if the next packet that depends on tracing needs it off. */
static enum check_result check_overflow_fup(struct item_queue *queue, const struct query_item *next)
{
    enum packet_kind kind = next->packet.kind;

    if (packet_is_in(kind, SIGNS_OF_TRACING_OFF) ||
        (kind == PACKET_PSBEND && queue->in_psb && !queue->psb_has_ip))
        end_overflow(queue, NULL, ERRATUM_APL12);
    else if (!packet_is_in(kind, SIGNS_OF_TRACING_ON) && kind != PACKET_PSBEND)
        return RESULT_APPLY;
    return end_check(queue, RESULT_APPLY);
}

/* BDM70. The FUP was false if TIP.PGE follows with nothing but status in between. */
static enum check_result check_psb_fup(struct item_queue *queue, const struct query_item *next)
{
    switch (next->packet.kind) {
    case PACKET_PSBEND:
    case PACKET_MODE_EXEC:
    case PACKET_MODE_TSX:
    case PACKET_PIP:
    case PACKET_VMCS:
    case PACKET_CBR:
    case PACKET_MNT:
        return RESULT_APPLY;
    case PACKET_TIP_PGE:
        queue->enabled = false;
        for (struct query_item *held = queue->ready; held < queue->ready + queue->ready_count;
             held++) {
            if (held->status_update && held->has_ip) {
                held->has_ip = false;
                held->ip = 0;
                held->erratum = ERRATUM_BDM70;
            }
        }
        return end_check(queue, RESULT_APPLY);
    default:
        return end_check(queue, RESULT_APPLY);
    }
}

enum check_result run_tracing_check(struct item_queue *queue, const struct query_item *next)
{
    switch (queue->check) {
    case CHECK_OVERFLOW_END:
        return check_overflow_end(queue, next);
    case CHECK_OVERFLOW_LACKS_FUP:
        return check_missing_fup(queue, next);
    case CHECK_OVERFLOW_FUP:
        return check_overflow_fup(queue, next);
    case CHECK_PSB_FUP:
        return check_psb_fup(queue, next);
    case CHECK_NONE:
        break;
    }
    return RESULT_APPLY;
}
