/* Where code and symbols are looked for, and how names are spelled. Zero gives perf's defaults. */
#pragma once

#include <stdbool.h>

struct dso_options {
    const char *symfs; /* the root under which recorded paths are looked up */
    /* NULL for .debug under `symfs` if that is set, else the current host's. */
    const char *build_id_directory;
    const char *vmlinux, *kallsyms;
    bool no_demangle;
    bool demangle_kernel;
    bool demangle_type_codes; /* a quirk of perf 6.12: a C function named f prints as "float" */
    bool full_source_paths;

    bool guest_code; /* guests run code that lies in their hypervisor's own memory */
    const char *guest_mount, *guest_vmlinux, *guest_kallsyms, *guest_modules;

    /* A pack's files, from which all code and symbols then come, and what messages call it. */
    const struct temporary_set *pack;
    const char *pack_name;
};
