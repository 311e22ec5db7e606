/* What the formats rely on in every row of synth/sink/kinds.def. */
#include "synth/samples/sample_type.h"

#include "decoder/base/alloc.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void payloads_hold_their_members_and_find_their_type(void **state)
{
    static const uint8_t zeros[256];

    (void)state;
    for (enum sample_kind kind = SAMPLE_BRANCH; kind < SAMPLE_TRACE_ERROR; kind++) {
        const struct sample_type *type = sample_type_of(kind);
        size_t size = type->payload_size;

        assert_non_null(type->name);
        for (size_t index = 0; index < COUNT_OF(type->members) && type->members[index].key;
             index++) {
            const struct payload_member *member = &type->members[index];

            assert_in_range(member->width, 1, 64 - member->first_bit % 8);
            assert_in_range(member->first_bit + member->width, 1, 8 * size);
        }
        if (!size)
            continue;
        assert_ptr_equal(sample_type_of_payload(type->config, (struct bytes){zeros, size}), type);
        assert_null(sample_type_of_payload(type->config, (struct bytes){zeros, size - 1}));
    }
    assert_null(sample_type_of(SAMPLE_RECORDED));
    assert_null(sample_type_of(SAMPLE_LOG));
}

static void members_are_read_at_any_bit(void **state)
{
    static const uint8_t bytes[] = {0x10, 0x32, 0x54, 0x76, 0x98, 0xba, 0xdc, 0xfe, 0x01};
    static const struct {
        struct payload_member member;
        uint64_t value;
    } cases[] = {
        {{.first_bit = 4, .width = 1}, 1},
        {{.first_bit = 12, .width = 8}, 0x43},
        {{.first_bit = 8, .width = 64}, 0x01fedcba98765432},
    };

    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        assert_int_equal(payload_value((struct bytes){bytes, sizeof(bytes)}, &cases[index].member),
                         cases[index].value);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(payloads_hold_their_members_and_find_their_type),
        cmocka_unit_test(members_are_read_at_any_bit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
