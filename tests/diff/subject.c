/* Takes the path that its first argument names, for the tests of `pttool diff`. */
#include <ctype.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static volatile long sink;
static const char *mode;

static bool mode_is(const char *name)
{
    return strcmp(mode, name) == 0;
}

static void extra(void)
{
    sink++;
}

static void descend(int depth, bool detour)
{
    if (depth)
        descend(depth - 1, detour);
    else if (detour) /* the detour */
        extra();
}

static void spin(long rounds)
{
    while (rounds--)
        sink += rounds & 1 ? 1 : sink;
}

static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static void sort(void)
{
    int numbers[] = {3, 1, 2};

    qsort(numbers, 3, sizeof(int), compare);
}

static void *work(void *detour)
{
    descend(1, *(bool *)detour);
    return NULL;
}

static void start_threads(bool last_detours)
{
    bool detours[] = {false, last_detours};
    pthread_t threads[2];

    for (int index = 0; index < 2; index++)
        pthread_create(&threads[index], NULL, work, &detours[index]);
    for (int index = 0; index < 2; index++)
        pthread_join(threads[index], NULL);
}

int main(int argc, char **argv)
{
    int (*const converters[])(int) = {toupper, tolower};

    if (argc != 3)
        return 2;
    mode = argv[1];
    descend(3, mode_is("detour"));
    spin(strtol(argv[2], NULL, 10));
    sort();
    sink = converters[mode_is("pointer")]('a');
    start_threads(mode_is("thread"));
    raise(SIGKILL * mode_is("die"));
    extra();
    return 0;
}
