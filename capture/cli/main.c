#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "capture/armed/arm.h"
#include "capture/armed/arming.h"
#include "capture/armed/options.h"
#include "capture/armed/recover.h"
#include "capture/cli/list.h"
#include "capture/hardware/discover.h"
#include "capture/plan/journal.h"
#include "capture/plan/options.h"
#include "capture/remote/relay.h"
#include "capture/remote/workstation.h"
#include "capture/session/session.h"
#include "common/say.h"

/* --arm and --recover are brief, and one that ended halfway could lose the trace. */
static void block_signals(void)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
}

/* These two return an exit status, or -1 with `err` still to be told. */
static int drive_devices(struct cst_request *request, const struct cst_topology *topology,
                         struct cst_error *err)
{
    bool restoring = request->task == CST_TASK_RESTORE;

    if (request->arm || request->recover)
        block_signals();
    if (request->recover)
        return cst_recover(request->recover, topology, err);

    int undone = cst_guard_not_armed(request->root, restoring, err) < 0
                     ? -1
                     : cst_journal_replay(request->root, err);

    if (undone < 0)
        return -1;
    if (restoring && !undone)
        cst_say("there is nothing to restore");
    if (restoring)
        return CST_EXIT_DONE;
    return request->arm ? cst_arm(request, topology, err) : cst_capture(request, topology);
}

static int carry_out(struct cst_request *request, const struct cst_topology *topology,
                     struct cst_error *err)
{
    switch (request->task) {
    case CST_TASK_LIST:
        cst_print_devices(topology, request);
        return CST_EXIT_DONE;
    case CST_TASK_AS_BOARD:
        cst_print_board_draft(topology);
        return CST_EXIT_DONE;
    case CST_TASK_DRY_RUN:
        return cst_print_plan(topology, request, err);
    default:
        break;
    }

    int lock = cst_journal_lock(request->root, err);
    int result = lock < 0 ? -1 : drive_devices(request, topology, err);

    if (lock >= 0)
        close(lock);
    return result;
}

/* Standard output then carries the tar alone, and what the command prints goes to stderr. */
static int set_stdout_aside(struct cst_request *request)
{
    if (isatty(STDOUT_FILENO)) {
        cst_say("-o - writes a tar file to standard output, and that is a terminal; redirect it");
        return -1;
    }
    request->tar_stream = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return dup2(STDERR_FILENO, STDOUT_FILENO);
}

static int run(struct cst_request *request, const cst_words *typed)
{
    const char *conflict =
        request->arm || request->recover ? cst_settle_arming_options(request) : NULL;

    if (conflict) {
        cst_say("%s", conflict);
        return CST_EXIT_USAGE;
    }
    if (request->link < 0 && request->task == CST_TASK_CAPTURE && !strcmp(request->output, "-") &&
        set_stdout_aside(request) < 0)
        return CST_EXIT_USAGE;
    if (request->link < 0 && request->host)
        return cst_run_on_host(request, typed);
    if (request->task == CST_TASK_CHECK)
        return cst_check_board(request) ? CST_EXIT_DONE : CST_EXIT_FAILED;

    struct cst_error err;
    struct cst_topology *topology = cst_topology_read(request->root, request->board, &err);
    int status = topology ? carry_out(request, topology, &err) : -1;

    if (status < 0)
        cst_say("%s", err.message);
    cst_topology_free(topology);
    return status < 0 ? CST_EXIT_FAILED : status;
}

int main(int argc, char **argv)
{
    struct cst_request request;

    /* If one of these were closed, a message could end up in the trace's file. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return CST_EXIT_FAILED;

    cst_words words = { 0 };
    int link = argc == 2 && !strcmp(argv[1], CST_RELAY_OPTION) ? cst_relay_start(&words) : -1;

    /* Parsing changes the arguments, and a board must get them as they were typed. */
    for (int i = 0; link < 0 && i <= argc; i++)
        CST_APPEND(words, argv[i] ? cst_copy(argv[i]) : NULL);
    cst_request_parse(&request, (int)words.count - 1, link < 0 ? argv : words.at);
    request.link = link;

    int status = run(&request, &words);

    cst_request_free(&request);
    CST_EACH (word, words)
        free(*word);
    free(words.at);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("cs-capture: standard output");
        return CST_EXIT_FAILED;
    }
    return status;
}
