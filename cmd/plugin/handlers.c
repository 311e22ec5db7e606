#include "cmd/plugin/handlers.h"

#include <signal.h>

enum {
    LAST_STANDARD_SIGNAL = 31
};

void handlers_set(struct handlers *handlers, uint64_t signal, uint64_t address, uint64_t flags)
{
    if (signal > LAST_SIGNAL)
        return;
    handlers->addresses[signal] = address;
    /* QEMU renumbers real-time signals, and keeps the two faults unblocked for its own use. */
    handlers->blocks_itself[signal] = !(flags & SA_NODEFER) && signal <= LAST_STANDARD_SIGNAL &&
                                      signal != SIGSEGV && signal != SIGBUS;
}

/* A handler can also be called like any function, and then its signal is not blocked. */
bool handlers_entered(const struct handlers *handlers, uint64_t address)
{
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        sigset_t blocked;

        if (handlers->addresses[signal] != address)
            continue;
        if (!handlers->blocks_itself[signal] ||
            (pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && sigismember(&blocked, signal)))
            return true;
    }
    return false;
}
