/* `seeds FUZZER FOLDER` writes that fuzzer's first inputs, made by the project's own writers. */
#include "tests/fuzz/fuzzer.h"
#include "tests/support/packet_soup.h"

#include <stdio.h>

static bool write_packets(FILE *file, unsigned number)
{
    struct packet_soup soup = packet_soup_make(number, 10 + number, true);
    const struct timer_options *timing = &soup.options.timing;
    struct packet_fuzz_settings settings = {
        (uint16_t)soup.options.errata, (uint16_t)timing->ticks_numerator,
        (uint8_t)timing->ticks_denominator, timing->mtc_shift, timing->nominal_ratio,
        (uint8_t)(7 * number)};

    fwrite(&settings, sizeof(settings), 1, file);
    fwrite(soup.bytes.items, soup.bytes.count, 1, file);
    packet_soup_free(&soup);
    return true;
}

static const struct maker {
    const char *fuzzer;
    unsigned count;
    bool (*write)(FILE *file, unsigned number);
} makers[] = {
    {"packets", 60, write_packets},
};

static bool make_seed(const struct maker *maker, const char *folder, unsigned number)
{
    char *path = format_string("%s/seed-%u", folder, number);
    FILE *file = fopen(path, "w");
    bool written = file && maker->write(file, number);

    if (!file || fclose(file) != 0 || !written) {
        perror(path);
        written = false;
    }
    free(path);
    return written;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 3 && i < COUNT_OF(makers); i++) {
        if (strcmp(argv[1], makers[i].fuzzer) != 0)
            continue;
        for (unsigned number = 0; number < makers[i].count; number++)
            if (!make_seed(&makers[i], argv[2], number))
                return 1;
        return 0;
    }
    fputs("usage: seeds FUZZER FOLDER\n", stderr);
    return 2;
}
