/* A kernel's own code and symbols: what is known about them beforehand, and what was found. */
#pragma once

#include "decoder/dso/dsos.h"
#include "decoder/maps/map.h"
#include "decoder/maps/maps.h"
#include "decoder/symbols/symbol_lists.h"

/* With page-table isolation, Linux before 4.20 gave each CPU an alias of the system call entry. */
#define ENTRY_TRAMPOLINE "__entry_SYSCALL_64_trampoline"

/* What the recording and the options say of the kernel that ran. Any of it may be zero. */
struct kernel_description {
    const char *name; /* as printed; never NULL */
    uint64_t start, end;
    /* A symbol such as _text and its recorded address, which show how far KASLR moved the kernel.
     */
    const char *ref_symbol;
    uint64_t ref_address;
    struct build_id id;
    const char *release;
    const char *vmlinux, *kallsyms, *modules; /* named by the user, or part of the recording */
    bool search; /* if none is named, look in the usual places of this machine */
};

/* Never changes once it is loaded. */
struct kernel_image {
    struct dso *dso;
    struct maps maps;         /* without the modules, unless it is from kcore */
    struct kallsyms kallsyms; /* for naming modules; empty with kcore */
};

/* An image while it is being loaded. */
struct kernel_loader {
    struct kernel_image *image;
    const struct kernel_description *description;
    struct dsos *dsos;
    struct maps_pool *pool;
};
