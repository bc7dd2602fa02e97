#include "capture/hardware/sink.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    STATUS_TRIGGERED = 1 << 1,
    STATUS_BUS_ERROR = 1 << 5,
    FRAME = 16,
    PIECE = 256 << 10,
};

void cst_sink_init(struct cst_sink *sink, const struct cst_device *device)
{
    *sink = (struct cst_sink){ device, .status = -1, .pointer = -1, .node = -1, .file = -1 };
}

static int open_register(const struct cst_sink *sink, const char *root, const char *name)
{
    char *path = cst_format("%s" CST_DEVICES "/%s/mgmt/%s", root, sink->device->name, name);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    free(path);
    return fd;
}

static uint64_t read_register(int fd)
{
    char text[32] = "";

    return pread(fd, text, sizeof text - 1, 0) > 0 ? strtoull(text, NULL, 16) : 0;
}

void cst_sink_started(struct cst_sink *sink, const struct cst_topology *topology)
{
    const struct cst_device *device = sink->device;

    if (sink->status < 0) {
        sink->status = open_register(sink, topology->root, "sts");
        sink->pointer = open_register(sink, topology->root, "rwp");
    }
    sink->size = device->size;
    sink->last_status = 0;
    sink->fill_known = sink->pointer >= 0 && device->kind != CST_DEVICE_SMB;
    if (device->kind == CST_DEVICE_ETR) {
        sink->size = 4 * cst_device_number(topology, device, "mgmt/rsz", 0);
        sink->base = cst_device_number(topology, device, "mgmt/dba", UINT64_MAX);
        sink->fill_known &=
            !(cst_device_number(topology, device, "mgmt/axictl", 0) & CST_ETR_SCATTERED);
    }
    sink->fill_known &= read_register(sink->pointer) - sink->base < sink->size;
}

struct cst_sink_state cst_sink_look(struct cst_sink *sink)
{
    sink->last_status |= (uint32_t)read_register(sink->status);

    struct cst_sink_state state = { .wrapped = sink->last_status & CST_TMC_FULL,
                                    .triggered = sink->last_status & STATUS_TRIGGERED };
    uint64_t unit = sink->device->kind == CST_DEVICE_ETB10 ? 4 : 1;

    sink->triggered |= state.triggered;
    if (state.wrapped)
        state.fill = sink->size;
    else if (sink->fill_known)
        state.fill = unit * (read_register(sink->pointer) - sink->base);
    return state;
}

/* Since 4.14 the driver marks a wrap so, in place of the oldest frame. */
static bool is_barrier(const uint8_t *bytes, ssize_t size)
{
    static const uint8_t word[] = { 0xff, 0xff, 0xff, 0x7f };

    return size >= FRAME && !memcmp(bytes, word, 4) && !memcmp(bytes, bytes + 4, FRAME - 4);
}

bool cst_starts_with_barrier(const char *path)
{
    uint8_t frame[FRAME];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool found = fd >= 0 && is_barrier(frame, read(fd, frame, sizeof frame));

    cst_close_once(&fd);
    return found;
}

/* Fills in the segment's size and whether it wrapped. */
static int copy_out(struct cst_sink *sink, struct cst_segment *segment, uint64_t limit,
                    struct cst_error *err)
{
    uint8_t *piece = cst_alloc(PIECE, 1);
    uint64_t total = 0;
    ssize_t got;
    int result = 0;

    while ((got = read(sink->node, piece, PIECE)) > 0) {
        size_t wanted = (size_t)CST_MIN((uint64_t)got, limit - CST_MIN(limit, total));

        segment->wrapped |= !total && is_barrier(piece, got);
        total += (uint64_t)got;
        if (result == 0 && cst_write_all(sink->file, piece, wanted) < 0)
            result = cst_fail_errno(err, "cannot store the trace of %s", sink->device->name);
    }
    if (got < 0)
        result = cst_fail_errno(err, "cannot read /dev/%s", sink->device->name);
    free(piece);
    /* An ETB10 gives its full size whether it wrapped or not. */
    segment->wrapped |= cst_is_tmc(sink->device) && sink->size && total >= sink->size;
    segment->size = ((uint64_t)lseek(sink->file, 0, SEEK_CUR) - sink->stored) / FRAME * FRAME;
    segment->truncated = result < 0;
    return result;
}

int cst_sink_read(struct cst_sink *sink, const char *dir, struct cst_span made, uint64_t limit,
                  struct cst_error *err)
{
    if (sink->file < 0) {
        free(sink->path);
        sink->path = cst_format("%s/%s.bin", dir, sink->device->name);
        sink->file = open(sink->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    if (sink->file < 0)
        return cst_fail_errno(err, "%s", sink->path);

    struct cst_segment segment = { sink->path, sink->stored, .made = made, .tid = -1,
                                   .wrapped = sink->last_status & CST_TMC_FULL };
    int result = copy_out(sink, &segment, limit, err);

    sink->stored += segment.size;
    if (segment.size)
        CST_APPEND(sink->segments, segment);
    else if (result < 0 && sink->segments.count)
        sink->segments.at[sink->segments.count - 1].truncated = true;
    /* Part of a frame would put every later drain out of step. */
    if ((ftruncate(sink->file, (off_t)sink->stored) < 0 ||
         lseek(sink->file, (off_t)sink->stored, SEEK_SET) < 0) &&
        result == 0)
        return cst_fail_errno(err, "%s", sink->path);
    if (result == 0 && sink->device->kind == CST_DEVICE_ETR && sink->last_status & STATUS_BUS_ERROR)
        return cst_fail(err, "%s could not write to memory (a bus error); try an ETF as --sink",
                        sink->device->name);
    return result;
}

void cst_sink_close_node(struct cst_sink *sink)
{
    cst_close_once(&sink->node);
}

void cst_sink_forget(struct cst_sink *sink)
{
    if (sink->file >= 0)
        unlink(sink->path);
    cst_close_once(&sink->file);
    sink->stored = sink->segments.count = 0;
}

void cst_sink_free(struct cst_sink *sink)
{
    cst_close_once(&sink->node);
    cst_close_once(&sink->file);
    cst_close_once(&sink->status);
    cst_close_once(&sink->pointer);
    free(sink->segments.at);
    free(sink->path);
}
