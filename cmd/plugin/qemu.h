/*
 * The few functions of QEMU's plugin interface that the plugin calls, declared here because Debian
 * ships no header. Their signatures are the same in interface versions 1 to 6.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

struct qemu_block;
struct qemu_instruction;

/* The start of what QEMU tells a plugin about itself. */
struct qemu_description {
    const char *target_name;
    int least_version, current_version; /* of the interface */
};

enum {
    QEMU_LAST_KNOWN_VERSION = 6, /* the next changes the arguments of callbacks */
    QEMU_NO_REGISTERS = 0,
};

typedef void qemu_translate_callback(uint64_t plugin, struct qemu_block *block);
typedef void qemu_execute_callback(unsigned cpu, void *data);
typedef void qemu_syscall_callback(uint64_t plugin, unsigned cpu, int64_t number, uint64_t first,
                                   uint64_t second, uint64_t third, uint64_t fourth, uint64_t fifth,
                                   uint64_t sixth, uint64_t seventh, uint64_t eighth);
typedef void qemu_syscall_return_callback(uint64_t plugin, unsigned cpu, int64_t number,
                                          int64_t result);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, qemu_translate_callback *callback);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t plugin, qemu_syscall_callback *callback);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t plugin,
                                              qemu_syscall_return_callback *callback);
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_block *block, qemu_execute_callback *callback,
                                          int registers, void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_instruction *instruction,
                                            qemu_execute_callback *callback, int registers,
                                            void *data);

size_t qemu_plugin_tb_n_insns(const struct qemu_block *block);
struct qemu_instruction *qemu_plugin_tb_get_insn(const struct qemu_block *block, size_t index);
size_t qemu_plugin_insn_size(const struct qemu_instruction *instruction);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_instruction *instruction);
void *qemu_plugin_insn_haddr(const struct qemu_instruction *instruction);
/* The bounds of the main program's code. A build of QEMU 10.0 may lack these. */
uint64_t qemu_plugin_start_code(void) __attribute__((weak));
uint64_t qemu_plugin_end_code(void) __attribute__((weak));

/* Exists from version 2 of the interface, which refuses plugins that claim version 1. */
void *qemu_plugin_scoreboard_new(size_t size) __attribute__((weak));

/* What QEMU looks for in a plugin. */
EXPORTED extern int qemu_plugin_version;
EXPORTED int qemu_plugin_install(uint64_t plugin, const struct qemu_description *qemu, int argc,
                                 char **argv);
