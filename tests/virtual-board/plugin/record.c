#include "record.h"

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "device.h"
#include "etm.h"
#include "qemu.h"

enum {
    CONTROL_ADDRESS = 0x0b000000,
    SLICE_CAPACITY = 16384
};

enum {
    ON = BIT(0),
    USER_ONLY = BIT(1),
    ALSO_WHILE_DISABLED = BIT(2),
    COUNTS_ONLY = BIT(3)
};

struct slice {
    uint32_t cpu, traced;
    struct context context;
    uint64_t time; /* the generic counter when its first run ended */
    uint64_t instructions, pair_count;
};

static struct recorder {
    pthread_mutex_t lock; /* against the CPU that ends the record */
    struct slice slice;
    struct {
        uint64_t start, end;
    } pairs[SLICE_CAPACITY];
} recorders[MAX_CPUS];

static atomic_uint mode;
static const char *file_path;
static FILE *file;

static void end_slice(struct recorder *recorder)
{
    if (!recorder->slice.instructions)
        return;
    flockfile(file);
    fwrite(&recorder->slice, sizeof recorder->slice, 1, file);
    fwrite(recorder->pairs, sizeof *recorder->pairs, recorder->slice.pair_count, file);
    funlockfile(file);
    recorder->slice.instructions = 0;
}

static void add(unsigned cpu, struct context context, uint64_t start, unsigned count, bool traced)
{
    struct recorder *recorder = &recorders[cpu];
    struct slice *slice = &recorder->slice;

    if (!count)
        return;
    if (slice->traced != traced || !same_context(slice->context, context) ||
        slice->pair_count == SLICE_CAPACITY)
        end_slice(recorder);
    if (!slice->instructions)
        *slice = (struct slice){ cpu, traced, context, generic_counter(), 0, 0 };
    slice->instructions += count;
    if (mode & COUNTS_ONLY)
        return;
    if (!slice->pair_count || recorder->pairs[slice->pair_count - 1].end != start)
        recorder->pairs[slice->pair_count++].start = start;
    recorder->pairs[slice->pair_count - 1].end = start + 4ULL * count;
}

static bool is_wanted(const struct run *run)
{
    unsigned now = mode;

    return now & ON && (run->context.level == 0 || !(now & USER_ONLY)) &&
           (now & ALSO_WHILE_DISABLED || etm_any_enabled());
}

void record_run(unsigned cpu, const struct run *run, unsigned untraced)
{
    struct recorder *recorder = &recorders[cpu];

    if (!mode || (!recorder->slice.instructions && !is_wanted(run)))
        return;
    pthread_mutex_lock(&recorder->lock);
    if (is_wanted(run)) {
        add(cpu, run->context, run->start, untraced, false);
        add(cpu, run->context, run->start + 4ULL * untraced, run->count - untraced, true);
    } else {
        end_slice(recorder);
    }
    pthread_mutex_unlock(&recorder->lock);
}

static void end_record(void)
{
    mode = 0;
    for (struct recorder *recorder = recorders; recorder < recorders + MAX_CPUS; recorder++) {
        pthread_mutex_lock(&recorder->lock);
        end_slice(recorder);
        pthread_mutex_unlock(&recorder->lock);
    }
    if (ferror(file) || fclose(file) != 0)
        err(1, "cannot write %s", file_path);
}

static void write_control(void *opaque, uint64_t offset, uint64_t value, unsigned size)
{
    (void)opaque, (void)offset, (void)size;
    if (mode)
        end_record();
    if (!(value & ON))
        return;
    file = fopen(file_path, "wb");
    if (!file)
        err(1, "cannot create %s", file_path);
    mode = (unsigned)value;
}

static uint64_t read_control(void *opaque, uint64_t offset, unsigned size)
{
    (void)opaque, (void)offset, (void)size;
    return mode;
}

void record_set_up(const char *path)
{
    static const struct qemu_mmio_ops ops = { .read = read_control, .write = write_control };

    file_path = path;
    for (unsigned cpu = 0; cpu < MAX_CPUS; cpu++)
        pthread_mutex_init(&recorders[cpu].lock, NULL);
    map_mmio("record", CONTROL_ADDRESS, 4, &ops, NULL);
}
