/*
 * changes STEP...: changes its own code in the named ways, and runs each version.
 * changes SEED COUNT: takes so many steps at random.
 * Versions are straight lines that differ in length and in words, so the trace alone cannot tell
 * them apart. -DLIBRARY=N makes a library for the dlopen step.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEXT(x) #x
#define LINE_OF(count)                                                                             \
    __asm__ volatile(".rept " TEXT(count) "; add x9, x9, #" TEXT(count) "; .endr" ::: "x9")

#ifdef LIBRARY
void line(void)
{
    LINE_OF(LIBRARY);
}
#else

enum {
    PAGE = 4096,
    RW = PROT_READ | PROT_WRITE,
    RX = PROT_READ | PROT_EXEC,
    RWX = RW | RX,
    ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS,
    LONGEST = 24, /* words */
    CALLS = 10,
};

#define RET 0xd65f03c0U
#define ADD(n) (0x91000129U | (n) << 10) /* add x9, x9, #n */

static unsigned version, seed, left;
static char *self;
static bool is_child;

/* On a page of its own. */
void patched(void);
__asm__(".pushsection .text.patched, \"ax\"; .balign 4096; .global patched\n"
        ".type patched, %function; patched: add x9, x9, #0; ret; .rept 22; nop; .endr\n"
        ".size patched, . - patched; .balign 4096; .popsection");

static void *map(unsigned place, int protection, int flags, int fd)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return mmap((void *)((uintptr_t)place << 24), PAGE, protection, flags | MAP_FIXED, fd, 0);
}

/* Returns its size. */
static size_t emit(uint32_t *code)
{
    unsigned count = 1 + ++version * 7 % (LONGEST - 1);

    for (unsigned i = 0; i < count; i++)
        code[i] = ADD(version % 4096);
    code[count] = RET;
    return (count + 1) * sizeof *code;
}

static void run(void *code)
{
    __builtin___clear_cache((char *)code, (char *)code + LONGEST * sizeof(uint32_t));
    for (int i = 0; i < CALLS; i++)
        ((void (*)(void))code)();
}

/* Until cs-capture has taken in all that has happened, and sleeps. */
static void pause_briefly(void)
{
    char path[32], status[64] = "";

    snprintf(path, sizeof path, "/proc/%d/stat", getppid());
    while (!strstr(status, ") S ") && !usleep(150000)) {
        int fd = open(path, O_RDONLY);

        if (read(fd, status, sizeof status - 1) < 0)
            exit(1);
        close(fd);
    }
}

static void *sealed_at(unsigned place)
{
    uint32_t *code = map(place, RW, ANONYMOUS, -1);

    emit(code);
    mprotect(code, PAGE, RX);
    return code;
}

static void seal(void)
{
    void *code = sealed_at(0x10);

    run(code);
    mprotect(code, PAGE, RW);
    emit(code);
    mprotect(code, PAGE, RX);
    run(code);
    munmap(code, PAGE);
}

static void reuse(void)
{
    static uint32_t *code;

    code = code ? code : map(0x11, RWX, ANONYMOUS, -1);
    emit(code);
    run(code);
}

/* A system call between the writing and the running lets the code be copied in time. */
static void rewrite(uint32_t *data, void *code)
{
    for (int i = 0; i < 2; i++) {
        emit(data);
        getppid();
        run(code);
        getppid();
    }
    munmap(code, PAGE);
}

static void reuse_slowly(void)
{
    uint32_t *code = map(0x12, RWX, ANONYMOUS, -1);

    rewrite(code, code);
}

static void map_twice(int fd, unsigned place)
{
    if (ftruncate(fd, PAGE) == 0)
        rewrite(map(0x20, RW, MAP_SHARED, fd), map(place, RX, MAP_SHARED, fd));
    close(fd);
}

static int new_file(void)
{
    char name[] = "/tmp/changes-XXXXXX";

    return mkstemp(name);
}

static void memfd(void)
{
    map_twice(memfd_create("jit", 0), 0x13);
}

static void file(void)
{
    map_twice(new_file(), 0x14);
}

static void write_code(int fd, off_t offset)
{
    uint32_t words[LONGEST];

    if (pwrite(fd, words, emit(words), offset) < 0)
        exit(1);
}

static void write_file(void)
{
    int fd = new_file();

    write_code(fd, 0);

    void *code = map(0x15, RX, MAP_PRIVATE, fd);

    run(code);
    write_code(fd, 0);
    run(code);
    munmap(code, PAGE);
    close(fd);
}

static void move_after(void (*wait)(void))
{
    void *older = sealed_at(0x16), *newer = sealed_at(0x21);

    wait();
    run(older);
    run(mremap(newer, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, older));
    munmap(older, PAGE);
}

static void nothing(void)
{
}

static void move(void)
{
    move_after(nothing);
}

static void move_later(void)
{
    move_after(pause_briefly);
}

/* Until a capture no longer stops us at each system call. */
static void outlast_watch(void)
{
    for (int i = 0; i < 1000; i++)
        getppid();
}

static void move_unwatched(void)
{
    move_after(outlast_watch);
}

static void *patched_again_at(unsigned place)
{
    extern char __executable_start[]; /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
    int fd = open(self, O_RDONLY);
    void *code = mmap(map(place, PROT_NONE, ANONYMOUS, -1), PAGE, RX, MAP_PRIVATE | MAP_FIXED, fd,
                      (char *)patched - __executable_start);

    close(fd);
    return code;
}

static void discard(void)
{
    uint32_t *code = patched_again_at(0x1a);

    mprotect(code, PAGE, RW);
    emit(code);
    mprotect(code, PAGE, RX);
    run(code);
    madvise(code, PAGE, MADV_DONTNEED);
    run(code);
    munmap(code, PAGE);
}

static void move_over_file(void)
{
    void *newer = sealed_at(0x21), *older = patched_again_at(0x17);

    run(older);
    run(mremap(newer, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, older));
    munmap(older, PAGE);
}

/* The kernel chooses where it goes, and that is where other code has just been. */
static void grow(void)
{
    uint32_t *older = mmap(NULL, 2 * PAGE, RW, ANONYMOUS, -1, 0);
    char *newer =
        mmap(map(0x18, PROT_NONE, ANONYMOUS, -1), 2 * PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0);

    emit(older);
    emit((uint32_t *)newer);
    mprotect(older, 2 * PAGE, RX);
    mprotect(newer, PAGE, RX);
    run(older);
    munmap(older, 2 * PAGE);
    newer = mremap(newer, PAGE, 2 * PAGE, MREMAP_MAYMOVE);
    run(newer);
    munmap(newer, 2 * PAGE);
}

static void call(void)
{
    run(patched);
}

static void patch_with(int protection)
{
    mprotect(patched, PAGE, protection);
    emit((uint32_t *)patched);
    mprotect(patched, PAGE, RX);
    call();
}

static void patch(void)
{
    patch_with(RWX);
}

static void patch_as_data(void)
{
    patch_with(RW);
}

static void poke_through(const char *path)
{
    int fd = open(path, O_RDWR);

    write_code(fd, (off_t)(uintptr_t)patched);
    close(fd);
    call();
}

static void poke(void)
{
    poke_through("/proc/self/mem");
}

static void poke_thread(void)
{
    poke_through("/proc/thread-self/mem");
}

static void poke_and_undo(void)
{
    uint32_t before[LONGEST], *code = sealed_at(0x19);
    int fd = open("/proc/self/mem", O_RDWR);

    memcpy(before, code, sizeof before);
    pause_briefly();
    write_code(fd, (off_t)(uintptr_t)code);
    run(code);
    if (pwrite(fd, before, sizeof before, (off_t)(uintptr_t)code) < 0)
        exit(1);
    close(fd);
}

/* Where a capture is the child's tracer, it runs its code unchanged. */
static void debug_child(void)
{
    pid_t child = fork();

    if (!child) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
            raise(SIGSTOP);
        call();
        _exit(0);
    }

    long words[LONGEST / 2];
    size_t size = emit((uint32_t *)words);

    wait(NULL);
    for (size_t i = 0; i * sizeof *words < size; i++)
        ptrace(PTRACE_POKETEXT, child, (long *)patched + i, words[i]);
    ptrace(PTRACE_CONT, child, 0, 0);
    waitpid(child, NULL, 0);
}

static void patch_and_undo(void)
{
    uint32_t before[LONGEST];

    mprotect(patched, PAGE, RWX);
    memcpy(before, patched, sizeof before);
    emit((uint32_t *)patched);
    call();
    memcpy(patched, before, sizeof before);
    mprotect(patched, PAGE, RX);
}

static void load(void)
{
    void *library = dlopen(++version % 2 ? "./line3.so" : "./line8.so", RTLD_NOW);

    ((void (*)(void))dlsym(library, "line"))();
    dlclose(library);
}

static void go_to(size_t cpu)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
}

static void set_online(const char *value)
{
    int fd = open("/sys/devices/system/cpu/cpu1/online", O_WRONLY);

    go_to(0);
    if (write(fd, value, 1) < 0)
        exit(1);
    close(fd);
}

static void hotplug(void)
{
    set_online("0");
    set_online("1");
    go_to(1);
}

static void unplug(void)
{
    set_online("0");
}

/* Makes enough trace for a drain of a 256 KiB sink. */
static void fill_sink(void)
{
    void (*volatile indirect)(void) = nothing;

    for (int i = 0; i < 25000; i++)
        indirect();
    pause_briefly();
}

static void plug(void)
{
    set_online("1");
    pause_briefly();
    go_to(1);
}

static void plug_unseen(void)
{
    /* An older kernel stops us at our first system calls, and then needs cs-capture running. */
    outlast_watch();
    kill(getppid(), SIGSTOP);
    set_online("1");
    go_to(1);
    go_to(0);
    kill(getppid(), SIGCONT);
}

static void many_pages(void)
{
    const char *count = getenv("PAGES");
    size_t size = count ? strtoul(count, NULL, 10) * PAGE : PAGE;
    char *pages = mmap(NULL, size, RW, ANONYMOUS, -1, 0);

    for (char *page = pages; page < pages + size; page += PAGE) {
        emit((uint32_t *)page);
        mprotect(page, PAGE, RX);
        run(page);
    }
}

/* With cs-capture stopped, fills the kernel's buffer with records, and loads code after that. */
static void overflow(void)
{
    char name[3000] = "/tmp";

    for (size_t at = strlen(name); at + 201 < sizeof name; at += 200) {
        name[at] = '/';
        memset(name + at + 1, 'x', 199);
        mkdir(name, 0700);
    }

    int fd = open(name, O_RDWR | O_TMPFILE, 0600);

    go_to(0);
    kill(getppid(), SIGSTOP);
    for (int i = 0; i < 200; i++)
        map(0x22, RW, MAP_PRIVATE, fd);
    for (int i = 0; i < 50; i++)
        map(0x22, RW, ANONYMOUS, -1);
    load();
    kill(getppid(), SIGCONT);
}

/* The child takes the next steps, and then the parent takes them too. */
static void split(void)
{
    pid_t child = fork();

    is_child |= !child;
    if (!child)
        left = left < 3 ? left : 3;
    else
        wait(NULL);
    version += (unsigned)getpid();
}

static bool is_traced(void)
{
    char status[1024] = "";
    int fd = open("/proc/self/status", O_RDONLY);

    if (read(fd, status, sizeof status - 1) < 0)
        exit(1);
    close(fd);
    return !strstr(status, "TracerPid:\t0\n");
}

static void say_if_traced(void)
{
    dprintf(STDOUT_FILENO, is_traced() ? "traced\n" : "free\n");
}

static void await_tracer(void)
{
    while (!is_traced())
        usleep(50000);
}

static void in_child(void (*work)(void))
{
    if (fork() == 0) {
        work();
        _exit(0);
    }
    wait(NULL);
}

static void brood(void)
{
    for (int i = 0; i < 3; i++)
        in_child(call);
}

static void ask_child(void)
{
    in_child(say_if_traced);
}

static void exec_sealer(void)
{
    execl(self, self, "await-tracer", "seal", NULL);
}

static void spawn(void)
{
    in_child(exec_sealer);
}

static void *seal_in_thread(void *unused)
{
    seal();
    return unused;
}

static void thread(void)
{
    pthread_t other;

    pthread_create(&other, NULL, seal_in_thread, NULL);
    call();
    pthread_join(other, NULL);
}

static void again(void)
{
    char next[16], count[16];

    if (is_child)
        pause_briefly();
    snprintf(next, sizeof next, "%u", seed);
    snprintf(count, sizeof count, "%u", left);
    execl(self, self, next, count, NULL);
}

static const struct {
    const char *name;
    void (*take)(void);
} steps[] = {
    { "seal", seal },
    { "reuse", reuse },
    { "reuse-slowly", reuse_slowly },
    { "memfd", memfd },
    { "file", file },
    { "write-file", write_file },
    { "move", move },
    { "call", call },
    { "patch", patch },
    { "poke", poke },
    { "undo", patch_and_undo },
    { "patch-as-data", patch_as_data },
    { "dlopen", load },
    { "fork", split },
    { "thread", thread },
    { "exec", again },
    { "move-over-file", move_over_file },
    { "grow", grow },
    { "discard", discard },
    { "poke-thread", poke_thread },
    { "debug", debug_child },
    { "brood", brood },
    { "hotplug", hotplug },
    { "pause", pause_briefly },
    { "many", many_pages },
    { "overflow", overflow },
    { "move-later", move_later },
    { "move-unwatched", move_unwatched },
    { "poke-undo", poke_and_undo },
    { "ask-child", ask_child },
    { "spawn", spawn },
    { "await-tracer", await_tracer },
    { "unplug", unplug },
    { "fill-sink", fill_sink },
    { "plug", plug },
    { "plug-unseen", plug_unseen },
};

enum {
    STEPS = sizeof steps / sizeof *steps,
    RANDOM_STEPS = STEPS - 13,
};

int main(int argc, char **argv)
{
    self = argv[0];
    if (argc == 3 && argv[1][0] <= '9') {
        seed = (unsigned)strtoul(argv[1], NULL, 10);
        for (left = (unsigned)strtoul(argv[2], NULL, 10); left--;)
            steps[rand_r(&seed) % RANDOM_STEPS].take();
        /* All that ran since the last copy is a gap if we are gone before the next. */
        if (!is_child && !is_traced() && getppid())
            pause_briefly();
        return 0;
    }
    for (char **name = argv + 1; *name; name++)
        for (size_t i = 0; i < STEPS; i++)
            if (!strcmp(*name, steps[i].name))
                steps[i].take();
    return 0;
}
#endif
