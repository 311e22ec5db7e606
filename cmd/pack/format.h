/* The members of a pack, as Documentation/pttool-pack.md describes them. */
#pragma once

/* The first member, which holds the prefix, the version and a newline. */
#define PACK_MARK "pttool-pack"
#define PACK_MARK_PREFIX "pttool pack version "
#define PACK_VERSION 1

/* A file, or a folder with the data files of a recording that is a directory. */
#define PACK_RECORDING "recording"
/* A folder, whose members are named by file_part_name(). */
#define PACK_FILES "files"
/* Says which file each of those stands for. Only people read it. */
#define PACK_CONTENTS "contents.txt"

#define PACK_MEMBER_LIMIT (1 << 20)
