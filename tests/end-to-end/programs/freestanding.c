/* Takes the same path on every run, and needs no libc. Each argument makes it ten times longer. */
#define KEEP __attribute__((noinline, used))

enum {
    SYS_EXIT = 93,
    SYS_GETPID = 172
};

static volatile unsigned char pages[8][4096];

void system_call(long argument, long number);
__asm__("system_call: mov x8, x1\n svc 0\n ret\n");

KEEP unsigned collatz(unsigned n)
{
    unsigned steps = 0;

    for (n = n % 97 + 1; n != 1; steps++) {
        if (n & 1) {
            n = 3 * n + 1;
            pages[0][0]++;
        } else {
            n /= 2;
        }
    }
    return steps;
}

KEEP unsigned fibonacci(unsigned n)
{
    n %= 9;
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

KEEP unsigned touch(unsigned n)
{
    return pages[n % 8][n % 4096]++;
}

KEEP void first_milestone(void)
{
    system_call(0, SYS_GETPID);
}

KEEP void second_milestone(void)
{
    pages[0][1]++;
}

KEEP void work(long argc)
{
    static unsigned (*volatile const jobs[])(unsigned) = { collatz, fibonacci, touch };
    unsigned rounds = 120, seed = 1;

    while (--argc)
        rounds *= 10;
    for (unsigned i = 0; i < rounds; i++) {
        seed = seed * 1103515245 + 12345;
        jobs[(seed >> 16) % 3](seed >> 8);
        if (i == 40)
            first_milestone();
        if (i == 80)
            second_milestone();
    }
    system_call(0, SYS_EXIT);
}

__asm__(".globl _start\n_start: ldr x0, [sp]\n bl work\n");
