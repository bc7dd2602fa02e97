/*
 * A workload for filters: phases [ROUNDS [LIBRARY]]. Built with -DLIBRARY it is that library.
 * Each phase is a function with no calls in it, so that its addresses tell whether it was traced.
 */
#include <dlfcn.h>
#include <stdlib.h>

#define PHASE(name)                                                                                \
    __attribute__((noinline)) void name(long rounds)                                               \
    {                                                                                              \
        for (volatile long i = 0; i < rounds; i++)                                                 \
            if (i % 3 == (long)sizeof #name % 3)                                                   \
                __asm__ volatile("nop");                                                           \
    }

#ifdef LIBRARY
PHASE(in_library)
PHASE(also_in_library)
#else
PHASE(early)
PHASE(wanted)
PHASE(between)
PHASE(marker)
PHASE(late)

__attribute__((noinline)) void call_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);

    if (!library)
        exit(1);
    ((void (*)(long))dlsym(library, "also_in_library"))(20);
    ((void (*)(long))dlsym(library, "in_library"))(30);
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 50;

    early(rounds);
    wanted(40);
    between(10);
    if (argc > 2)
        call_library(argv[2]);
    wanted(7);
    marker(5);
    late(rounds);
    return 0;
}
#endif
