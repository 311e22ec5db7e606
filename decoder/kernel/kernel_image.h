/* A kernel's own code and symbols, from vmlinux, from kallsyms, or from kallsyms with kcore. */
#pragma once

#include "decoder/maps/maps.h"
#include "decoder/symbols/symbol_lists.h"

/* The name that old kernels give each CPU's alias of the system call entry. */
#define ENTRY_TRAMPOLINE "__entry_SYSCALL_64_trampoline"

/* What the recording and the options say of the kernel that ran. Any of it may be zero. */
struct kernel_description {
    const char *name; /* as printed; never NULL */
    uint64_t start, end;
    /* A symbol and where it lay, which tells how far the kernel was moved at boot. */
    const char *anchor;
    uint64_t anchor_address;
    struct build_id id;
    const char *release;
    const char *vmlinux, *kallsyms, *modules; /* named by the user, or part of the recording */
    bool search; /* if none is named, look in the usual places of this machine */
};

/* Never changes once it is loaded. */
struct kernel_image {
    struct dso *file;
    struct maps space; /* the kernel alone, without modules unless from kcore */
    struct kallsyms kallsyms;
    bool found; /* there are symbols at least */
};

/* Always gives an image, if only one that maps the recorded range to a missing file. */
struct kernel_image *kernel_image_load(struct file_owner *owner, struct maps_pool *pool,
                                       const struct kernel_description *description);
void kernel_image_free(struct kernel_image *image);

/* With the file's lock: gives a module its names from kallsyms, or a stub its code from kcore. */
void kernel_image_name_module(struct dso *module);
void kernel_image_fill_stub(struct dso *stub);

/* The two kinds of source. Each says whether it could use what it was given. */
bool kernel_image_read_vmlinux(struct kernel_image *image, struct maps_pool *pool,
                               const struct kernel_description *description);
bool kernel_image_read_kallsyms(struct kernel_image *image, struct maps_pool *pool,
                                const struct kernel_description *description, const char *kallsyms,
                                const char *kcore);
