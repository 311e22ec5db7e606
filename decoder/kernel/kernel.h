/*
 * A kernel's address space as the records change it: its image, modules, ksymbols and text pokes.
 * The image is loaded on first use, by when the records that describe it have all come.
 */
#pragma once

#include "decoder/kernel/bpf_code.h"
#include "decoder/kernel/kernel_image.h"
#include "decoder/maps/text_pokes.h"

/* Set `dsos`, `pool`, `maps` and the description's name, and zero the rest. */
struct kernel {
    struct dsos *dsos;
    struct maps_pool *pool;
    struct maps maps;
    struct kernel_description description;
    const char *listed_name; /* of the kernel in the table of build-ids */
    struct bpf_code bpf;
    struct text_pokes pokes;
    bool is_loaded;                       /* `maps` holds the image */
    VECTOR(struct kernel_image *) images; /* the last is current; views may hold the others */
};

void kernel_free(struct kernel *kernel);

void kernel_note_build_id(struct kernel *kernel, const struct build_id_record *record);
void kernel_apply_mmap(struct kernel *kernel, const struct mmap_record *record);
void kernel_apply_ksymbol(struct kernel *kernel, const struct ksymbol_record *record);
void kernel_apply_text_poke(struct kernel *kernel, const struct text_poke_record *record);
/* Maps what a copy of /proc/modules lists. */
void kernel_map_listed_modules(struct kernel *kernel, const char *path);

/* Loads the image, unless that has been done. */
const struct kernel_image *kernel_load(struct kernel *kernel);
/* The address of a global symbol, or with `any_binding` of a local one too; else 0. */
uint64_t kernel_symbol_address(struct kernel *kernel, const char *name, bool any_binding);
