#include "capture/armed/fetch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/armed/etr_in_vmcore.h"
#include "capture/clock/packets.h"
#include "capture/clock/probe.h"
#include "capture/hardware/sink.h"

enum {
    GLANCE = 256 << 10,         /* holds many sync points */
    FORMATTER_STOPPED = 1 << 1, /* in mgmt/ffsr */
};

/* One sink whose trace is not on the disk yet. Its file has another name until it is. */
struct fetching {
    const struct cst_armed_sink *armed;
    const struct cst_buffer *buffer;
    struct cst_sink sink;
};

typedef CST_LIST(struct fetching) fetchings;

static char *fetched_path(const struct cst_recovery *recovery, const struct cst_buffer *buffer)
{
    return cst_format("%s/fetched-%zu.bin", recovery->armed, buffer->index);
}

static const struct cst_device *find_sink(const struct cst_topology *topology,
                                          const struct cst_armed_sink *armed)
{
    CST_EACH (device, topology->devices)
        if (cst_is_tmc(*device) && (armed->address ? (*device)->address == armed->address
                                                   : !strcmp((*device)->name, armed->name)))
            return *device;
    return NULL;
}

static int open_node(const struct cst_topology *topology, const char *prefix,
                     const struct cst_device *sink)
{
    char *path = cst_format("%s/dev/%s%s", topology->root, prefix, sink->name);
    int fd = open(path, O_RDONLY | O_CLOEXEC), cause = errno;

    free(path);
    errno = cause;
    return fd;
}

int cst_open_crash_node(const struct cst_topology *topology, const struct cst_device *sink)
{
    return open_node(topology, "crash_", sink);
}

/* The room is taken first, since a running sink can be read only once. */
static int begin(fetchings *list, const struct cst_recovery *recovery,
                 const struct cst_buffer *buffer, struct cst_error *err)
{
    const struct cst_armed_sink *armed = &recovery->arming.sinks.at[buffer->index];
    const struct cst_device *device = find_sink(recovery->topology, armed);

    if (!device)
        return cst_fail(err, "this kernel has no %s; run \"modprobe coresight-tmc\"", armed->name);
    CST_APPEND(*list, (struct fetching){ .armed = armed, .buffer = buffer });

    struct cst_sink *sink = &list->at[list->count - 1].sink;

    cst_sink_init(sink, device);
    sink->path = cst_format("%s/fetching-%zu.bin", recovery->armed, buffer->index);
    unlink(sink->path);
    sink->file = open(sink->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (sink->file < 0 || (fallocate(sink->file, FALLOC_FL_KEEP_SIZE, 0, (off_t)armed->size) < 0 &&
                           (errno == ENOSPC || errno == EDQUOT)))
        return cst_fail_errno(err, "cannot store %s of trace", cst_show_size(armed->size).text);
    return 0;
}

static int keep(const struct cst_recovery *recovery, struct fetching *one, struct cst_error *err)
{
    char *path = fetched_path(recovery, one->buffer);
    int result = fsync(one->sink.file) < 0 || rename(one->sink.path, path) < 0
                     ? cst_fail_errno(err, "cannot store the trace of %s", one->armed->name)
                     : 0;

    free(path);
    return result;
}

/* ---- In the boot that was armed ---- */

/* Opening a TMC halts it, so all are opened first. Whatever is read is kept, even in part. */
static int fetch_running(struct cst_recovery *recovery, fetchings *list, struct cst_error *err)
{
    int result = 0;

    CST_EACH (one, *list) {
        cst_sink_started(&one->sink, recovery->topology);
        /* Under stop_on_flush, the trigger's flush can stop the sink before it notes the trigger.
         */
        recovery->triggered |=
            cst_sink_look(&one->sink).triggered ||
            (cst_device_number(recovery->topology, one->sink.device, "stop_on_flush", 0) &&
             cst_device_number(recovery->topology, one->sink.device, "mgmt/ffsr", 0) &
                 FORMATTER_STOPPED);
        if ((one->sink.node = open_node(recovery->topology, "", one->sink.device)) < 0)
            result = cst_fail_errno(err, "cannot open /dev/%s", one->sink.device->name);
    }
    CST_EACH (one, *list) {
        if (one->sink.node < 0)
            continue;
        result |= cst_sink_read(&one->sink, NULL, CST_ALWAYS, UINT64_MAX, err);
        result |= keep(recovery, one, err);
    }
    recovery->found_in = "the running sink";
    return result;
}

/* ---- In a later boot ---- */

static bool has_signature(const struct cst_recovery *recovery, const struct fetching *one)
{
    struct cst_segment segment = { one->sink.path,
                                   .size = (uint64_t)lseek(one->sink.file, 0, SEEK_END) };
    struct cst_deframer deframer = { .framing = CST_FRAMING_MEMORY };
    bool found = false;

    cst_probe_deframe(&deframer, &segment, 0, GLANCE);
    CST_EACH (source, recovery->rec->sources) {
        const struct cst_stream *stream = &deframer.streams[(*source)->trace_id];

        if ((*source)->buffer != one->buffer || (*source)->cpu < 0 || !stream->bytes.count)
            continue;

        struct cst_packet_reader reader = { stream->bytes.at,
                                            stream->bytes.at + stream->bytes.count,
                                            .regs = (*source)->regs };

        while (!found && cst_read_packet(&reader))
            found = reader.cycle_threshold == recovery->arming.signature;
    }
    cst_deframer_free(&deframer);
    return found;
}

static int read_after_reboot(struct cst_recovery *recovery, struct fetching *one,
                             struct cst_error *err)
{
    struct cst_sink *sink = &one->sink;

    if (one->armed->survival == CST_KEPT_IN_RESERVED) {
        recovery->found_in = "reserved memory";
        if ((sink->node = cst_open_crash_node(recovery->topology, sink->device)) >= 0)
            return cst_sink_read(sink, NULL, CST_ALWAYS, UINT64_MAX, err);
        return cst_fail(err,
                        "/dev/crash_%s has none. The kernel did not panic, its memory did not "
                        "last through the reset, or the trace has been recovered already",
                        sink->device->name);
    }
    recovery->found_in = "/proc/vmcore";
    if (one->armed->survival != CST_KEPT_IN_VMCORE)
        return cst_fail(err, "it was armed in another boot, and had no way to outlast that");
    if (recovery->vmcore.fd < 0)
        return cst_fail(err, "it was armed in another boot, and only that boot's crash kernel can "
                             "read it. There is no /proc/vmcore here");
    return cst_copy_etr_from_vmcore(recovery->topology, sink->device, one->armed, &recovery->vmcore,
                                    sink->file, err);
}

static int fetch_after_reboot(struct cst_recovery *recovery, fetchings *list, struct cst_error *err)
{
    CST_EACH (one, *list) {
        if (read_after_reboot(recovery, one, err) < 0)
            return cst_wrap(err, "no trace from %s", one->armed->name);
        if (!has_signature(recovery, one))
            return cst_fail(err,
                            "the trace in %s is another capture's, so this code is not its code; "
                            "name the folder that was armed last",
                            one->armed->name);
        if (keep(recovery, one, err) < 0)
            return -1;
    }
    return 0;
}

void cst_forget_reserved_trace(const struct cst_recovery *recovery)
{
    const char *root = recovery->topology->root;

    CST_EACH (armed, recovery->arming.sinks) {
        const struct cst_device *sink = find_sink(recovery->topology, armed);

        if (!sink || sink->kind != CST_DEVICE_ETR || armed->survival != CST_KEPT_IN_RESERVED)
            continue;

        char *path = cst_format(CST_DEVICES "/%s/buf_mode_preferred", sink->name);
        struct cst_value mode = cst_sysfs_text(root, "%s", path);

        cst_sysfs_write(root, path, "resrv");
        cst_sysfs_write(root, path, mode.text);
        free(path);
    }
}

/* ---- Either ---- */

static int fetch(struct cst_recovery *recovery, fetchings *list, struct cst_error *err)
{
    if (!recovery->same_boot)
        return fetch_after_reboot(recovery, list, err);
    if (!cst_arming_has_devices(&recovery->arming, recovery->topology->root))
        return cst_fail(err, "it is no longer armed, so the sinks do not hold its trace");
    return fetch_running(recovery, list, err);
}

/* Returns whether its file is there. */
static bool attach(struct cst_recovery *recovery, struct cst_buffer *buffer)
{
    char *path = fetched_path(recovery, buffer);
    struct stat status;
    bool found = lstat(path, &status) == 0 && S_ISREG(status.st_mode);

    buffer->segments.count = 0;
    if (found) {
        uint64_t size = (uint64_t)status.st_size;
        struct cst_segment *segment = cst_add_segment(recovery->rec, buffer, path, 0, size);

        segment->made.from = recovery->arming.since;
        segment->wrapped =
            size >= recovery->arming.sinks.at[buffer->index].size || cst_starts_with_barrier(path);
    }
    free(path);
    return found;
}

int cst_fetch_trace(struct cst_recovery *recovery, struct cst_error *err)
{
    fetchings list = { 0 };
    int result = 0;

    CST_EACH (buffer, recovery->rec->buffers)
        if (result == 0 && !attach(recovery, *buffer))
            result = begin(&list, recovery, *buffer, err);
    if (result == 0 && list.count)
        result = fetch(recovery, &list, err);
    CST_EACH (one, list) {
        if (!recovery->same_boot || !one->sink.stored)
            unlink(one->sink.path);
        attach(recovery, recovery->rec->buffers.at[one->buffer->index]);
        cst_sink_free(&one->sink);
    }
    free(list.at);
    return result;
}
