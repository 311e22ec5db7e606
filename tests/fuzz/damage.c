/* `damage SEED FILE COPY` writes a copy of a file with a few faults, the same for each seed. */
#include "tests/support/packet_soup.h"
#include "tests/support/workspace.h"

static void damage_once(struct text *file, uint64_t *random)
{
    /* What sizes, counts and offsets go wrong with. */
    static const uint64_t extremes[] = {0, 1, 0xffff, INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_MAX};
    size_t at = soup_random(random) % file->size, other = soup_random(random) % file->size;
    uint64_t choice = soup_random(random);
    size_t width = (size_t)2 << choice / 8 % 3, aligned = at - at % width;

    switch (choice % 8) {
    case 0:
        file->size = at + 1;
        break;
    case 1:
        memmove(file->data + at, file->data + other,
                choice / 8 % (file->size - (at > other ? at : other)) % 64);
        break;
    case 2:
    case 3:
        file->data[at] = (char)(file->data[at] ^ 1 << choice / 8 % 8);
        break;
    default:
        if (aligned + width <= file->size)
            memcpy(file->data + aligned, &extremes[choice / 24 % COUNT_OF(extremes)], width);
    }
}

int main(int argc, char **argv)
{
    struct text file = {0};

    if (argc != 4)
        give_up("usage: damage SEED FILE COPY");

    uint64_t random = strtoull(argv[1], NULL, 10);

    read_whole_file(argv[2], &file);
    /* The same share of every file, since a large ELF file is mostly padding. */
    for (size_t count = 1 + soup_random(&random) % (2 + file.size / 512); file.size && count;
         count--)
        damage_once(&file, &random);
    workspace_write(".", argv[3], file.data, file.size);
    text_free(&file);
    return 0;
}
