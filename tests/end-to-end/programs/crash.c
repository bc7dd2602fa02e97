/* Survives one fault, works a while, and dies of another. */
#include <setjmp.h>
#include <signal.h>

static sigjmp_buf recovery;
static volatile int *volatile nowhere;

static void recover(int signal)
{
    siglongjmp(recovery, signal);
}

__attribute__((noinline)) void doomed(void)
{
    for (volatile int i = 0; i < 500; i++)
        ;
    *nowhere = 2;
}

int main(void)
{
    signal(SIGSEGV, recover);
    if (!sigsetjmp(recovery, 1))
        *nowhere = 1;
    signal(SIGSEGV, SIG_DFL);
    doomed();
    return 0;
}
