/* What stands in for the build-id of a file that has none: "md5:" and the MD5 of its bytes. */
#pragma once

#include "decoder/elf/elf_file.h"

#include <stdio.h>

struct build_id content_id(struct bytes contents);
bool is_content_id(const struct build_id *id);

/* Whether the file has sections, and room for one more. */
bool can_take_build_id(const struct elf_file *file);
/* Writes a copy of it that has this build-id. No section that it loads moves. */
void write_with_build_id(FILE *stream, const struct elf_file *file, const struct build_id *id);
