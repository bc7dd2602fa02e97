/* jit: makes code in anonymous memory in the ways that JITs do, runs it and unmaps it at once. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE = 4096
};

/* subs x0, x0, #1; b.ne .-4; ret; and the same with two NOPs in the loop */
static const uint32_t short_loop[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
static const uint32_t long_loop[] = { 0xd503201f, 0xd503201f, 0xf1000400, 0x54ffffa1, 0xd65f03c0 };

static char *map(uintptr_t address, int protection)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return mmap((void *)address, PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

static void emit(char *page, const uint32_t *code, size_t size)
{
    memcpy(page, code, size);
    __builtin___clear_cache(page, page + size);
}

static void call(char *page)
{
    ((void (*)(long))page)(25);
}

int main(void)
{
    char *page = map(0x10000000, PROT_READ | PROT_WRITE);

    emit(page, short_loop, sizeof short_loop);
    mprotect(page, PAGE, PROT_READ | PROT_EXEC);
    call(page);
    mprotect(page, PAGE, PROT_READ | PROT_WRITE);
    emit(page, long_loop, sizeof long_loop);
    mprotect(page, PAGE, PROT_READ | PROT_EXEC);
    call(page);
    munmap(page, PAGE);

    page = map(0x20000000, PROT_READ | PROT_WRITE | PROT_EXEC);
    emit(page, long_loop, sizeof long_loop);
    call(page);
    munmap(page, PAGE);

    /* Rewritten in place between two system calls: nothing can tell which version ran when. */
    page = map(0x30000000, PROT_READ | PROT_WRITE | PROT_EXEC);
    emit(page, short_loop, sizeof short_loop);
    getppid();
    call(page);
    emit(page, long_loop, sizeof long_loop);
    call(page);
    return 0;
}
