#include "cmd/plugin/guest.h"

#include <sys/uio.h>
#include <unistd.h>

/* Through the kernel, since the address may be bad. It copies whole pieces or none of them. */
static bool copy_by(__typeof__(process_vm_readv) *call, const struct guest_process *process,
                    uint64_t address, struct iovec ours)
{
    char *start = (char *)(process->code.guest_base + address); // NOLINT(*-int-to-ptr)
    size_t in_page = PAGE_BYTES - address % PAGE_BYTES;
    size_t first = ours.iov_len < in_page ? ours.iov_len : in_page;
    struct iovec pages[] = {{start, first}, {start + first, ours.iov_len - first}};

    return call(gettid(), &ours, 1, pages, COUNT_OF(pages), 0) == (ssize_t)ours.iov_len;
}

bool guest_read(const struct guest_process *process, uint64_t address, void *copy, size_t size)
{
    return copy_by(process_vm_readv, process, address, (struct iovec){copy, size});
}

bool guest_write(const struct guest_process *process, uint64_t address, void *data, size_t size)
{
    return copy_by(process_vm_writev, process, address, (struct iovec){data, size});
}
