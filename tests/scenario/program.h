/* The programs of a scenario: assembled from its page, with labels that other sections can use. */
#pragma once

#include "decoder/perf_data/record.h"
#include "tests/scenario/page.h"

struct program {
    const char *path; /* in the scenario's folder, so also under --symfs */
    /* Its code, as linked. */
    uint64_t address, file_offset;
    struct bytes code;
    uint64_t bias; /* what its latest mapping adds to each address */
    struct build_id build_id;
};

struct label {
    const char *name;
    uint64_t value;
    const struct program *program; /* NULL for a plain number */
};

/* What the sections of a scenario have built so far. */
struct build {
    const char *folder;
    VECTOR(struct program *) programs;
    VECTOR(struct label) labels;
    struct arena arena;
};

void build_free(struct build *build);
/* Runs a command that must succeed, in the folder. */
void build_run(const struct build *build, const struct line *line, const char *command);

/* Carries out a `program` section. */
void program_assemble(struct build *build, struct section *section);
/* By path or by file name. */
struct program *program_find(const struct build *build, const struct line *line, const char *name);

/* The value of a sum of numbers and labels, such as `main+5` or `libc.so:read`. */
uint64_t evaluate(const struct build *build, const struct line *line, const char *text);
/* Pairs of hexadecimal digits, which live as long as the build. */
struct bytes parse_hex(struct build *build, const struct line *line, const char *text);
struct build_id parse_build_id(struct build *build, const struct line *line, const char *text);
