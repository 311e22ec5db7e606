#include "cmd/cli/file_signals.h"

#include "cmd/cli/command.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

/* A handler may use neither stdio nor the heap. Control characters become '?'. */
static bool read_line(int descriptor, char *line, size_t capacity)
{
    size_t size = 0;
    unsigned char next;

    while (read(descriptor, &next, 1) == 1 && next != '\n')
        if (size + 1 < capacity)
            line[size++] = (char)(next < ' ' || next == 0x7f ? '?' : next);
    line[size] = '\0';
    return size;
}

static uintptr_t hexadecimal(const char *text)
{
    static const char digits[] = "0123456789abcdef";
    uintptr_t number = 0;

    for (const char *digit; *text && (digit = strchr(digits, *text)); text++)
        number = 16 * number + (uintptr_t)(digit - digits);
    return number;
}

/* The kernel knows what is mapped where, so nothing has to be noted while all goes well. */
static const char *file_mapped_at(uintptr_t address)
{
    static char line[PATH_MAX + 128];
    int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);

    while (read_line(maps, line, sizeof(line))) {
        const char *end = strchr(line, '-'), *path = strchr(line, '/');

        if (end && path && hexadecimal(line) <= address && address < hexadecimal(end + 1))
            return path;
    }
    return "a file";
}

static void report_lost_page(int number, siginfo_t *cause, void *context)
{
    static atomic_flag is_reported = ATOMIC_FLAG_INIT;
    static char message[PATH_MAX + 256] = "pttool: ";

    (void)context;
    if (cause->si_code != BUS_ADRERR) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    /* Several threads may be reading the file. */
    while (atomic_flag_test_and_set(&is_reported))
        pause();

    char *end = stpcpy(message + strlen(message), file_mapped_at((uintptr_t)cause->si_addr));

    end = stpcpy(end, ": it was truncated, or its disk failed, while it was being read\n");
    (void)!write(STDERR_FILENO, message, (size_t)(end - message));
    _exit(STATUS_TROUBLE);
}

static void do_nothing(int number)
{
    (void)number;
}

void catch_file_signals(void)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = report_lost_page, .sa_flags = SA_SIGINFO},
              NULL);
    /* Unlike SIG_IGN, a handler is not passed on to the programs that pttool starts. */
    if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
        signal(SIGXFSZ, SIG_IGN);
}
