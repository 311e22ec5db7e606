/* Address spaces and text pokes against plain arrays, old versions included. */
#include "decoder/base/alloc.h"
#include "decoder/dso/patches.h"
#include "decoder/process/space.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    ADDRESSES = 512,
    VERSIONS = 200,
    SPACES = 3
};

/* For each address, its offset in the file plus one; 0 where nothing is mapped. */
struct modelled_space {
    struct address_space space;
    uint64_t offsets[ADDRESSES];
};

static uint64_t below(unsigned *seed, uint64_t limit)
{
    return (uint64_t)rand_r(seed) % limit;
}

static void assert_agrees(const struct modelled_space *model)
{
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct mapping *mapping = address_space_find(&model->space, address);

        assert_int_equal(mapping ? mapping_offset(mapping, address) + 1 : 0,
                         model->offsets[address]);
    }
}

static void change(struct space_pool *pool, struct modelled_space *model, unsigned *seed)
{
    uint64_t size = 1 + below(seed, below(seed, 20) ? 4 : 60),
             start = below(seed, ADDRESSES - size);
    struct mapping mapping = {
        .start = start, .end = start + size, .file_offset = below(seed, 1 << 30)};
    uint32_t lineage = model->space.lineage;
    bool unmaps = below(seed, 4) == 0, covers = false;

    if (unmaps)
        space_unmap(pool, &model->space, mapping.start, mapping.end);
    else
        space_map(pool, &model->space, &mapping);
    for (uint64_t at = 0; at < size; at++) {
        covers |= model->offsets[start + at] != 0;
        model->offsets[start + at] = unmaps ? 0 : mapping.file_offset + at + 1;
    }
    assert_int_equal(model->space.lineage != lineage, covers);
}

static void old_versions_and_forks_never_change(void **state)
{
    struct modelled_space *live = allocate(SPACES, sizeof(*live));
    struct modelled_space *kept = allocate(VERSIONS, sizeof(*kept));
    struct space_pool pool = {0};
    unsigned seed = 1;

    (void)state;
    for (size_t index = 0; index < SPACES; index++)
        live[index].space = space_new(&pool);
    for (size_t version = 0; version < VERSIONS; version++) {
        struct modelled_space *model = &live[below(&seed, SPACES)];

        if (below(&seed, 10) == 0) {
            *model = live[below(&seed, SPACES)];
            model->space = space_fork(&pool, &model->space);
        }
        for (uint64_t left = below(&seed, 30); left; left--)
            change(&pool, &live[below(&seed, SPACES)], &seed);
        space_pool_seal(&pool);
        kept[version] = *model;
    }
    for (size_t version = 0; version < VERSIONS; version++)
        assert_agrees(&kept[version]);
    store_free(&pool.store);
    free(kept);
    free(live);
}

static void a_version_costs_one_path(void **state)
{
    enum {
        COUNT = 20000,
        PATH_BYTES = 1024
    };
    struct space_pool pool = {0};
    struct address_space space = space_new(&pool);

    (void)state;
    for (uint64_t index = 0; index < COUNT; index++) {
        space_map(&pool, &space, &(struct mapping){.start = index, .end = index + 1});
        space_pool_seal(&pool);
    }
    assert_true(pool.store.heap.total < (size_t)COUNT * PATH_BYTES && !pool.store.file);
    store_free(&pool.store);
}

static void the_same_mapping_again_keeps_the_lineage(void **state)
{
    struct space_pool pool = {0};
    struct address_space space = space_new(&pool);
    struct mapping top = {.start = UINT64_MAX - 4, .end = range_end(UINT64_MAX - 4, 100)};
    uint32_t lineage = space.lineage;

    (void)state;
    space_map(&pool, &space, &top);
    space_map(&pool, &space, &top);
    assert_int_equal(space.lineage, lineage);
    assert_non_null(address_space_find(&space, UINT64_MAX - 1));
    assert_null(address_space_find(&space, 0));
    store_free(&pool.store);
}

static void each_version_reads_its_own_pokes(void **state)
{
    uint8_t(*expected)[ADDRESSES] = allocate(VERSIONS, ADDRESSES);
    struct patches patches = {0};
    unsigned seed = 2;

    (void)state;
    for (uint32_t version = 1; version < VERSIONS; version++) {
        size_t size = 1 + below(&seed, 70), offset = below(&seed, ADDRESSES - size);
        uint8_t *written = expected[version] + offset;

        memcpy(expected[version], expected[version - 1], ADDRESSES);
        memset(written, (int)version, size);
        assert_int_equal(patches_add(&patches, NULL, offset, (struct bytes){written, size}),
                         version);
    }
    for (uint32_t version = 1; version < VERSIONS; version++) {
        uint8_t read[ADDRESSES] = {0};
        size_t offset = below(&seed, 40);

        patches_apply(&patches, version, NULL, offset, read, ADDRESSES - offset);
        assert_memory_equal(read, expected[version] + offset, ADDRESSES - offset);
    }
    patches_free(&patches);
    free(expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_versions_and_forks_never_change),
        cmocka_unit_test(a_version_costs_one_path),
        cmocka_unit_test(the_same_mapping_again_keeps_the_lineage),
        cmocka_unit_test(each_version_reads_its_own_pokes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
