#include "capture/process/doorbell.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "capture/process/perf_ring.h"

enum {
    /* The event also gets a record of 32 bytes for each fork. Most of those then do not ring. */
    SHORTEST_MAPPING_RECORD = 80
};

static size_t ring_size(void)
{
    return 2 * (size_t)getpagesize();
}

static bool send_on_news(int fd, pid_t tid, int signal)
{
    struct f_owner_ex owner = { F_OWNER_TID, tid };

    return fcntl(fd, F_SETOWN_EX, &owner) == 0 && fcntl(fd, F_SETSIG, signal) == 0 &&
           fcntl(fd, F_SETFL, O_ASYNC) == 0;
}

bool cst_doorbells_work(void)
{
    struct utsname system;

    return uname(&system) == 0 && strverscmp(system.release, "6.10") >= 0;
}

struct cst_doorbell cst_doorbell_open(pid_t tid)
{
    struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof attr,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .mmap = 1,
                                    .mmap2 = 1,
                                    .watermark = 1,
                                    .wakeup_watermark = SHORTEST_MAPPING_RECORD - 1 };
    struct cst_doorbell doorbell = { .fd = cst_perf_event_open(&attr, tid, -1),
                                     .pipe = { -1, -1 } };

    if (doorbell.fd < 0)
        return doorbell;
    /* A ring that is mapped read-only overwrites itself, so it never has to be emptied. */
    doorbell.ring = mmap(NULL, ring_size(), PROT_READ, MAP_SHARED, doorbell.fd, 0);
    if (doorbell.ring == MAP_FAILED) {
        close(doorbell.fd);
        doorbell.ring = NULL;
    } else if (pipe2(doorbell.pipe, O_CLOEXEC) < 0 ||
               !send_on_news(doorbell.pipe[0], tid, SIGCONT) ||
               !send_on_news(doorbell.pipe[1], tid, SIGCONT) ||
               !send_on_news(doorbell.fd, tid, SIGSTOP)) {
        cst_doorbell_close(&doorbell);
    }
    return doorbell;
}

void cst_doorbell_close(struct cst_doorbell *doorbell)
{
    if (!doorbell->ring)
        return;
    munmap(doorbell->ring, ring_size());
    close(doorbell->fd);
    doorbell->ring = NULL;
    if (doorbell->pipe[0] >= 0) {
        fcntl(doorbell->pipe[1], F_SETFL, 0);
        close(doorbell->pipe[0]);
        close(doorbell->pipe[1]);
    }
}

bool cst_doorbell_is_gone(const struct cst_doorbell *doorbell)
{
    struct pollfd event = { doorbell->fd, 0, 0 };

    return doorbell->ring && poll(&event, 1, 0) > 0;
}

bool cst_is_doorbell(const siginfo_t *signal)
{
    return signal->si_signo == SIGSTOP && signal->si_code >= POLL_IN && signal->si_code <= POLL_HUP;
}
