/* The functions of one name, line by line and instruction by instruction: what `annotate` prints.
 */
#pragma once

#include "decoder/dwarf/line_reader.h"
#include "synth/annotation/instructions.h"

/* Code that is inlined into a line counts as its callee. */
struct annotated_line {
    const char *path; /* NULL for all the code that has no line */
    uint32_t line;
    uint64_t count;
    struct cost self, total;
    target_list callees;
};

struct annotated_function {
    const struct function *function;
    struct dso *file; /* may be NULL */
    const char *path; /* its source, or NULL */
    uint32_t line;
    uint64_t calls;
    struct cost self, total;
    VECTOR(struct annotated_line *) lines; /* those of `path` first; empty if it has none */
    instruction_list instructions;
};

struct annotation {
    VECTOR(struct annotated_function *) functions; /* the costliest first */
    bool timed;

    /* The rest is the annotation's own. */
    struct code_profile profile;
    instruction_list instructions;
    struct table entries; /* the instruction for each inlined copy that states none */
    struct table jumps;   /* (inlined copy, ELF address): how often the copy itself jumped there */
    struct line_reader reader;
    struct arena arena;
};

/*
 * Fills a zeroed struct, which needs freeing even after a failure. It has no functions if none of
 * that name ran. With `inlined`, the places where they are inlined count too.
 */
bool annotation_gather(struct annotation *annotation, const struct analysis *analysis,
                       const char *name, bool inlined, struct failure *failure);
void annotation_free(struct annotation *annotation);

/* Fails with a suggestion, for an annotation that has no functions. */
bool annotation_fail_unmet(const struct annotation *annotation, struct failure *failure);
