/* Calls whose counts and stacks are known. The first argument picks the scene. Build with -O2. */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

/* After a call, it keeps that call from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static volatile int sink;
static int *volatile nowhere;
static void (*volatile nothing)(void);
static jmp_buf rescue;
static sigjmp_buf rescue_from_signal;

APART void leaf(void)
{
    sink++;
}

APART void hostile(void) __asm__("\"</script><b>\"");
APART void hostile(void)
{
    for (int i = 0; i < 20000; i++)
        sink++;
}

APART int fibonacci(int n)
{
    int sum = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);

    __asm__ volatile("" : "+r"(sum));
    return sum;
}

APART void tail_last(void)
{
    leaf();
    STAY();
}

APART void tail_middle(void)
{
    sink++;
    tail_last();
}

APART void tail_first(void)
{
    sink++;
    tail_middle();
}

APART int is_odd(int n);

APART int is_even(int n)
{
    return n ? is_odd(n - 1) : 1;
}

APART int is_odd(int n)
{
    return n ? is_even(n - 1) : 0;
}

APART int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

APART void use_library(void)
{
    int numbers[] = { 3, 1, 2 };

    qsort(numbers, 3, sizeof *numbers, compare);
    for (int i = 0; i < 3; i++)
        sink = getppid();
}

APART void after_longjmp(void)
{
    sink++;
}

/* The setjmp is in one of several calls of the same function. */
APART void dive(int depth)
{
    if (depth == 1) {
        if (setjmp(rescue)) {
            after_longjmp();
            STAY();
            return;
        }
    }
    if (depth == 4)
        longjmp(rescue, 1);
    if (depth < 4)
        dive(depth + 1);
    STAY();
}

APART void handler(int number)
{
    if (number == SIGUSR2)
        siglongjmp(rescue_from_signal, 1);
    leaf();
    STAY();
}

APART void after_signal(void)
{
    sink++;
}

APART void signals(void)
{
    signal(SIGUSR1, handler);
    signal(SIGUSR2, handler);
    kill(getpid(), SIGUSR1);
    after_signal();
    if (!sigsetjmp(rescue_from_signal, 1))
        kill(getpid(), SIGUSR2);
    after_signal();
    STAY();
}

APART void nap(void)
{
    nanosleep(&(struct timespec){ .tv_nsec = 50000000 }, NULL);
    STAY();
}

APART void step(void)
{
    for (int i = 0; i < 2000; i++)
        sink++;
}

APART void tidy(const int *count)
{
    sink = *count;
}

/* It unwinds the stack as a C++ exception does. */
APART void quit(void)
{
    pthread_exit(NULL);
}

/* It moves to another CPU before each step. */
APART void *worker(void *steps)
{
    __attribute__((cleanup(tidy), unused)) int guard = 0;

    for (int i = 0; i < *(int *)steps; i++) {
        cpu_set_t cpus;

        CPU_ZERO(&cpus);
        CPU_SET((size_t)i % 3, &cpus);
        sched_setaffinity(0, sizeof cpus, &cpus);
        step();
    }
    quit();
    return NULL;
}

APART void threads(void)
{
    static int steps[] = { 5, 7, 11 };
    pthread_t workers[3];

    for (int i = 0; i < 3; i++)
        pthread_create(&workers[i], NULL, worker, &steps[i]);
    for (int i = 0; i < 3; i++)
        pthread_join(workers[i], NULL);
}

APART void crash_inner(void)
{
    sink++;
    *nowhere = 1;
    sink++;
}

APART void crash_outer(void)
{
    crash_inner();
    STAY();
}

APART void call_nothing(void)
{
    signal(SIGSEGV, _exit);
    nothing();
    STAY();
}

APART void overflow(int depth)
{
    if (depth < 1 << 30)
        overflow(depth + 1);
    STAY();
}

APART void spin(int rounds)
{
    for (int i = 0; i < rounds; i++)
        sink = fibonacci(20);
}

int main(int argc, char **argv)
{
    if (argc > 2)
        spin((int)strtol(argv[2], NULL, 10));
    if (argc > 1 && !strcmp(argv[1], "crash"))
        crash_outer();
    if (argc > 1 && !strcmp(argv[1], "null"))
        call_nothing();
    if (argc > 1 && !strcmp(argv[1], "overflow"))
        overflow(0);
    sink = fibonacci(10);
    tail_first();
    sink = is_even(1000);
    use_library();
    dive(0);
    signals();
    nap();
    threads();
    hostile();
    return 0;
}
