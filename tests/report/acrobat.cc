// Does what confuses call stacks, one trick a run: acrobat TRICK. Each trick calls probe() 100
// times from places whose stacks tests/cli/call-stacks.bats knows.
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <ucontext.h>

#define OWN extern "C" __attribute__((noipa))
// Keeps the call before it from becoming a jump.
#define KEEP_FRAME() __asm__ volatile("")

static const int rounds = 100;
static volatile int sink;

OWN void probe()
{
    sink = 0;
}

static sigjmp_buf escape;

OWN void leap()
{
    siglongjmp(escape, 1);
}

// Only the outermost frame is the target, though all three are of one function.
OWN void nest_jump(int depth)
{
    if (depth == 0) {
        for (volatile int round = 0; round < rounds; round = round + 1)
            if (sigsetjmp(escape, 0))
                probe();
            else
                nest_jump(1);
    } else if (depth == 1) {
        nest_jump(2);
    } else {
        leap();
    }
    KEEP_FRAME();
}

OWN void hurl()
{
    throw 1;
}

OWN void nest_throw(int depth)
{
    if (depth == 0) {
        for (int round = 0; round < rounds; round++)
            try {
                nest_throw(1);
            } catch (int) {
                probe();
            }
    } else if (depth == 1) {
        nest_throw(2);
    } else {
        hurl();
    }
    KEEP_FRAME();
}

OWN void pong(int left);

OWN void ping(int left)
{
    probe();
    pong(left - 1);
}

OWN void pong(int left)
{
    if (left)
        ping(left);
}

OWN __attribute__((cold)) void rarely()
{
    probe();
    KEEP_FRAME();
}

OWN void split(int round)
{
    if (round >= 0) {
        rarely();
        sink = round;
    }
    sink = 1;
}

static void (*volatile pointer)() = probe;

OWN __attribute__((indirect_branch("thunk"), function_return("thunk"))) void through_thunk()
{
    pointer();
    KEEP_FRAME();
}

OWN __attribute__((indirect_branch("thunk-inline"), function_return("thunk-inline"))) void
through_inline_thunk()
{
    pointer();
    KEEP_FRAME();
}

OWN void on_signal(int)
{
    probe();
    KEEP_FRAME();
}

OWN void on_signal_leap(int)
{
    leap();
}

OWN void signal_self(bool leaping)
{
    signal(SIGUSR1, leaping ? on_signal_leap : on_signal);
    for (volatile int round = 0; round < rounds; round = round + 1)
        if (sigsetjmp(escape, 1))
            probe();
        else
            raise(SIGUSR1);
}

static ucontext_t contexts[3];
static int running;

OWN void yield()
{
    int from = running;

    running = (running + 1) % 3;
    swapcontext(&contexts[from], &contexts[running]);
    KEEP_FRAME();
}

OWN void work()
{
    yield();
    probe();
    KEEP_FRAME();
}

OWN void first_fiber()
{
    for (;;)
        work();
}

OWN void second_fiber()
{
    for (;;) {
        yield();
        probe();
    }
}

OWN void schedule()
{
    static char stacks[2][1 << 16];

    for (int fiber = 1; fiber < 3; fiber++) {
        getcontext(&contexts[fiber]);
        contexts[fiber].uc_stack = {stacks[fiber - 1], 0, sizeof(stacks[0])};
        makecontext(&contexts[fiber], fiber == 1 ? first_fiber : second_fiber, 0);
    }
    for (int round = 0; round <= rounds / 2; round++)
        yield();
}

OWN void descend(int left)
{
    if (left)
        descend(left - 1);
    KEEP_FRAME();
}

OWN void *labour(void *)
{
    for (int round = 0; round < rounds / 2; round++)
        probe();
    return nullptr;
}

OWN void employ()
{
    pthread_t threads[2];

    for (pthread_t &thread : threads)
        pthread_create(&thread, nullptr, labour, nullptr);
    for (pthread_t thread : threads)
        pthread_join(thread, nullptr);
}

OWN void finished()
{
    sink = 2;
}

int main(int, char **argv)
{
    auto is = [argv](const char *trick) { return strcmp(argv[1], trick) == 0; };

    if (is("longjmp"))
        nest_jump(0);
    if (is("throw"))
        nest_throw(0);
    if (is("tail"))
        ping(rounds);
    if (is("signal") || is("signal-longjmp"))
        signal_self(is("signal-longjmp"));
    if (is("fibers"))
        schedule();
    if (is("threads"))
        employ();
    if (is("deep"))
        descend(100000);
    for (int round = 0; round < rounds; round++) {
        if (is("cold"))
            split(round);
        if (is("thunk"))
            through_thunk();
        if (is("inline-thunk"))
            through_inline_thunk();
    }
    finished();
    return 0;
}
