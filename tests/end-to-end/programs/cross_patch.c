/*
 * cross_patch ROUNDS: patches a function that other threads keep running, as the kernel does for a
 * static key. Prints how often a thread ran old code after all CPUs had been made to see the new.
 */
#include <linux/membarrier.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    THREADS = 3,
    NOPS = 200, /* so that it is slow to translate */
};

static const uint32_t nop = 0xd503201f, ret = 0xd65f03c0, mov_w0 = 0x52800000;
static uint32_t *code;
static atomic_uint published, missed;

static void *run(void *unused)
{
    unsigned (*function)(void) = (unsigned (*)(void))code;

    for (;;) {
        unsigned least = published;

        if (function() < least)
            missed++;
    }
    return unused;
}

static void patch(unsigned value)
{
    __atomic_store_n(code, mov_w0 | value << 5, __ATOMIC_RELAXED);
    __builtin___clear_cache((char *)code, (char *)(code + 1));
    syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0);
    published = value;
}

int main(int argc, char **argv)
{
    unsigned long rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    pthread_t thread;

    code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED ||
        syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, 0))
        return 1;
    for (size_t i = 1; i <= NOPS; i++)
        code[i] = i < NOPS ? nop : ret;
    patch(0);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&thread, NULL, run, NULL);
    for (unsigned value = 1; value <= rounds; value++)
        patch(value);
    printf("%u\n", missed);
    return 0;
}
