/* Address spaces and text pokes against plain arrays, old versions included. */
#include "decoder/base/alloc.h"
#include "decoder/maps/maps.h"
#include "decoder/maps/text_pokes.h"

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
    struct maps space;
    uint64_t offsets[ADDRESSES];
};

static uint64_t below(unsigned *seed, uint64_t limit)
{
    return (uint64_t)rand_r(seed) % limit;
}

static void assert_agrees(const struct modelled_space *model)
{
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct map *map = maps_find(&model->space, address);

        assert_int_equal(map ? map_offset(map, address) + 1 : 0, model->offsets[address]);
    }
}

static void change(struct maps_pool *pool, struct modelled_space *model, unsigned *seed)
{
    uint64_t size = 1 + below(seed, below(seed, 20) ? 4 : 60),
             start = below(seed, ADDRESSES - size);
    struct map map = {.start = start, .end = start + size, .file_offset = below(seed, 1 << 30)};
    uint32_t maps_id = model->space.id;
    bool unmaps = below(seed, 4) == 0, covers = false;

    if (unmaps)
        maps_remove(pool, &model->space, map.start, map.end);
    else
        maps_insert(pool, &model->space, &map);
    for (uint64_t at = 0; at < size; at++) {
        covers |= model->offsets[start + at] != 0;
        model->offsets[start + at] = unmaps ? 0 : map.file_offset + at + 1;
    }
    assert_int_equal(model->space.id != maps_id, covers);
}

static void old_versions_and_forks_never_change(void **state)
{
    struct modelled_space *live = allocate(SPACES, sizeof(*live));
    struct modelled_space *kept = allocate(VERSIONS, sizeof(*kept));
    struct maps_pool pool = {0};
    unsigned seed = 1;

    (void)state;
    for (size_t index = 0; index < SPACES; index++)
        live[index].space = maps_new(&pool);
    for (size_t version = 0; version < VERSIONS; version++) {
        struct modelled_space *model = &live[below(&seed, SPACES)];

        if (below(&seed, 10) == 0) {
            *model = live[below(&seed, SPACES)];
            model->space = maps_fork(&pool, &model->space);
        }
        for (uint64_t left = below(&seed, 30); left; left--)
            change(&pool, &live[below(&seed, SPACES)], &seed);
        maps_pool_freeze(&pool);
        kept[version] = *model;
    }
    for (size_t version = 0; version < VERSIONS; version++)
        assert_agrees(&kept[version]);
    spill_arena_free(&pool.store);
    free(kept);
    free(live);
}

static void a_version_costs_one_path(void **state)
{
    enum {
        COUNT = 20000,
        PATH_BYTES = 1024
    };
    struct maps_pool pool = {0};
    struct maps space = maps_new(&pool);

    (void)state;
    for (uint64_t index = 0; index < COUNT; index++) {
        maps_insert(&pool, &space, &(struct map){.start = index, .end = index + 1});
        maps_pool_freeze(&pool);
    }
    assert_true(pool.store.heap.total < (size_t)COUNT * PATH_BYTES && !pool.store.file);
    spill_arena_free(&pool.store);
}

static void the_same_mapping_again_keeps_the_lineage(void **state)
{
    struct maps_pool pool = {0};
    struct maps space = maps_new(&pool);
    struct map top = {.start = UINT64_MAX - 4, .end = range_end(UINT64_MAX - 4, 100)};
    uint32_t maps_id = space.id;

    (void)state;
    maps_insert(&pool, &space, &top);
    maps_insert(&pool, &space, &top);
    assert_int_equal(space.id, maps_id);
    assert_non_null(maps_find(&space, UINT64_MAX - 1));
    assert_null(maps_find(&space, 0));
    spill_arena_free(&pool.store);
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
