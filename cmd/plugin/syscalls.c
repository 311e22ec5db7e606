#include "cmd/plugin/syscalls.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

enum {
    LAST_ERROR_NUMBER = 4095,
    THREAD_NAME_LENGTH = 15,
};

static const uint8_t calls_64[] = {
    [9] = CALL_MMAP,       [10] = CALL_MPROTECT,  [11] = CALL_MUNMAP, [13] = CALL_SIGACTION,
    [15] = CALL_SIGRETURN, [35] = CALL_NANOSLEEP, [56] = CALL_CLONE,  [57] = CALL_FORK,
    [58] = CALL_FORK,      [59] = CALL_EXECVE,    [157] = CALL_PRCTL, [230] = CALL_CLOCK_NANOSLEEP,
    [322] = CALL_EXECVEAT,
};

static const uint8_t calls_32[] = {
    [2] = CALL_FORK,
    [11] = CALL_EXECVE,
    [91] = CALL_MUNMAP,
    [119] = CALL_SIGRETURN,
    [120] = CALL_CLONE,
    [125] = CALL_MPROTECT,
    [162] = CALL_NANOSLEEP,
    [172] = CALL_PRCTL,
    [173] = CALL_SIGRETURN,
    [174] = CALL_SIGACTION,
    [190] = CALL_FORK,
    [192] = CALL_MMAP,
    [267] = CALL_CLOCK_NANOSLEEP,
    [358] = CALL_EXECVEAT,
    [407] = CALL_CLOCK_NANOSLEEP_64,
};

static enum watched_call classify(enum x86_mode mode, uint64_t number)
{
    if (mode == X86_MODE_64)
        return number < sizeof(calls_64) ? calls_64[number] : CALL_OTHER;
    return number < sizeof(calls_32) ? calls_32[number] : CALL_OTHER;
}

/* QEMU extends the sign of a 32-bit program's registers. */
static uint64_t guest_word(const struct guest_process *process, uint64_t value)
{
    return process->mode == X86_MODE_64 ? value : (uint32_t)value;
}

static void read_two_words(struct system_call *call, const struct guest_process *process,
                           uint64_t address)
{
    size_t size = process->mode == X86_MODE_64 || call->kind == CALL_CLOCK_NANOSLEEP_64 ? 8 : 4;
    uint8_t words[16] = {0};

    guest_read(process, address, words, 2 * size);
    call->pointed_to[0] = load_le(words, size);
    call->pointed_to[1] = load_le(words + size, size);
}

static void send_text(const struct guest_process *process, struct sender *sender,
                      enum message_kind kind, uint64_t address, size_t most)
{
    struct message message = {.kind = kind, .cycles = sender_cycles(sender) + KERNEL_STEP_CYCLES};

    guest_read(process, address, message.text, most);
    sender_put_message(sender, &message);
}

void syscall_begin(struct system_call *call, int64_t number, struct guest_process *process,
                   struct sender *sender)
{
    call->begun = true;
    call->kind = classify(process->mode, (uint64_t)number);
    for (size_t index = 0; index < COUNT_OF(call->arguments); index++)
        call->arguments[index] = guest_word(process, call->arguments[index]);
    sender_enter_kernel(sender);
    switch (call->kind) {
    case CALL_EXECVE:
        send_text(process, sender, MESSAGE_EXEC, call->arguments[0], PATH_MAX - 1);
        break;
    case CALL_EXECVEAT:
        send_text(process, sender, MESSAGE_EXEC, call->arguments[1], PATH_MAX - 1);
        break;
    case CALL_SIGACTION:
        read_two_words(call, process, call->arguments[1]);
        break;
    case CALL_NANOSLEEP:
        read_two_words(call, process, call->arguments[0]);
        break;
    case CALL_CLOCK_NANOSLEEP:
    case CALL_CLOCK_NANOSLEEP_64:
        if (!(call->arguments[1] & TIMER_ABSTIME))
            read_two_words(call, process, call->arguments[2]);
        break;
    default:
        break;
    }
}

static void send_birth(struct sender *sender, enum message_kind kind, uint64_t child)
{
    /* The child itself returns from the call too, with zero. */
    if (child)
        sender_put_message(sender, &(struct message){
                                       .kind = kind,
                                       .child = (int32_t)child,
                                       .cycles = sender_cycles(sender) + KERNEL_STEP_CYCLES,
                                   });
}

/* Follows a call that succeeded. Returns the nanoseconds that it slept on purpose. */
static uint64_t follow(const struct system_call *call, uint64_t result,
                       struct guest_process *process, struct sender *sender)
{
    const uint64_t *arguments = call->arguments;

    switch (call->kind) {
    case CALL_MMAP:
        if (arguments[2] & PROT_EXEC && !(arguments[3] & MAP_ANONYMOUS))
            code_map_add(&process->code, sender, result, result + arguments[1]);
        break;
    case CALL_MPROTECT:
        if (arguments[2] & PROT_EXEC &&
            !code_map_covers(&process->code, arguments[0], arguments[0] + arguments[1]))
            code_map_add(&process->code, sender, arguments[0], arguments[0] + arguments[1]);
        break;
    case CALL_MUNMAP:
        code_map_remove(&process->code, arguments[0], arguments[0] + arguments[1]);
        break;
    case CALL_SIGACTION:
        if (arguments[1]) {
            handlers_set(&process->handlers, arguments[0], call->pointed_to[0],
                         call->pointed_to[1]);
            openings_note_handler(&process->openings, call->pointed_to[0]);
        }
        break;
    case CALL_CLONE:
        send_birth(sender, arguments[0] & CLONE_THREAD ? MESSAGE_THREAD : MESSAGE_PROCESS, result);
        break;
    case CALL_FORK:
        send_birth(sender, MESSAGE_PROCESS, result);
        break;
    case CALL_PRCTL:
        if (arguments[0] == PR_SET_NAME)
            send_text(process, sender, MESSAGE_NAME, arguments[1], THREAD_NAME_LENGTH);
        break;
    case CALL_NANOSLEEP:
    case CALL_CLOCK_NANOSLEEP:
    case CALL_CLOCK_NANOSLEEP_64:
        return call->pointed_to[0] * 1000000000 + (uint32_t)call->pointed_to[1];
    default:
        break;
    }
    return 0;
}

void syscall_end(const struct system_call *call, int64_t result, struct guest_process *process,
                 struct sender *sender)
{
    uint64_t cycles = sender_cycles(sender) + KERNEL_STEP_CYCLES;

    if (result >= 0 || result < -LAST_ERROR_NUMBER)
        cycles += CYCLES_PER_NANOSECOND *
                  follow(call, guest_word(process, (uint64_t)result), process, sender);
    code_map_resume(&process->code, sender,
                    call->kind == CALL_SIGRETURN ? ENTRY_RESUME_FROM_SIGNAL : ENTRY_RESUME, cycles);
}
