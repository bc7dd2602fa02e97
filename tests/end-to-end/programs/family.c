/*
 * family LIBRARY NEXT: starts threads and a child, loads LIBRARY, and has a second thread exec
 * NEXT. With no arguments it only works. -DVARIANT=1 and 2 give different code at the same
 * addresses.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef VARIANT
#define VARIANT 1
#endif

__attribute__((noinline)) static void work(long rounds)
{
    for (volatile long i = 0; i < rounds; i++) {
        if (i % (2 + VARIANT) == 0)
            __asm__ volatile(".rept %c0\n nop\n .endr" ::"i"(5 * VARIANT));
#if VARIANT == 2
        if (i % 7 == 0)
            __asm__ volatile("nop");
#endif
    }
}

static void *roam(void *unused)
{
    for (size_t cpu = 0; cpu < 3; cpu++) {
        cpu_set_t only;

        CPU_ZERO(&only);
        CPU_SET(cpu, &only);
        sched_setaffinity(0, sizeof only, &only);
        work(300);
    }
    return unused;
}

static void *replace(void *next)
{
    work(100);
    execl(next, next, NULL);
    exit(1);
}

int main(int argc, char **argv)
{
    pthread_t threads[2];

    work(200);
    if (argc < 3)
        return 0;
    for (size_t i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, roam, NULL);
    if (fork() == 0)
        replace(argv[2]);

    void *library = dlopen(argv[1], RTLD_NOW);

    if (!library)
        return 1;
    ((void (*)(long))dlsym(library, "in_library"))(100);
    dlclose(library);
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    wait(NULL);
    pthread_create(&threads[0], NULL, replace, argv[2]);
    pause();
    return 1;
}
