/* What memory and files do when the host refuses them. */
#include "decoder/elf/decompress.h"
#include "decoder/files/atomic_file.h"
#include "decoder/files/host_file.h"
#include "decoder/files/store.h"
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

static void a_lack_of_memory_ends_the_process_with_status_2(void **state)
{
    char said[64] = {0};
    int ends[2], status;

    (void)state;
#ifdef __SANITIZE_ADDRESS__
    skip(); /* its allocator aborts first */
#endif
    assert_int_equal(pipe(ends), 0);
    if (fork() == 0) {
        dup2(ends[1], STDERR_FILENO);
        free(allocate(PTRDIFF_MAX, 1));
        _exit(0);
    }
    close(ends[1]);
    wait(&status);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 2);
    assert_true(read(ends[0], said, sizeof(said) - 1) > 0);
    assert_string_equal(said, "pttool: out of memory\n");
    close(ends[0]);
}

/* Fills and frees the store, whose file may have `room` bytes. */
static void assert_store_keeps_all(struct store *store, rlim_t room, const char *warning)
{
    uint8_t *item = allocate(ITEM_SIZE, 1);
    const uint8_t *copies[ITEM_COUNT];
    struct scarcity scarcity;

    scarcity_begin(&scarcity, RLIMIT_FSIZE, room);
    for (int index = 0; index < ITEM_COUNT; index++)
        copies[index] = store_copy(store, memset(item, index + 1, ITEM_SIZE), ITEM_SIZE);
    scarcity_end(&scarcity);
    assert_string_equal(scarcity.said, warning);
    for (int index = 0; index < ITEM_COUNT; index++)
        assert_int_equal(memcmp(copies[index], memset(item, index + 1, ITEM_SIZE), ITEM_SIZE), 0);
    store_free(store);
    free(item);
}

static void a_store_with_room_keeps_what_has_left_memory(void **state)
{
    (void)state;
    assert_store_keeps_all(&(struct store){0}, 64 << 20, "");
}

static void a_store_goes_on_in_memory_when_its_file_is_full(void **state)
{
    (void)state;
    assert_store_keeps_all(
        &(struct store){0}, 4 << 20,
        "pttool: warning: no room for a temporary file; using more memory instead\n");
}

static void a_store_goes_on_in_memory_when_its_file_cannot_be_mapped(void **state)
{
    char *folder = workspace_new(), *path = format_string("%s/write-only", folder);

    (void)state;
    assert_store_keeps_all(
        &(struct store){.file = fopen(path, "we")}, 64 << 20,
        "pttool: warning: cannot map a temporary file; using more memory instead\n");
    free(path);
    workspace_remove(folder);
}

static void a_file_that_does_not_fit_leaves_the_old_one_and_no_draft(void **state)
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

        int descriptor = open_expanded(module, "driver.ko.zst");

        scarcity_end(&scarcity);
        assert_int_equal(descriptor, -1);
        assert_string_equal(scarcity.said,
                            "pttool: warning: driver.ko.zst: cannot decompress: File too large\n");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lack_of_memory_ends_the_process_with_status_2),
        cmocka_unit_test(a_store_with_room_keeps_what_has_left_memory),
        cmocka_unit_test(a_store_goes_on_in_memory_when_its_file_is_full),
        cmocka_unit_test(a_store_goes_on_in_memory_when_its_file_cannot_be_mapped),
        cmocka_unit_test(a_file_that_does_not_fit_leaves_the_old_one_and_no_draft),
        cmocka_unit_test(part_of_some_bytes_is_not_opened_for_the_whole),
        cmocka_unit_test(a_module_with_no_room_to_expand_is_not_called_damaged),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
