/* Reads a kernel from its ELF file. As in perf, each section but .text is a DSO of its own. */
#pragma once

#include "decoder/kernel/kernel_image.h"

/* The file is already open as the `program` of the image's DSO. False if it has no symbols. */
bool kernel_read_vmlinux(const struct kernel_loader *loader);
