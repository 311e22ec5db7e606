/* For comparing coverage with gcov's: loops, a switch, and code that never runs. */
#include <stdio.h>

static int never_called(int number)
{
    return number * 3;
}

static int classify(int number)
{
    if (number < 0)
        return never_called(number);
    switch (number % 3) {
    case 0:
        return 10;
    case 1:
        number += 2;
        break;
    default:
        number--;
    }
    return number;
}

static int factorial(int number)
{
    if (number <= 1)
        return 1;
    return number * factorial(number - 1);
}

int main(int argc, char **argv)
{
    int sum = 0;

    for (int number = 0; number < 10; number++) {
        if (number > 2 && number % 2)
            continue;
        sum += classify(number);
    }
    while (sum > 20)
        sum /= 2;
    if (argc > 5)
        puts(argv[5]);
    printf("%d\n", sum + factorial(5));
    return 0;
}
