#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Lives as long as the machine, so its address can key a cache. */
struct symbol {
    uint64_t start, end;              /* as map_offset() counts */
    const char *raw_name;             /* as the file spells it; a PLT entry's lacks the "@plt" */
    const char *_Atomic printed_name; /* use symbol_name() */
    struct dso *file;
    /* The next of the symbols with this start that perf drops. Only their names and kinds count. */
    struct symbol *alias;
    uint8_t binding; /* STB_GLOBAL and so on */
    uint8_t type;    /* STT_FUNC and so on */
    bool is_plt;
    bool is_resolver; /* this or an alias is an ifunc */
    bool is_outdated; /* of a version that is kept for old programs */
};
