/* What memory and files do when the host refuses them. */
#include "decoder/base/worker_pool.h"
#include "decoder/elf/decompress.h"
#include "decoder/files/atomic_file.h"
#include "decoder/files/host_file.h"
#include "decoder/files/spill_arena.h"
#include "tests/support/scarcity.h"
#include "tests/support/workspace.h"

#include <sys/wait.h>
#include <unistd.h>
#include <zstd.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define ITEM_SIZE (1 << 20)
#define ITEM_COUNT 30 /* the heap, and several chunks of the file */

static void exit_with_7(void)
{
    _exit(7);
}

static int status_after_lack_of_memory(void (*handler)(void))
{
    int status;

    if (fork() == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        set_out_of_memory_handler(handler);
        free(allocate(PTRDIFF_MAX, 1));
        _exit(0);
    }
    wait(&status);
    return status;
}

static void a_lack_of_memory_goes_to_the_handler_or_else_aborts(void **state)
{
    (void)state;
#ifdef __SANITIZE_ADDRESS__
    skip(); /* its allocator aborts first */
#endif
    assert_int_equal(status_after_lack_of_memory(exit_with_7), W_EXITCODE(7, 0));
    assert_int_equal(status_after_lack_of_memory(NULL) & 0x7f, SIGABRT);
}

static void run_out_of_descriptors(struct task *task, unsigned worker)
{
    (void)task, (void)worker;
    warn_user("before");
    open_regular_file("/proc/self/exe");
    open_bytes((struct bytes){0});
    warn_user("after");
}

static void trouble_on_a_worker_abandons_the_read_of_its_host_alone(void **state)
{
    struct task task = {.run = run_out_of_descriptors};
    struct scarcity scarcity;
    struct failure failure;

    (void)state;
    scarcity_begin(&scarcity, RLIMIT_NOFILE, 0);

    struct worker_pool *pool = worker_pool_new(2);

    /* worker_pool_wait() might run the task on this thread. */
    worker_pool_submit(pool, &task);
    while (!task.done)
        sched_yield();
    worker_pool_free(pool);

    bool is_sound = read_is_sound(&failure);

    scarcity_end(&scarcity);
    assert_false(is_sound);
    assert_string_equal(failure.message, "/proc/self/exe: Too many open files; see ulimit -n");
    assert_string_equal(scarcity.said, "before\n");
    assert_true(read_is_sound(NULL));
}

/* Fills and frees the arena, whose file may have `room` bytes. */
static void assert_arena_keeps_all(struct spill_arena *arena, rlim_t room, const char *warning)
{
    uint8_t *item = allocate(ITEM_SIZE, 1);
    const uint8_t *copies[ITEM_COUNT];
    struct scarcity scarcity;

    scarcity_begin(&scarcity, RLIMIT_FSIZE, room);
    for (int index = 0; index < ITEM_COUNT; index++)
        copies[index] = spill_arena_copy(arena, memset(item, index + 1, ITEM_SIZE), ITEM_SIZE);
    scarcity_end(&scarcity);
    assert_string_equal(scarcity.said, warning);
    for (int index = 0; index < ITEM_COUNT; index++)
        assert_int_equal(memcmp(copies[index], memset(item, index + 1, ITEM_SIZE), ITEM_SIZE), 0);
    spill_arena_free(arena);
    free(item);
}

static void a_spill_arena_with_room_keeps_what_has_left_memory(void **state)
{
    (void)state;
    assert_arena_keeps_all(&(struct spill_arena){0}, 64 << 20, "");
}

static void a_spill_arena_goes_on_in_memory_when_its_file_is_full(void **state)
{
    (void)state;
    assert_arena_keeps_all(&(struct spill_arena){0}, 4 << 20,
                           "no room for a temporary file; using more memory instead\n");
}

static void a_spill_arena_goes_on_in_memory_when_its_file_cannot_be_mapped(void **state)
{
    char *folder = workspace_new(), *path = format_string("%s/write-only", folder);

    (void)state;
    assert_arena_keeps_all(&(struct spill_arena){.file = fopen(path, "we")}, 64 << 20,
                           "cannot map a temporary file; using more memory instead\n");
    free(path);
    workspace_remove(folder);
}

static void a_file_that_does_not_fit_leaves_only_the_old_one(void **state)
{
    char *folder = workspace_new(), *path = format_string("%s/out", folder);
    struct atomic_file file;
    struct failure failure;
    struct scarcity scarcity;
    struct text left = {0};

    (void)state;
    workspace_write(folder, "out", "old", 3);
    assert_true(atomic_file_open(&file, path, &failure));
    fputs("newer and longer", file.stream);
    scarcity_begin(&scarcity, RLIMIT_FSIZE, 4);

    bool committed = atomic_file_commit(&file, &failure);

    scarcity_end(&scarcity);
    assert_false(committed);
    assert_string_equal(failure.message + strlen(folder), "/out: cannot write: File too large");
    assert_int_equal(workspace_run(folder, NULL, "ls; cat out", &left), 0);
    text_char(&left, '\0');
    assert_string_equal(left.data, "out\nold");
    text_free(&left);
    free(path);
    workspace_remove(folder);
}

static void part_of_some_bytes_is_not_opened_for_the_whole(void **state)
{
    struct scarcity scarcity;

    (void)state;
    scarcity_begin(&scarcity, RLIMIT_FSIZE, 4);

    int descriptor = open_bytes((struct bytes){(const uint8_t *)"too long", 8});

    scarcity_end(&scarcity);
    assert_int_equal(descriptor, -1);
}

/* The smaller fails only when it is flushed. */
static void a_module_with_no_room_to_expand_is_not_called_damaged(void **state)
{
    static const uint8_t zeros[100000];

    (void)state;
    for (size_t size = 100; size <= sizeof(zeros); size *= 1000) {
        uint8_t packed[256];
        struct bytes module = {packed, ZSTD_compress(packed, sizeof(packed), zeros, size, 1)};
        struct scarcity scarcity;

        scarcity_begin(&scarcity, RLIMIT_FSIZE, 50);

        int descriptor = open_decompressed(module, "driver.ko.zst");

        scarcity_end(&scarcity);
        assert_int_equal(descriptor, -1);
        assert_string_equal(scarcity.said, "driver.ko.zst: cannot decompress: File too large\n");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lack_of_memory_goes_to_the_handler_or_else_aborts),
        cmocka_unit_test(trouble_on_a_worker_abandons_the_read_of_its_host_alone),
        cmocka_unit_test(a_spill_arena_with_room_keeps_what_has_left_memory),
        cmocka_unit_test(a_spill_arena_goes_on_in_memory_when_its_file_is_full),
        cmocka_unit_test(a_spill_arena_goes_on_in_memory_when_its_file_cannot_be_mapped),
        cmocka_unit_test(a_file_that_does_not_fit_leaves_only_the_old_one),
        cmocka_unit_test(part_of_some_bytes_is_not_opened_for_the_whole),
        cmocka_unit_test(a_module_with_no_room_to_expand_is_not_called_damaged),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
