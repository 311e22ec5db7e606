/*
 * The QEMU plugin of `pttool record`. It only tells the recorder which instructions begin; the
 * recorder, in a process of its own, turns that into packets.
 */
#include "cmd/plugin/positions.h"
#include "cmd/plugin/qemu.h"
#include "cmd/plugin/signal_frame.h"
#include "cmd/plugin/syscalls.h"
#include "decoder/base/alloc.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

struct guest_thread {
    struct sender sender;
    struct system_call call;
};

/* QEMU's callbacks carry no context, and it runs each guest thread on a thread of its own. */
static struct guest_process process = {.code.lock = PTHREAD_MUTEX_INITIALIZER,
                                       .openings.lock = PTHREAD_MUTEX_INITIALIZER};
static _Thread_local struct guest_thread thread __attribute__((tls_model("initial-exec")));

int qemu_plugin_version = 1;

__attribute__((constructor)) static void choose_interface_version(void)
{
    if (qemu_plugin_scoreboard_new)
        qemu_plugin_version = 2;
}

static void *word_as_data(uint64_t word)
{
    return (void *)(uintptr_t)word; // NOLINT(*-int-to-ptr): QEMU only hands it back
}

/* A fault can end a block early, so the position is noted before the last instruction too. */
static void on_instruction(unsigned cpu, void *position)
{
    (void)cpu;
    sender_set_position(&thread.sender, (uintptr_t)position);
}

static bool code_has_changed(void)
{
    return thread.sender.code_seen_at !=
           atomic_load_explicit(&process.code.changed_at, memory_order_relaxed);
}

/*
 * Tells where the last instruction led, as a block in which nothing runs. A handler that goes on
 * elsewhere, as Go's does to preempt, would hide that for good.
 */
static void send_interrupted_address(struct sender *sender, uint64_t address)
{
    /* Of two signals that come together, the second interrupts the first's handler. */
    if (sender_has_open_instruction(sender) && !handlers_entered(&process.handlers, address) &&
        code_map_matches(&process.code, address, address + 1)) {
        sender_reserve(sender);
        sender_put_position(sender, entry_tag(ENTRY_BLOCK, address));
    }
}

__attribute__((cold, noinline)) static void send_unusual_block(const struct opening *opening,
                                                               struct guest_registers *registers)
{
    struct sender *sender = &thread.sender;
    uint64_t tag = opening->tag;

    if (!sender->slot) {
        sender_open(sender, process.channel);
        code_map_resume(&process.code, sender, ENTRY_RESUME, 0);
    }
    if (entry_kind(tag) & BLOCK_HANDLER)
        send_interrupted_address(sender, signal_frame_enter(&process, registers));
    if (!handlers_entered(&process.handlers, entry_address(tag)))
        tag &= ~entry_tag(BLOCK_HANDLER, 0);
    sender_reserve(sender);
    sender_put_position(sender, tag);
    if (code_has_changed())
        code_map_resume(&process.code, sender, ENTRY_RESUME, 0);
    sender_set_position(sender, opening->position);
}

static void on_block(unsigned cpu, void *data)
{
    const struct opening *opening = data;
    struct sender *sender = &thread.sender;
    uint64_t tag = atomic_load_explicit(&opening->tag, memory_order_relaxed);

    (void)cpu;
    /* A sender that is not open yet is full. */
    if (sender_is_full(sender) || entry_kind(tag) & BLOCK_HANDLER || code_has_changed()) {
        send_unusual_block(opening, CALLING_GUEST_REGISTERS());
        return;
    }
    sender_put_position(sender, tag);
    sender_set_position(sender, opening->position);
}

/* QEMU itself has mapped the program and its interpreter, in which the first block lies. */
static void start_process(uint64_t entry_point, const uint8_t *host_address)
{
    process.started = true;
    process.code.guest_base = (uintptr_t)host_address - entry_point;
    sender_open(&thread.sender, process.channel);
    if (qemu_plugin_start_code)
        code_map_add(&process.code, &thread.sender, qemu_plugin_start_code(),
                     qemu_plugin_end_code());
    else
        code_map_add_file(&process.code, &thread.sender, process.channel->program);
    if (!code_map_covers(&process.code, entry_point, entry_point + 1))
        code_map_add_around(&process.code, &thread.sender, entry_point);
    code_map_resume(&process.code, &thread.sender, ENTRY_RESUME, 0);
}

/* QEMU acts out this page. It has no bytes to read, whatever size QEMU gives its instruction. */
static bool is_in_vsyscall_page(uint64_t address)
{
    return address / PAGE_BYTES == UINT64_C(0xffffffffff600000) / PAGE_BYTES;
}

static bool is_near_page_end(uint64_t address)
{
    return -address % PAGE_BYTES < X86_MAX_LENGTH;
}

/*
 * Adds a callback that notes the position of each instruction at which the block can end. The first
 * position is returned instead: nothing before it can fault, so the block's own callback notes it.
 */
static uint64_t instrument_block(const struct qemu_block *block, uint64_t start,
                                 const uint8_t *code)
{
    size_t count = qemu_plugin_tb_n_insns(block);
    uint64_t first = 0;

    for (size_t index = 0; index < count; index++) {
        struct qemu_instruction *instruction = qemu_plugin_tb_get_insn(block, index);
        uint64_t address = qemu_plugin_insn_vaddr(instruction);
        size_t size = is_in_vsyscall_page(address) ? 0 : qemu_plugin_insn_size(instruction);

        /* At the end of a page, QEMU 7 may list one more instruction than it puts in the block. */
        if (index + 1 < count && !is_near_page_end(address + size) &&
            cannot_fault(code + (address - start), size, process.mode))
            continue;

        uint64_t position =
            position_pack(position_of(code, address - start, size, index, process.mode));

        if (first)
            qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_instruction, QEMU_NO_REGISTERS,
                                                   word_as_data(position));
        else
            first = position;
    }
    return first;
}

static void on_translation(uint64_t plugin, struct qemu_block *block)
{
    const struct qemu_instruction *first = qemu_plugin_tb_get_insn(block, 0);
    const struct qemu_instruction *last =
        qemu_plugin_tb_get_insn(block, qemu_plugin_tb_n_insns(block) - 1);
    uint64_t start = qemu_plugin_insn_vaddr(first);
    uint64_t end = qemu_plugin_insn_vaddr(last) + qemu_plugin_insn_size(last);
    const uint8_t *code = qemu_plugin_insn_haddr(first);

    (void)plugin;
    if (!process.started)
        start_process(start, code);

    unsigned kind = code_map_matches(&process.code, start, end) ? ENTRY_BLOCK : BLOCK_UNTRACED;
    struct opening *opening =
        openings_keep(&process.openings, entry_tag(kind, entry_address(start)),
                      instrument_block(block, start, code));

    qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, QEMU_NO_REGISTERS, opening);
}

static void on_syscall(uint64_t plugin, unsigned cpu, int64_t number, uint64_t first,
                       uint64_t second, uint64_t third, uint64_t fourth, uint64_t fifth,
                       uint64_t sixth, uint64_t seventh, uint64_t eighth)
{
    (void)plugin, (void)cpu, (void)fifth, (void)sixth, (void)seventh, (void)eighth;
    thread.call = (struct system_call){.arguments = {first, second, third, fourth}};
    /* The vsyscall page makes calls without an instruction that enters the kernel. */
    if (sender_is_entering_kernel(&thread.sender))
        syscall_begin(&thread.call, number, &process, &thread.sender);
}

static void on_syscall_return(uint64_t plugin, unsigned cpu, int64_t number, int64_t result)
{
    (void)plugin, (void)cpu, (void)number;
    /* The child of a fork has no slot until its first block. */
    if (thread.sender.slot && thread.call.begun)
        syscall_end(&thread.call, result, &process, &thread.sender);
}

static void before_fork(void)
{
    pthread_mutex_lock(&process.code.lock);
    pthread_mutex_lock(&process.openings.lock);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&process.openings.lock);
    pthread_mutex_unlock(&process.code.lock);
}

static void after_fork_in_child(void)
{
    after_fork_in_parent();
    thread = (struct guest_thread){0};
}

/* The one argument is "channel=N", an open file of shared memory. */
static struct channel *open_channel(int argc, char **argv)
{
    static const char prefix[] = "channel=";

    if (argc != 1 || strncmp(argv[0], prefix, strlen(prefix)) != 0)
        return NULL;

    int file = (int)strtol(argv[0] + strlen(prefix), NULL, 10);
    struct channel *channel =
        mmap(NULL, sizeof(*channel), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

    close(file);
    if (channel == MAP_FAILED || channel->version != CHANNEL_VERSION)
        return NULL;
    madvise(channel, sizeof(*channel), MADV_DONTDUMP);
    return channel;
}

static void exit_for_lack_of_memory(void)
{
    fputs("pttool: out of memory\n", stderr);
    _exit(2);
}

int qemu_plugin_install(uint64_t plugin, const struct qemu_description *qemu, int argc, char **argv)
{
    if (qemu->current_version > QEMU_LAST_KNOWN_VERSION) {
        fprintf(stderr, "pttool: this QEMU's plugin interface, version %d, is too new\n",
                qemu->current_version);
        return 1;
    }
    set_out_of_memory_handler(exit_for_lack_of_memory);
    process.channel = open_channel(argc, argv);
    if (!process.channel) {
        fputs("pttool: this plugin works only with the pttool that it was built with\n", stderr);
        return 1;
    }
    process.mode = strcmp(qemu->target_name, "i386") == 0 ? X86_MODE_32 : X86_MODE_64;
    process.misaligns_signal_frames = process.mode == X86_MODE_64 && qemu->current_version <= 2;
    process.channel->plugin_loaded = true;
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
    qemu_plugin_register_vcpu_syscall_cb(plugin, on_syscall);
    qemu_plugin_register_vcpu_syscall_ret_cb(plugin, on_syscall_return);
    return 0;
}
