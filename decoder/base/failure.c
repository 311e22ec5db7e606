#include "decoder/base/failure.h"

#include "decoder/base/character.h"
#include "decoder/base/host.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Messages quote names from recordings, which must not steer the user's terminal. */
__attribute__((format(printf, 2, 0))) static void compose(struct failure *failure,
                                                          const char *format, va_list arguments)
{
    locale_t utf8 = NULL;
    size_t length;

    vsnprintf(failure->message, sizeof(failure->message), format, arguments);
    for (char *at = failure->message; *at; at += length)
        if (character_columns(at, &utf8, &length) < 0)
            memset(at, '?', length);
    if (utf8)
        freelocale(utf8);
}

bool fail(struct failure *failure, const char *format, ...)
{
    va_list arguments;
    int error = errno;

    va_start(arguments, format);
    compose(failure, format, arguments);
    va_end(arguments);
    errno = error;
    return false;
}

void warn_user(const char *format, ...)
{
    struct host *host = current_host();
    struct failure warning;
    va_list arguments;

    va_start(arguments, format);
    compose(&warning, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&host->lock);
    if (host->on_warning && !host->is_abandoned)
        host->on_warning(host->self, warning.message);
    pthread_mutex_unlock(&host->lock);
}

void abandon_read(const char *format, ...)
{
    struct host *host = current_host();
    struct failure reason;
    va_list arguments;

    va_start(arguments, format);
    compose(&reason, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&host->lock);
    if (!host->is_abandoned) {
        snprintf(host->reason, sizeof(host->reason), "%s", reason.message);
        host->is_abandoned = true;
        if (host->on_abandon)
            host->on_abandon(host->self, host->reason);
    }
    pthread_mutex_unlock(&host->lock);
}

void abandon_if_out_of_descriptors(const char *path)
{
    int error = errno;

    if (error == EMFILE || error == ENFILE)
        abandon_read("%s: %s; see ulimit -n", path, strerror(error));
    errno = error;
}

bool read_is_sound(struct failure *failure)
{
    const struct host *host = current_host();

    return !host->is_abandoned || (failure && fail(failure, "%s", host->reason));
}
