/*
 * Reads a kernel's symbols from kallsyms and its code from kcore, the image of its memory. Unlike
 * vmlinux, kcore has the code as the kernel patched it at boot, which is the code that was traced.
 */
#pragma once

#include "decoder/kernel/kernel_image.h"

/* `kcore` may be NULL or unusable, which leaves only names. False if `kallsyms` is unusable. */
bool kernel_read_kallsyms(const struct kernel_loader *loader, const char *kallsyms,
                          const char *kcore);
