/*
 * flood [ROUNDS [BURSTS]]: makes much trace from few instructions, by calls between distant
 * functions. Between bursts it waits for its tracer, which the host may have left far behind: one
 * virtual CPU can stand still while another runs.
 */
#include <signal.h>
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
    unsigned long bursts = argc > 2 ? strtoul(argv[2], NULL, 10) : 1;

    while (bursts--) {
        for (unsigned long i = 0; i < rounds; i++)
            targets[i % 3]();
        if (bursts)
            raise(SIGURG); /* it is ignored, but first stops a process that is under ptrace */
    }
    return 0;
}
