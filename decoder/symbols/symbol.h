/* A symbol, and its name as perf prints it. */
#pragma once

#include "decoder/base/arena.h"
#include "decoder/symbols/demangle.h"

#include <elf.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The demangled names of one file. Few are ever printed, so each is made on first use. */
struct symbol_names {
    enum demangling demangling;
    pthread_mutex_t lock;
    struct arena strings;
};

/* Lives as long as the machine, so its address can key a cache. */
struct symbol {
    uint64_t start, end;              /* mostly offsets in the file; see map_offset() */
    const char *raw_name;             /* as the file spells it; a PLT entry's lacks the "@plt" */
    const char *_Atomic printed_name; /* use symbol_name() */
    struct symbol_names *names;
    /* A list of the other symbols with this start, which perf drops. Their ends are not valid. */
    struct symbol *alias;
    uint8_t binding; /* STB_GLOBAL and so on */
    uint8_t type;    /* STT_FUNC and so on */
    bool is_plt;
    bool is_resolver;   /* this or an alias is an ifunc */
    bool is_outdated;   /* has a version that is kept only for old programs */
    bool is_overlapped; /* an earlier symbol reaches its start; set by symbol_tree_compact() */
};

/* Any thread may call this. */
const char *symbol_name(const struct symbol *symbol);
