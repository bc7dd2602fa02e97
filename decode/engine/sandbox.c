#include "decode/engine/sandbox.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

struct header {
    uint64_t size;
    uint64_t seconds;
};

static const uint64_t job_died = UINT64_MAX; /* in place of an answer's count */

static bool transfer(int socket, void *data, size_t size, bool sending)
{
    for (char *at = data; size;) {
        ssize_t done =
            sending ? send(socket, at, size, MSG_NOSIGNAL) : recv(socket, at, size, MSG_WAITALL);

        if (done < 0 && errno == EINTR)
            continue;
        if (done <= 0)
            return false;
        at += done;
        size -= (size_t)done;
    }
    return true;
}

static void limit_time(uint64_t seconds)
{
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_sec = (time_t)seconds }, NULL);
}

static _Noreturn void serve(int socket, cst_sandbox_job *job, void *context)
{
    CST_LIST(uint8_t) request = { 0 };
    cst_elements answer = { 0 };
    struct header header;

    while (transfer(socket, &header, sizeof header, false)) {
        CST_RESERVE(request, (size_t)header.size);
        if (!transfer(socket, request.at, (size_t)header.size, false))
            break;
        answer.count = 0;
        limit_time(header.seconds);
        job(context, request.at, (size_t)header.size, &answer);
        limit_time(0);
        transfer(socket, &(uint64_t){ answer.count }, sizeof(uint64_t), true);
        transfer(socket, answer.at, answer.count * sizeof *answer.at, true);
    }
    _exit(0);
}

/* This process does nothing that can fail, so it can replace the one that does the work. */
static _Noreturn void supervise(int socket, cst_sandbox_job *job, void *context)
{
    dup2(socket, STDIN_FILENO);
    close_range(STDIN_FILENO + 1, ~0U, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
    signal(SIGVTALRM, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    for (;;) {
        pid_t worker = fork();
        int status = 0;

        if (worker == 0)
            serve(STDIN_FILENO, job, context);
        if (worker < 0 || waitpid(worker, &status, 0) < 0 || status == 0 ||
            !transfer(STDIN_FILENO, (void *)&job_died, sizeof job_died, true))
            _exit(0);
    }
}

int cst_sandbox_start(struct cst_sandbox *sandbox, cst_sandbox_job *job, void *context,
                      struct cst_error *err)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return cst_fail_errno(err, "cannot start a decoder process");

    pid_t pid = fork();

    if (pid == 0)
        supervise(ends[1], job, context);
    close(ends[1]);
    if (pid < 0) {
        cst_fail_errno(err, "cannot start a decoder process");
        close(ends[0]);
        return -1;
    }
    *sandbox = (struct cst_sandbox){ pid, ends[0] };
    return 0;
}

void cst_sandbox_stop(struct cst_sandbox *sandbox)
{
    if (!sandbox->pid)
        return;
    shutdown(sandbox->socket, SHUT_RDWR);
    close(sandbox->socket);
    waitpid(sandbox->pid, NULL, 0);
    sandbox->pid = 0;
}

bool cst_sandbox_ask(struct cst_sandbox *sandbox, const void *request, size_t size,
                     unsigned seconds, cst_elements *answer)
{
    struct header header = { size, seconds };
    uint64_t count;

    if (!transfer(sandbox->socket, &header, sizeof header, true) ||
        !transfer(sandbox->socket, (void *)request, size, true) ||
        !transfer(sandbox->socket, &count, sizeof count, false) || count == job_died)
        return false;
    CST_RESERVE(*answer, answer->count + (size_t)count);
    if (!transfer(sandbox->socket, answer->at + answer->count, (size_t)count * sizeof *answer->at,
                  false))
        return false;
    answer->count += (size_t)count;
    return true;
}
