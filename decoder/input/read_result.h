/* What asking for the next record of a recording can give. */
#pragma once

enum read_result {
    READ_RECORD,
    READ_END,
    /* The pipe is empty for now: flush any output, then call again, which waits. */
    READ_WOULD_BLOCK,
    READ_FAILED, /* comes after all the records that precede the damage */
};
