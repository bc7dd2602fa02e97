/*
 * A workload for --slower-than: slow_calls FUNCTION CALLS SLOW ROUNDS. It makes CALLS calls, of
 * which number SLOW, counted from 1, spins for ROUNDS. One before it spins for half as long, and
 * the time between two early calls is longer than either. Build it with -O2 -D_GNU_SOURCE.
 */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define APART __attribute__((noipa)) /* NOLINT(clang-diagnostic-unknown-attributes) */

static volatile long sink;
static jmp_buf escape;
static long calls, slow, rounds;

APART long spin(long count)
{
    for (long i = 0; i < count; i++)
        sink += i % 3 ? i : 1;
    return count;
}

APART void move_to(int cpu)
{
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET((size_t)cpu, &only);
    sched_setaffinity(0, sizeof only, &only);
}

APART long plain(long number, long work)
{
    if (number % 4 == 0 && work < 10)
        return 0;
    return spin(work) + 1;
}

/* Its second half is a function that nothing else uses. */
APART static long second_half(long work)
{
    return spin(work) + 2;
}

APART long in_parts(long number, long work)
{
    return second_half(work + number % 2);
}

APART long tail_calling(long number, long work)
{
    return spin(work + number % 2);
}

APART long recursive(long depth, long work)
{
    if (depth % 8 == 0)
        return 0;
    sink += spin(work / 8);
    sink += recursive(depth - 1, work);
    return sink;
}

APART long jumping(long number, long work)
{
    spin(work);
    if (number % 2)
        longjmp(escape, 1);
    return 0;
}

/* More returns than a trace unit has comparators. */
#define MANY_RETURNS(name)                                                                         \
    __asm__(".text\n.global " #name "\n.type " #name ", %function\n" #name ":\n"                   \
            "stp x0, x30, [sp, -16]!\n mov x0, x1\n bl spin\n ldp x0, x30, [sp], 16\n"             \
            "and x0, x0, 15\n.rept 15\n subs x0, x0, 1\n b.pl 1f\n ret\n1:\n.endr\n ret\n"         \
            ".size " #name ", . - " #name);                                                        \
    long name(long number, long work)

MANY_RETURNS(many_returns);
MANY_RETURNS(by_pointer);

APART long moving(int cpu, long work)
{
    move_to(cpu);
    return spin(work) + 1;
}

static long work_for(long number)
{
    if (number == 3 || number == 4)
        spin(2 * rounds);
    return number == slow ? rounds : number == slow / 2 ? rounds / 2 : 2;
}

#define CALLER(name, call)                                                                         \
    APART static void *call_##name(void *unused)                                                   \
    {                                                                                              \
        for (volatile long number = 1; number <= calls; number++) {                                \
            long work = work_for(number);                                                          \
                                                                                                   \
            call;                                                                                  \
        }                                                                                          \
        return unused;                                                                             \
    }

static long (*volatile pointer)(long, long) = by_pointer;
static char noise[1 << 20];

CALLER(plain, sink = plain(number, work))
CALLER(in_parts, sink = in_parts(number, work))
CALLER(tail_calling, sink = tail_calling(number, work))
CALLER(recursive, sink = recursive(7, work))
CALLER(jumping, if (!setjmp(escape)) sink = jumping(number, work))
CALLER(many_returns, sink = many_returns(number, work))
CALLER(by_pointer, sink = pointer(number, work))
CALLER(getrandom, syscall(SYS_getrandom, noise, work, 0))

/* CPU 0 sees one quick call begin, and much later another end. Slow calls then follow for ever. */
static void *call_moving(void *unused)
{
    move_to(0);
    moving(1, 2);
    move_to(0);
    spin(2 * rounds);
    move_to(1);
    moving(0, 2);
    while (moving(0, rounds))
        usleep(20000);
    return unused;
}

/* The slow call is a second thread's, while the first makes quick ones on another CPU. */
static void *on_cpu_1(void *unused)
{
    move_to(1);
    return call_plain(unused);
}

static void *call_threaded(void *unused)
{
    pthread_t thread;

    move_to(0);
    pthread_create(&thread, NULL, on_cpu_1, NULL);
    while (pthread_tryjoin_np(thread, NULL) && plain(1, 2))
        usleep(1000);
    return unused;
}

/* For --stop-on alone: the call is on a CPU that has had nothing to say. */
static void *call_elsewhere(void *unused)
{
    move_to(0);
    spin(rounds);
    syscall(SYS_sched_setaffinity, 0, sizeof(long), &(long){ 1 << 3 });
    plain(1, 2);
    return unused;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void *(*run)(void *);
    } callers[] = {
#define ROW(name) { #name, call_##name }
        ROW(plain),   ROW(in_parts),  ROW(tail_calling), ROW(recursive),
        ROW(jumping), ROW(getrandom), ROW(many_returns), ROW(by_pointer),
        ROW(moving),  ROW(threaded),  ROW(elsewhere),
    };

    if (argc != 5)
        return 2;
    move_to(sched_getcpu()); /* a call that moved would not be timed */
    calls = atol(argv[2]);
    slow = atol(argv[3]);
    rounds = atol(argv[4]);
    for (size_t i = 0; i < sizeof callers / sizeof *callers; i++)
        if (!strcmp(argv[1], callers[i].name))
            callers[i].run(NULL);
    return 0;
}
