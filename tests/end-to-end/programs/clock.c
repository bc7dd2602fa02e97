/* Prints its thread ID, and the generic counter before and after three system calls. */
#include <stdio.h>
#include <unistd.h>

static unsigned long generic_counter(void)
{
    unsigned long ticks;

    __asm__ volatile("isb\n mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

int main(void)
{
    unsigned long before = generic_counter(), after;

    for (int i = 0; i < 3; i++)
        usleep(1000);
    after = generic_counter();
    printf("%d %lu %lu\n", getpid(), before, after);
    return 0;
}
