/*
 * fail_write N COMMAND...: runs COMMAND, and makes its Nth write to /sys fail with EIO. It prints
 * that file's path, and exits with COMMAND's status.
 */
#include <elf.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

static bool is_write_to_sys(pid_t child, const struct user_regs_struct *regs, char path[256])
{
    char link[64];

    snprintf(link, sizeof link, "/proc/%d/fd/%llu", child, regs->regs[0]);
    memset(path, 0, 256);
    return regs->regs[8] == SYS_write && readlink(link, path, 255) > 0 &&
           !strncmp(path, "/sys/", 5);
}

int main(int argc, char **argv)
{
    long left = argc > 2 ? strtol(argv[1], NULL, 10) : 0, signal = 0;
    pid_t child = fork();
    bool failing = false;
    char path[256];
    int status = 0;

    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execvp(argv[2], argv + 2);
        return 127;
    }
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        struct user_regs_struct regs = { 0 };

        signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
        transfer(PTRACE_GETREGSET, child, &regs);
        if (failing) {
            regs.regs[0] = (unsigned long long)-EIO;
            transfer(PTRACE_SETREGSET, child, &regs);
            syscall(SYS_ptrace, PTRACE_DETACH, child, 0, 0);
            continue;
        }
        /* x7 is 0 on the way into a system call. A write to no descriptor does nothing. */
        if (!signal && !regs.regs[7] && is_write_to_sys(child, &regs, path) && --left == 0) {
            puts(path);
            failing = true;
            regs.regs[0] = ~0ULL;
            transfer(PTRACE_SETREGSET, child, &regs);
        }
        syscall(SYS_ptrace, PTRACE_SYSCALL, child, 0, signal);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128;
}
