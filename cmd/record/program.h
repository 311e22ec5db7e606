/* Finds what a command line runs, as the shell and the kernel would, since QEMU does neither. */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/failure.h"
#include "decoder/base/vector.h"
#include "decoder/x86/x86.h"

struct program {
    const char *path; /* of an ELF file */
    enum x86_mode mode;
    VECTOR(const char *) arguments; /* from argv[0] on */
    struct arena strings;
};

/* `command` ends with NULL. Free the program even after a failure. */
bool program_find(struct program *program, char *const *command, struct failure *failure);
void program_free(struct program *program);
/* Whether a command's first word leads to the file at `path`, by way of PATH if need be. */
bool command_runs_file(const char *name, const char *path);
