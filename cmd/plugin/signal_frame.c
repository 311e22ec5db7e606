#include "cmd/plugin/signal_frame.h"

/* The kernel's frame: a return address, a ucontext and a siginfo. What they point to stays put. */
enum {
    CONTEXT_OFFSET = 8,
    INFO_OFFSET = CONTEXT_OFFSET + 304,
    FRAME_SIZE = INFO_OFFSET + 128,
    SHIFT = 8,
};

void signal_frame_align(const struct guest_process *process, struct guest_registers *registers)
{
    uint8_t frame[FRAME_SIZE];

    if (!process->misaligns_signal_frames || !registers || registers->rsp % 16 != 0 ||
        registers->rdx != registers->rsp + CONTEXT_OFFSET ||
        registers->rsi != registers->rsp + INFO_OFFSET)
        return;
    if (guest_read(process, registers->rsp, frame, sizeof(frame)) &&
        guest_write(process, registers->rsp - SHIFT, frame, sizeof(frame))) {
        registers->rsp -= SHIFT;
        registers->rdx -= SHIFT;
        registers->rsi -= SHIFT;
    }
}
