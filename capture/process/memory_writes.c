#include "capture/process/memory_writes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/epoll.h>
#include <sys/fanotify.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "capture/clock/clock.h"
#include "capture/hardware/sysfs.h"

static int mark_mount(const struct cst_memory_writes *writes, const char *path)
{
    return fanotify_mark(writes->fanotify, FAN_MARK_ADD | FAN_MARK_MOUNT, FAN_MODIFY, AT_FDCWD,
                         path);
}

void cst_memory_writes_open(struct cst_memory_writes *writes, int epoll)
{
    struct epoll_event readable = { .events = EPOLLIN };
    struct stat proc = { 0 };

    stat("/proc", &proc);
    *writes = (struct cst_memory_writes){ .inotify = -1, .proc = proc.st_dev };
    writes->fanotify = fanotify_init(FAN_NONBLOCK | FAN_CLOEXEC | FAN_UNLIMITED_QUEUE,
                                     O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (mark_mount(writes, "/proc") < 0) {
        cst_close_once(&writes->fanotify);
        writes->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    }
    epoll_ctl(epoll, EPOLL_CTL_ADD, CST_MAX(writes->fanotify, writes->inotify), &readable);
}

void cst_memory_writes_watch_mount(const struct cst_memory_writes *writes, int32_t pid)
{
    char *path = cst_format("/proc/%d/root/proc", pid);
    struct statfs system;

    if (writes->fanotify >= 0 && statfs(path, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
        mark_mount(writes, path);
    free(path);
}

static int *watch_slot(struct cst_memory_writes *writes, int32_t tid, bool of_thread)
{
    return cst_table_obtain(&writes->watches, (uint32_t)tid, of_thread, sizeof(int));
}

static void watch_file(struct cst_memory_writes *writes, int32_t pid, int32_t tid, bool of_thread)
{
    char *path =
        of_thread ? cst_format("/proc/%d/task/%d/mem", pid, tid) : cst_format("/proc/%d/mem", pid);
    int watch = inotify_add_watch(writes->inotify, path, IN_MODIFY);

    free(path);
    if (watch < 0)
        return;
    *watch_slot(writes, tid, of_thread) = watch;
    *(int32_t *)cst_table_obtain(&writes->watched, (uint32_t)watch, 0, sizeof pid) = pid;
}

void cst_memory_writes_watch(struct cst_memory_writes *writes, int32_t pid, int32_t tid)
{
    if (writes->inotify >= 0)
        watch_file(writes, pid, tid, true);
    if (writes->inotify >= 0 && pid == tid)
        watch_file(writes, pid, tid, false);
}

void cst_memory_writes_unwatch(struct cst_memory_writes *writes, int32_t tid)
{
    for (unsigned of_thread = 0; of_thread < 2; of_thread++) {
        int *watch = cst_table_get(&writes->watches, (uint32_t)tid, of_thread);

        if (watch && *watch) {
            inotify_rm_watch(writes->inotify, *watch);
            *watch = 0;
        }
    }
}

static void note(struct cst_memory_writes *writes, int32_t pid)
{
    *(uint64_t *)cst_table_obtain(&writes->times, (uint32_t)pid, 0, sizeof(uint64_t)) = cst_now();
    if (!writes->written.count || writes->written.at[writes->written.count - 1] != pid)
        CST_APPEND(writes->written, pid);
}

/* The process whose memory an open file is, CST_ANY_PROCESS, or -1 for any other file. */
static int32_t owner_of_memory(const struct cst_memory_writes *writes, int fd)
{
    char *link = cst_format("/proc/self/fd/%d", fd), path[PATH_MAX] = "";
    const char *name = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
    struct stat status;

    free(link);
    if (!name || (strcmp(name, "/mem") != 0 && strcmp(name, "/mem (deleted)") != 0))
        return -1;
    if (fstat(fd, &status) < 0 || status.st_dev != writes->proc || strncmp(path, "/proc/", 6) != 0)
        return CST_ANY_PROCESS;

    /* /proc has a folder for each thread too, though it does not list them. */
    int32_t id = (int32_t)strtol(path + 6, NULL, 10);

    return (int32_t)cst_sysfs_field(CST_ANY_PROCESS, "Tgid", 10, "", "/proc/%d/status", id);
}

static void take_inotify(struct cst_memory_writes *writes)
{
    struct inotify_event event; /* one about a file has no name after it */

    while (read(writes->inotify, &event, sizeof event) == sizeof event) {
        const int32_t *pid = cst_table_get(&writes->watched, (uint32_t)event.wd, 0);

        if (event.mask & IN_Q_OVERFLOW)
            note(writes, CST_ANY_PROCESS);
        else if (pid && event.mask & IN_MODIFY)
            note(writes, *pid);
    }
}

/* One at a time: a read of several hides the failure to open the file of any but the first. */
static void take_fanotify(struct cst_memory_writes *writes)
{
    struct fanotify_event_metadata event;

    for (ssize_t size;
         (size = read(writes->fanotify, &event, sizeof event)) > 0 || errno == ESRCH;) {
        int32_t pid = size > 0 ? owner_of_memory(writes, event.fd) : CST_ANY_PROCESS;

        if (size > 0)
            cst_close_once(&event.fd);
        if (pid >= 0)
            note(writes, pid);
    }
}

void cst_memory_writes_take(struct cst_memory_writes *writes)
{
    (writes->fanotify >= 0 ? take_fanotify : take_inotify)(writes);
}

bool cst_memory_writes_since(const struct cst_memory_writes *writes, int32_t pid, uint64_t time)
{
    const uint64_t *named = cst_table_get(&writes->times, (uint32_t)pid, 0);
    const uint64_t *nameless = cst_table_get(&writes->times, CST_ANY_PROCESS, 0);

    return (named && *named >= time) || (nameless && *nameless >= time);
}

void cst_memory_writes_close(struct cst_memory_writes *writes)
{
    cst_close_once(&writes->inotify);
    cst_close_once(&writes->fanotify);
    cst_table_free_all(&writes->times);
    cst_table_free_all(&writes->watches);
    cst_table_free_all(&writes->watched);
    free(writes->written.at);
}
