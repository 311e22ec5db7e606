/* Functions of a shared library that was opened with dlopen(). */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

/* ISO C has no cast from what dlsym() returns to a pointer to a function. */
static inline bool find_function(void *library, const char *name, void *function_pointer)
{
    void *symbol = dlsym(library, name);

    memcpy(function_pointer, &symbol, sizeof(symbol));
    return symbol != NULL;
}
