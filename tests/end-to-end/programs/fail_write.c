/*
 * fail_write N COMMAND...: runs COMMAND, and makes its Nth write to /sys fail with EIO. It prints
 * that file's path, and exits with COMMAND's status.
 */
#include <elf.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static void transfer(int request, pid_t child, struct user_regs_struct *regs)
{
    struct iovec place = { regs, sizeof *regs };

    syscall(SYS_ptrace, request, child, NT_PRSTATUS, &place);
}

static bool is_in_sys(pid_t child, unsigned long long fd, char path[256])
{
    char link[64];

    snprintf(link, sizeof link, "/proc/%d/fd/%llu", child, fd);
    memset(path, 0, 256);
    return readlink(link, path, 255) > 0 && !strncmp(path, "/sys/", 5);
}

/* Only writes stop for the tracer, which is much quicker than stopping at every system call. */
static void run_with_writes_traced(char **command)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = { sizeof steps / sizeof *steps, steps };

    ptrace(PTRACE_TRACEME, 0, NULL, NULL);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
    execvp(command[0], command);
    exit(127);
}

/* A system call whose number becomes -1 is skipped, and returns what is in x0. */
static void fail(pid_t child, struct user_regs_struct *regs)
{
    int none = -1;
    struct iovec number = { &none, sizeof none };

    regs->regs[0] = (unsigned long long)-EIO;
    transfer(PTRACE_SETREGSET, child, regs);
    syscall(SYS_ptrace, PTRACE_SETREGSET, child, NT_ARM_SYSTEM_CALL, &number);
}

int main(int argc, char **argv)
{
    long left = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
    pid_t child = fork();
    char path[256];
    int status = 0;

    if (child == 0)
        run_with_writes_traced(argv + 2);
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        struct user_regs_struct regs = { 0 };

        syscall(SYS_ptrace, PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESECCOMP);
        transfer(PTRACE_GETREGSET, child, &regs);
        if (status >> 16 == PTRACE_EVENT_SECCOMP && is_in_sys(child, regs.regs[0], path) &&
            --left == 0) {
            puts(path);
            fail(child, &regs);
        }
        syscall(SYS_ptrace, PTRACE_CONT, child, 0,
                WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status));
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128;
}
