/* Symbol names as perf 6.12 spells them: C++ with its parameters, Rust, OCaml and Java. */
#pragma once

enum demangling {
    DEMANGLE_NOTHING,
    DEMANGLE_NAMES,
    DEMANGLE_TYPE_CODES, /* also a bare C++ type code, such as "f" for "float" */
};

/* NULL if the name stays as it is. The caller frees the result. */
char *demangle(const char *name, enum demangling mode);
/* The same for every Rust name, legacy or v0, where perf knows only some legacy ones. */
char *demangle_any_rust(const char *name);
/* A C++ or Rust name without its parameters, or NULL. The caller frees it. */
char *demangle_without_parameters(const char *name);
