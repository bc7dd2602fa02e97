/* Known counts for the source views. Tests find lines by the tags in their comments. */
#include <stdio.h>
#include <stdlib.h>

static volatile int sink;

static inline __attribute__((always_inline)) void note(int value)
{
    sink = value; /* inlined */
}

__attribute__((noinline)) int twice(int value)
{
    return 2 * value;
}

__attribute__((noinline)) int negated(int value)
{
    return -value;
}

__attribute__((noinline)) int never_called(int value)
{
    if (value > 3)
        return puts("never"); /* dead */
    return 0;
}

int (*operations[])(int) = { twice, twice, twice, negated };

__attribute__((noinline)) int work(int rounds)
{
    int sum = 0;

    for (int i = 0; i < rounds; i++) { /* loop */
        if (i % 10 == 0)               /* tenth */
            note(i);                   /* noted */
        if (i == 100000)
            sum += never_called(i);  /* skipped */
        sum += operations[i & 3](i); /* indirect */
    }
    return sum;
}

int main(int argc, char **argv)
{
    int rounds = 100;

    if (argc > 1)
        rounds = (int)strtol(argv[1], NULL, 10); /* argument */
    printf("%d\n", work(rounds));
    return 0;
}
