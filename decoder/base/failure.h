/*
 * Why an operation failed, as one line for the user. A function that can fail takes a failure as
 * its last parameter and returns false or NULL. A trace error is a record, not a failure.
 */
#pragma once

#include <stdbool.h>

struct failure {
    char message[1024]; /* names the file and the cause; no program name, no newline */
};

/* Sets the message and returns false, for `return fail(...)`. It leaves errno alone. */
bool fail(struct failure *failure, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Hands a line to the host's handler of warnings. What would not simply print becomes '?'. */
void warn_user(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * For trouble that cannot be returned, and after which results would be wrong: a lookup that runs
 * out of descriptors goes on as if the file were absent. The current host keeps the first reason
 * and is told of it. Later warnings are dropped, since they would blame the wrong cause.
 */
void abandon_read(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Calls abandon_read() if errno says that there are too many open files. */
void abandon_if_out_of_descriptors(const char *path);
/* False once the read has been abandoned. Ask before giving out a result. `failure` may be NULL. */
bool read_is_sound(struct failure *failure);
