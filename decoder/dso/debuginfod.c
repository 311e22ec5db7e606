#include "decoder/dso/debuginfod.h"

#include "decoder/base/alloc.h"
#include "decoder/base/failure.h"
#include "decoder/base/host.h"
#include "decoder/base/library.h"
#include "decoder/elf/content_id.h"

#include <pthread.h>
#include <unistd.h>

/* Loaded on demand: it brings curl and TLS along, which take longer to load than a small decode. */
#define CLIENT_LIBRARY "libdebuginfod.so.1"

struct debuginfod {
    pthread_mutex_t lock;
    bool tried;
    void *library, *client;
};

struct debuginfod *debuginfod_open(void)
{
    if (!current_host()->asks_debuginfod)
        return NULL;

    struct debuginfod *servers = NEW(struct debuginfod);

    pthread_mutex_init(&servers->lock, NULL);
    return servers;
}

static bool start_client(struct debuginfod *servers)
{
    void *(*begin)(void);

    if (servers->tried)
        return servers->client;
    servers->tried = true;
    servers->library = dlopen(CLIENT_LIBRARY, RTLD_LAZY);
    if (!servers->library)
        warn_user("DEBUGINFOD_URLS is set, but " CLIENT_LIBRARY " is not installed");
    else if (find_function(servers->library, "debuginfod_begin", &begin))
        servers->client = begin();
    return servers->client;
}

void debuginfod_close(struct debuginfod *servers)
{
    void (*end)(void *client);

    if (!servers)
        return;
    if (servers->client && find_function(servers->library, "debuginfod_end", &end))
        end(servers->client);
    pthread_mutex_destroy(&servers->lock);
    free(servers);
}

static char *fetch(struct debuginfod *servers, const char *function, const struct build_id *id,
                   const char *source)
{
    int (*find)(void *client, const unsigned char *id, int size, char **path);
    int (*find_source)(void *client, const unsigned char *id, int size, const char *source,
                       char **path);
    char *path = NULL;
    int descriptor = -1;

    if (!servers || !id->size || is_content_id(id))
        return NULL;
    pthread_mutex_lock(&servers->lock);
    if (start_client(servers) && !source && find_function(servers->library, function, &find))
        descriptor = find(servers->client, id->bytes, id->size, &path);
    else if (servers->client && source && find_function(servers->library, function, &find_source))
        descriptor = find_source(servers->client, id->bytes, id->size, source, &path);
    pthread_mutex_unlock(&servers->lock);
    if (descriptor < 0)
        return NULL;
    close(descriptor);
    return path;
}

char *debuginfod_program(struct debuginfod *servers, const struct build_id *id)
{
    return fetch(servers, "debuginfod_find_executable", id, NULL);
}

char *debuginfod_debug_file(struct debuginfod *servers, const struct build_id *id)
{
    return fetch(servers, "debuginfod_find_debuginfo", id, NULL);
}

char *debuginfod_source(struct debuginfod *servers, const struct build_id *id, const char *path)
{
    return fetch(servers, "debuginfod_find_source", id, path);
}
