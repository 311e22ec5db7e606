#include "output/tracepoint/printer.h"

#include "decoder/base/alloc.h"
#include "decoder/base/failure.h"
#include "output/tracepoint/helper.h"
#include "output/tracepoint/message.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Each hang takes a quarter of a second, and a recording may have thousands of tracepoints. */
#define HANG_LIMIT 4

struct tracepoint_printer {
    const struct event_list *events;
    pid_t helper; /* 0 if none is running */
    int socket;
    unsigned hangs;
    struct message reply;
    struct table given_up; /* a set of events, by index */
    struct table warned;   /* a set of pairs: the index of an event, and a result */
};

struct tracepoint_printer *tracepoint_printer_new(const struct event_list *events)
{
    struct tracepoint_printer *printer = NEW(struct tracepoint_printer);

    printer->events = events;
    return printer;
}

static bool start_helper(struct tracepoint_printer *printer)
{
    char name[] = TRACEPOINT_HELPER_NAME;
    posix_spawn_file_actions_t actions;
    int sockets[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return false;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, sockets[1], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);

    int error = posix_spawn(&printer->helper, "/proc/self/exe", &actions, NULL,
                            (char *[]){name, NULL}, environ);

    posix_spawn_file_actions_destroy(&actions);
    close(sockets[1]);
    printer->socket = sockets[0];
    if (error) {
        close(printer->socket);
        printer->helper = 0;
    }
    return !error;
}

/* Returns how it ended, as waitpid() gives that. */
static int stop_helper(struct tracepoint_printer *printer)
{
    int status = 0;

    if (printer->helper) {
        close(printer->socket);
        waitpid(printer->helper, &status, 0);
        printer->helper = 0;
    }
    return status;
}

void tracepoint_printer_free(struct tracepoint_printer *printer)
{
    stop_helper(printer);
    text_free(&printer->reply.data);
    table_free(&printer->warned);
    table_free(&printer->given_up);
    free(printer);
}

static bool answer(const struct tracepoint_printer *printer, const struct event *event,
                   const struct symbol_namer *namer)
{
    const struct event_list *events = printer->events;
    struct text text = {0};

    if (printer->reply.kind == MESSAGE_ASK_SYMBOL)
        namer->append(namer->self, &text, printer->reply.number);
    else if (printer->reply.kind == MESSAGE_ASK_FORMAT)
        text_printf(&text, "%s%c%s", event->name, '\0', event->trace_format);
    else if (events->printk_formats)
        text_string(&text, events->printk_formats);

    bool sent = message_send(printer->socket, MESSAGE_ANSWER, events->kernel_long_size,
                             (struct bytes){(const uint8_t *)text.data, text.size});

    text_free(&text);
    return sent;
}

/* Leaves the helper's result in `reply`. */
static bool ask_helper(struct tracepoint_printer *printer, const struct event *event,
                       struct bytes raw, const struct symbol_namer *namer, struct failure *failure)
{
    const struct message *reply = &printer->reply;

    if (!event->trace_format)
        return fail(failure, "the recording lacks its format");
    if (printer->hangs == HANG_LIMIT)
        return fail(failure, "libtraceevent has hung too often");
    if (!printer->helper && !start_helper(printer))
        return fail(failure, "cannot start /proc/self/exe to run libtraceevent");

    bool alive = message_send(printer->socket, MESSAGE_SAMPLE, event->attr.config, raw);

    while (alive && message_receive(printer->socket, &printer->reply)) {
        if (reply->kind == MESSAGE_FAILURE) {
            stop_helper(printer);
            return fail(failure, "%s", reply->data.data);
        }
        if (reply->kind >= MESSAGE_TEXT)
            return true;
        alive = answer(printer, event, namer);
    }

    int status = stop_helper(printer);

    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGPROF)
        return fail(failure, "libtraceevent fails on its format or on a sample");
    printer->hangs++;
    return fail(failure, "libtraceevent hangs on its format or on a sample");
}

void tracepoint_print(struct tracepoint_printer *printer, struct text *text,
                      const struct event *event, struct bytes raw, const struct symbol_namer *namer)
{
    if (table_get(&printer->given_up, event->index, 0))
        return;

    struct failure failure;

    if (!ask_helper(printer, event, raw, namer, &failure)) {
        warn_user("tracepoint %s: %s; its data is left out from here on", event->name,
                  failure.message);
        table_put(&printer->given_up, event->index, 0, printer);
        return;
    }

    uint64_t result = printer->reply.kind;

    text_append(text, printer->reply.data.data, printer->reply.data.size);
    if (result == MESSAGE_TEXT || table_get(&printer->warned, event->index, result))
        return;
    warn_user("tracepoint %s: %s", event->name,
              result == MESSAGE_FIELD_LIST
                  ? "libtraceevent cannot parse its print format, and lists its fields"
                  : "the data of samples that do not fit its format is left out");
    table_put(&printer->warned, event->index, result, printer);
}
