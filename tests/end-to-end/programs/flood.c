/* flood ROUNDS: makes much trace from few instructions, by calls between distant functions. */
#include <stdlib.h>

#define FAR __attribute__((noinline, aligned(1 << 17)))

FAR static void left(void)
{
    __asm__ volatile("nop");
}

FAR static void right(void)
{
    __asm__ volatile("nop; nop");
}

FAR int main(int argc, char **argv)
{
    static void (*volatile const targets[])(void) = { left, right, left };
    unsigned long rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : ~0UL;

    for (unsigned long i = 0; i < rounds; i++)
        targets[i % 3]();
    return 0;
}
