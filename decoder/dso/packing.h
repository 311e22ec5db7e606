/* What a file was loaded from, for packing it, and what those parts are called in a pack. */
#pragma once

#include "decoder/dso/load.h"

/* One of the two is set, or neither if the file has no such part. */
struct file_to_pack {
    const char *path;
    struct bytes bytes;
};

/* Whether decoding can call for it: it was mapped for execution, and nothing stands in for it. */
/* Loads what it has to. A file that is not needed has no parts, and another build is none. */
struct file_to_pack dso_file_to_pack(struct dso *file, enum dso_file part);
/* Whether a part that has been loaded came from this path, or the file ran from it. */
bool dso_was_read_from(const struct dso *file, const char *path);
/* Made of letters, digits and "._-", and under 100 bytes long. The caller frees it. */
char *dso_name_in_pack(const struct dso *file, enum dso_file part);
/* Opens the part in the options' `pack`, or nothing if that lacks it. The caller frees it. */
char *dso_path_in_pack(const struct dso *file, enum dso_file part);

/* The kernel of a guest has parts that begin so, followed by the guest's pid. */
#define GUEST_PART_PREFIX "guest-"
