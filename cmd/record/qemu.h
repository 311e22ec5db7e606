/* Starts a program under qemu-user, with the plugin loaded. */
#pragma once

#include "cmd/record/program.h"

#include <signal.h>
#include <sys/types.h>

#define QEMU_REMEDY                                                                                \
    "install qemu-user 7.2 to 10, built with plugins and so not statically linked "                \
    "(on Debian 12: apt install qemu-user)"

const char *qemu_name(enum x86_mode mode);

/* QEMU inherits `channel_file`, and starts with the signals in `blocked` blocked. */
bool qemu_start(const struct program *program, int channel_file, const sigset_t *blocked,
                pid_t *pid, struct failure *failure);
