#include "capture/process/tracepoints.h"

#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/mount.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/clock/clock.h"
#include "capture/hardware/sysfs.h"

static const struct {
    const char *name, *filter;
} events[CST_TRACEPOINTS] = {
    [CST_ENTER_MREMAP] = { "sys_enter_mremap", NULL },
    [CST_EXIT_MREMAP] = { "sys_exit_mremap", NULL },
    /* PTRACE_POKETEXT and PTRACE_POKEDATA */
    [CST_ENTER_POKE] = { "sys_enter_ptrace", "request == 4 || request == 5" },
    /* MADV_DONTNEED and MADV_DONTNEED_LOCKED */
    [CST_ENTER_DISCARD] = { "sys_enter_madvise", "behavior == 4 || behavior == 24" },
    [CST_ENTER_EXEC] = { "sys_enter_execve", NULL },
};

/* The tracepoint's own data follows, in a layout that varies; and then the registers. */
struct sample_head {
    struct perf_event_header header;
    int32_t pid, tid;
    uint64_t time;
    uint32_t raw_size;
    uint16_t id;
};

/* The mount that this makes is in no folder, and ends with its descriptor. It needs Linux 5.2. */
static int mount_tracefs(void)
{
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    int root = syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0
                   ? -1
                   : (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);

    cst_close_once(&context);
    return root;
}

/* Before Linux 6.0 a second mount resets the modes of the first, so that one is tried first. */
static int open_tracefs(void)
{
    static const char *const folders[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };

    for (size_t i = 0; i < CST_LENGTH(folders); i++)
        if (cst_sysfs_exists(folders[i], "/events"))
            return open(folders[i], O_PATH | O_CLOEXEC);
    return mount_tracefs();
}

struct cst_tracepoints cst_tracepoints_find(void)
{
    struct cst_tracepoints tracepoints = { .found = true };
    int tracefs = open_tracefs();

    for (size_t i = 0; i < CST_TRACEPOINTS; i++) {
        tracepoints.ids[i] = cst_sysfs_number(0, "", "/proc/self/fd/%d/events/syscalls/%s/id",
                                              tracefs, events[i].name);
        tracepoints.found &= tracepoints.ids[i] != 0;
    }
    cst_close_once(&tracefs);
    return tracepoints;
}

int cst_tracepoint_open(const struct cst_tracepoints *tracepoints, enum cst_tracepoint which,
                        int cpu, const struct cst_perf_ring *ring)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_TRACEPOINT,
        .size = sizeof attr,
        .config = tracepoints->ids[which],
        .disabled = 1,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER,
        .sample_regs_user = 0x1f,
        .use_clockid = 1,
        .clockid = CST_CLOCK,
        .wakeup_events = which == CST_ENTER_EXEC,
    };
    const char *filter = events[which].filter;
    int fd = cst_perf_event_open(&attr, -1, cpu);

    if (fd >= 0 && ((filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter) < 0) ||
                    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0))
        cst_close_once(&fd);
    return fd;
}

/* An io_uring keeps its registered files open, and is torn down in the background. */
int cst_tracepoints_hold(const int fds[CST_TRACEPOINTS])
{
    int holder = (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 });

    syscall(SYS_io_uring_register, holder, IORING_REGISTER_FILES, fds, CST_TRACEPOINTS);
    return holder;
}

bool cst_tracepoint_parse(const struct cst_tracepoints *tracepoints, const uint8_t *bytes,
                          size_t size, struct cst_reported_call *call)
{
    struct sample_head head;

    if (size < sizeof head + sizeof call->arguments)
        return false;
    memcpy(&head, bytes, sizeof head);
    *call = (struct cst_reported_call){ head.time, .pid = head.pid, .tid = head.tid };
    memcpy(call->arguments, bytes + size - sizeof call->arguments, sizeof call->arguments);
    while (call->tracepoint < CST_TRACEPOINTS && tracepoints->ids[call->tracepoint] != head.id)
        call->tracepoint++;
    return call->tracepoint < CST_TRACEPOINTS;
}
