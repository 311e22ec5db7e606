/*
 * A kernel's address space as records change it: its image, modules, stubs and text pokes. The
 * image is looked for at the first use, because only then is the recording's account of it whole.
 */
#pragma once

#include "decoder/kernel/bpf_code.h"
#include "decoder/kernel/kernel_image.h"

/* Set `owner`, `pool`, `space` and the description's name; the rest may start as zero. */
struct kernel {
    struct file_owner *owner;
    struct maps_pool *pool;
    struct maps space;
    struct kernel_description description;
    const char *listed_name; /* of the kernel in the table of build-ids */
    struct bpf_code bpf;
    bool settled;                         /* `space` holds the image */
    VECTOR(struct kernel_image *) images; /* the last is current; views may hold the others */
};

void kernel_free(struct kernel *kernel);

void kernel_note_build_id(struct kernel *kernel, const struct build_id_record *record);
void kernel_map(struct kernel *kernel, const struct mmap_record *record);
/* Maps what a copy of /proc/modules lists. */
void kernel_map_listed_modules(struct kernel *kernel, const char *path);
void kernel_apply_ksymbol(struct kernel *kernel, const struct ksymbol_record *record);
void kernel_poke(struct kernel *kernel, const struct text_poke_record *record);

/* Loads the image, if that is still to do. */
const struct kernel_image *kernel_settle(struct kernel *kernel);
