/*
 * A program with hot and cold paths, for the tools that make profiles. Its argument is its length.
 */
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) static unsigned long shrink(unsigned long value)
{
    return value / 2;
}

__attribute__((noinline)) static unsigned long grow(unsigned long value)
{
    return 3 * value + 1;
}

__attribute__((noinline)) static unsigned long steps_to_one(unsigned long value)
{
    unsigned long steps = 0;

    for (; value > 1; steps++)
        value = value % 2 ? grow(value) : shrink(value);
    return steps;
}

int main(int argc, char **argv)
{
    unsigned long limit = argc > 1 ? strtoul(argv[1], NULL, 10) : 5000, longest = 0;

    for (unsigned long start = 1; start <= limit; start++) {
        unsigned long steps = steps_to_one(start);

        if (steps > longest)
            longest = steps;
    }
    printf("%lu\n", longest);
    return 0;
}
