#include "decoder/kernel/bpf_code.h"

#include "decoder/base/alloc.h"

#include <linux/bpf.h>
#include <stdbool.h>

/* Two sizes and a mask, then a bpf_prog_info whose pointers are offsets in the data after it. */
#define ENTRY_HEADER_SIZE 16

static bool holds(struct bytes data, uint64_t offset, uint64_t size)
{
    return offset <= data.size && size <= data.size - offset;
}

/* The functions of a program follow one another in its code. */
static void add_program(struct bpf_code *code, const struct bpf_prog_info *info, struct bytes data)
{
    uint64_t count = info->nr_jited_ksyms, used = 0;

    if (count != info->nr_jited_func_lens || !holds(data, info->jited_ksyms, 8 * count) ||
        !holds(data, info->jited_func_lens, 4 * count) ||
        !holds(data, info->jited_prog_insns, info->jited_prog_len))
        return;
    for (uint64_t index = 0; index < count; index++) {
        uint64_t address = load_u64(data.data + info->jited_ksyms + 8 * index);
        uint32_t size = load_u32(data.data + info->jited_func_lens + 4 * index);

        if (used + size > info->jited_prog_len)
            return;

        struct bytes *function = NEW(struct bytes);

        *function = (struct bytes){data.data + info->jited_prog_insns + used, size};
        free(table_get(&code->functions, address, size));
        table_put(&code->functions, address, size, function);
        used += size;
    }
}

void bpf_code_read(struct bpf_code *code, struct bytes section)
{
    /* The count of programs comes first. */
    for (uint64_t at = 4; holds(section, at, ENTRY_HEADER_SIZE);) {
        uint64_t info_size = load_u32(section.data + at);
        uint64_t data_size = load_u32(section.data + at + 4);
        struct bpf_prog_info info = {0};

        at += ENTRY_HEADER_SIZE;
        if (!holds(section, at, info_size + data_size))
            return;
        memcpy(&info, section.data + at, info_size < sizeof(info) ? info_size : sizeof(info));
        add_program(code, &info, (struct bytes){section.data + at + info_size, data_size});
        at += info_size + data_size;
    }
}

struct bytes bpf_code_find(const struct bpf_code *code, uint64_t address, uint32_t size)
{
    const struct bytes *function = table_get(&code->functions, address, size);

    return function ? *function : (struct bytes){0};
}

void bpf_code_free(struct bpf_code *code)
{
    table_free_with_values(&code->functions);
}
