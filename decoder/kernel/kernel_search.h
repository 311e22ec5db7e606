/* Looks for a kernel's vmlinux, or its kallsyms and kcore, in perf's order. */
#pragma once

#include "decoder/kernel/kernel_image.h"

/* If nothing is found, the image maps the recorded range to a DSO that has no code. */
struct kernel_image *kernel_image_load(struct dsos *dsos, struct maps_pool *pool,
                                       const struct kernel_description *description);
void kernel_image_free(struct kernel_image *image);
