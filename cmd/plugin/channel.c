#include "cmd/plugin/channel.h"

#include <errno.h>

void life_begin(pthread_mutex_t *life)
{
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(life, &attributes);
    pthread_mutexattr_destroy(&attributes);
    pthread_mutex_lock(life);
}

bool life_has_ended(pthread_mutex_t *life)
{
    int error = pthread_mutex_trylock(life);

    if (error == EBUSY)
        return false;
    if (error == EOWNERDEAD)
        pthread_mutex_consistent(life);
    pthread_mutex_unlock(life);
    return true;
}
