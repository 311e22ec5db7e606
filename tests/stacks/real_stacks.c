/*
 * A QEMU plugin that writes down the stacks that a program really had, for compare.py. It knows no
 * symbols and none of the model's rules. A frame is the word of memory that a CALL wrote, and it
 * ends when a RET reads that word or the stack pointer is loaded with an address above it.
 */
#include "cmd/plugin/qemu.h"
#include "cmd/plugin/signal_frame.h"
#include "decoder/base/table.h"
#include "decoder/x86/x86.h"
#include "tests/stacks/call_paths.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>

void qemu_plugin_register_atexit_cb(uint64_t plugin, void (*callback)(uint64_t, void *),
                                    void *data);

enum {
    LARGEST_FRAME = 1 << 16,
    RETPOLINE_SIZE = 16,
};

struct real_frame {
    uint64_t slot; /* the address of its return address */
    struct call_path *path;
    struct real_frame *caller;
    struct real_frame *next_waiting; /* with the same return address */
    bool on_other_stack; /* than its caller, as far as a load of the stack pointer says */
    bool waiting;        /* the stack pointer was loaded while this frame was on top */
};

struct block {
    uint64_t start, instructions;
    uint64_t return_address; /* if it ends in a call */
    bool loads_stack_pointer, ends_in_jump, ends_in_return;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct call_paths paths;
static struct table frames_by_slot, waiting_by_address;
static uintptr_t guest_base;
static struct real_frame no_frame = {.path = &paths.whole};

static _Thread_local struct {
    struct real_frame *top;
    const struct block *block;
    bool moved;  /* the stack pointer has been loaded since the last call */
    bool jumped; /* and then came a jump, or a RET that no CALL had prepared */
} thread = {.top = &no_frame};

int qemu_plugin_version = 1;

__attribute__((constructor)) static void choose_interface_version(void)
{
    if (qemu_plugin_scoreboard_new)
        qemu_plugin_version = 2;
}

static uint64_t word_at(uint64_t address)
{
    return *(const uint64_t *)(guest_base + address); // NOLINT(*-int-to-ptr)
}

static struct real_frame *new_frame(struct real_frame *caller, uint64_t slot, uint64_t address)
{
    struct real_frame *frame = table_get(&frames_by_slot, slot, 0);

    /* Others may still point to the last frame of this slot, so none is ever freed. */
    if (!frame || frame->caller != caller || frame->path->address != address) {
        frame = NEW(struct real_frame);
        *frame = (struct real_frame){
            .slot = slot, .path = call_path_add(&paths, caller->path, address), .caller = caller};
        table_put(&frames_by_slot, slot, 0, frame);
    }
    return frame;
}

/* The depth of a frame, if memory holds the return addresses of its callers `shift` further on. */
static size_t frames_in_memory(const struct guest_process *process, const struct real_frame *frame,
                               uint64_t shift)
{
    size_t count = 1;

    for (uint64_t word; (frame = frame->caller) != &no_frame; count++)
        if (!guest_read(process, frame->slot + shift, &word, sizeof(word)) ||
            word != frame->path->address)
            return 0;
    return count;
}

static struct real_frame *shifted(struct real_frame *frame, uint64_t shift)
{
    return frame == &no_frame || !shift ? frame
                                        : new_frame(shifted(frame->caller, shift),
                                                    frame->slot + shift, frame->path->address);
}

/* Go moves a stack that grows, so the frames of a coroutine need not be where they were. */
static struct real_frame *resumed_frame(uint64_t ip, uint64_t stack_pointer)
{
    const struct guest_process process = {.code.guest_base = guest_base};
    struct real_frame *first = table_get(&waiting_by_address, ip, 0), **link_to_best = NULL;
    size_t most = 0;

    for (struct real_frame **link = &first; *link; link = &(*link)->next_waiting) {
        size_t count = frames_in_memory(&process, *link, stack_pointer - 8 - (*link)->slot);

        if (count > most)
            link_to_best = link, most = count;
    }
    if (!link_to_best)
        return NULL;

    struct real_frame *best = *link_to_best;

    *link_to_best = best->next_waiting;
    best->waiting = false;
    if (first)
        table_put(&waiting_by_address, ip, 0, first);
    else
        table_remove(&waiting_by_address, ip, 0);
    return shifted(best->caller, stack_pointer - 8 - best->slot);
}

/* The frame of an earlier call on this thread's stack, after a longjmp or an exception. */
static struct real_frame *frame_above(uint64_t stack_pointer)
{
    if (thread.top->slot == stack_pointer)
        return thread.top;
    for (struct real_frame *callee = thread.top; callee != &no_frame; callee = callee->caller)
        if (callee->caller->slot - stack_pointer < LARGEST_FRAME &&
            stack_pointer - callee->slot < LARGEST_FRAME && !callee->on_other_stack)
            return callee->caller;
    return &no_frame;
}

static void wait_in(struct real_frame *frame)
{
    if (frame == &no_frame || frame->waiting)
        return;
    frame->waiting = true;
    frame->next_waiting = table_get(&waiting_by_address, frame->path->address, 0);
    table_put(&waiting_by_address, frame->path->address, 0, frame);
}

static void follow_call(uint64_t slot, uint64_t return_address)
{
    thread.top = new_frame(thread.top, slot, return_address);
    thread.top->on_other_stack = thread.moved;
    thread.moved = false;
}

static void follow_return(uint64_t slot)
{
    struct real_frame *frame =
        thread.top->slot == slot ? thread.top : table_get(&frames_by_slot, slot, 0);

    if (frame && frame->path->address == word_at(slot) && (frame == thread.top || !thread.moved)) {
        thread.top = frame->caller;
        thread.moved = false;
    }
    thread.jumped = thread.moved;
}

/*
 * Registers can be read only as a block begins, so a CALL or RET is followed in the next one,
 * unless a fault came first. A plugin that watches memory instead makes QEMU 7.2 crash now and
 * then.
 */
static void finish_block(const struct block *block, uint64_t ip,
                         const struct guest_registers *registers)
{
    uint64_t stack_pointer = registers->rsp;

    if (is_fresh_signal_frame(registers)) {
        ip = word_at(stack_pointer + SIGNAL_FRAME_RIP);
        stack_pointer = word_at(stack_pointer + SIGNAL_FRAME_RSP);
    }
    pthread_mutex_lock(&lock);
    if (block->return_address && word_at(stack_pointer) == block->return_address)
        follow_call(stack_pointer, block->return_address);
    else if (block->ends_in_return && word_at(stack_pointer - 8) == ip)
        follow_return(stack_pointer - 8);
    pthread_mutex_unlock(&lock);
}

static void on_block(unsigned cpu, void *data)
{
    const struct block *block = data, *last = thread.block;
    const struct guest_registers *registers = CALLING_GUEST_REGISTERS();

    (void)cpu;
    if (last && (last->return_address || last->ends_in_return))
        finish_block(last, block->start, registers);
    if (thread.jumped || block->loads_stack_pointer) {
        pthread_mutex_lock(&lock);
        if (thread.jumped) {
            struct real_frame *resumed = resumed_frame(block->start, registers->rsp);

            thread.top = resumed ? resumed : frame_above(registers->rsp);
            thread.moved = false;
        }
        if (block->loads_stack_pointer)
            wait_in(thread.top);
        pthread_mutex_unlock(&lock);
    }
    thread.block = block;
    thread.moved |= block->loads_stack_pointer;
    thread.jumped = thread.moved && block->ends_in_jump;
    atomic_fetch_add_explicit(&thread.top->path->instructions, block->instructions,
                              memory_order_relaxed);
}

/* MOV to RSP, but not from RBP, with which a function ends. */
static bool loads_stack_pointer(const uint8_t *code)
{
    bool wide = (code[0] & 0xf8) == 0x48;

    return wide && ((code[1] == 0x8b && !(code[0] & 4) && (code[2] & 0x38) == 0x20) ||
                    (code[1] == 0x89 && !(code[0] & 1) && (code[2] & 0xc7) == 0xc4 &&
                     (code[0] & 4 || code[2] != 0xec)));
}

/* QEMU starts such a block again for each round. */
static bool is_repeated(const uint8_t *code)
{
    uint8_t opcode = code[(code[1] & 0xf0) == 0x40 ? 2 : 1];

    return (code[0] & 0xfe) == 0xf2 && opcode >= 0xa4 && opcode <= 0xaf;
}

static void on_translation(uint64_t plugin, struct qemu_block *translated)
{
    struct block *block = NEW(struct block);
    size_t count = qemu_plugin_tb_n_insns(translated);
    struct qemu_instruction *instruction = qemu_plugin_tb_get_insn(translated, 0);
    const uint8_t *code = qemu_plugin_insn_haddr(instruction);
    struct x86_instruction last = {0};

    (void)plugin;
    block->start = qemu_plugin_insn_vaddr(instruction);
    block->instructions = is_repeated(code) ? 0 : count;
    guest_base = (uintptr_t)code - block->start;
    for (size_t index = 0; index < count; index++, code += last.length) {
        instruction = qemu_plugin_tb_get_insn(translated, index);
        x86_decode(code, X86_MAX_LENGTH, X86_MODE_64, &last);
        block->loads_stack_pointer |= loads_stack_pointer(code);
    }
    /* The word that a retpoline pushes only to overwrite it is no frame. Its trap is a PAUSE or an
     * INT3. */
    if (last.operation == X86_CALL &&
        !(last.target == X86_DIRECT && (uint32_t)last.displacement <= RETPOLINE_SIZE &&
          (code[0] == 0xcc || memcmp(code, "\xf3\x90", 2) == 0)))
        block->return_address = qemu_plugin_insn_vaddr(instruction) + last.length;
    block->ends_in_jump = last.operation == X86_JUMP && last.target == X86_INDIRECT;
    block->ends_in_return = last.operation == X86_RETURN;
    qemu_plugin_register_vcpu_tb_exec_cb(translated, on_block, QEMU_NO_REGISTERS, block);
}

static void write_paths(uint64_t plugin, void *folder)
{
    char *name = format_string("%s/real.%d", (const char *)folder, getpid());
    FILE *file = fopen(name, "a");

    (void)plugin;
    pthread_mutex_lock(&lock);
    call_paths_write(&paths, file);
    pthread_mutex_unlock(&lock);
    fclose(file);
    free(name);
}

static char *output_folder;

static void on_syscall(uint64_t plugin, unsigned cpu, int64_t number, uint64_t first,
                       uint64_t second, uint64_t third, uint64_t fourth, uint64_t fifth,
                       uint64_t sixth, uint64_t seventh, uint64_t eighth)
{
    (void)cpu, (void)first, (void)second, (void)third, (void)fourth, (void)fifth, (void)sixth,
        (void)seventh, (void)eighth;
    if (number == SYS_execve)
        write_paths(plugin, output_folder);
}

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&lock);
}

static void after_fork_in_child(void)
{
    call_paths_write(&paths, NULL);
    pthread_mutex_unlock(&lock);
}

/* The one argument is "folder=PATH". */
int qemu_plugin_install(uint64_t plugin, const struct qemu_description *qemu, int argc, char **argv)
{
    (void)qemu;
    if (argc != 1 || !strchr(argv[0], '='))
        return 1;
    output_folder = copy_string(strchr(argv[0], '=') + 1);
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
    qemu_plugin_register_vcpu_syscall_cb(plugin, on_syscall);
    qemu_plugin_register_atexit_cb(plugin, write_paths, output_folder);
    return 0;
}
