#include "record.h"

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "device.h"
#include "etm.h"
#include "qemu.h"
#include "stacks.h"

enum {
    CONTROL_ADDRESS = 0x0b000000,
    SLICE_CAPACITY = 16384,
    LONGEST_RUN = 512 /* QEMU's limit on a block */
};

enum {
    ON = BIT(0),
    USER_ONLY = BIT(1),
    ALSO_WHILE_DISABLED = BIT(2),
    COUNTS_ONLY = BIT(3),
    WITH_STACKS = BIT(4),
    WITH_DETAILS = BIT(5),
    TRACED_ONLY = BIT(6)
};

struct slice {
    uint32_t cpu, traced, thread, level;
    uint64_t time; /* the generic counter when its first run ended */
    uint64_t instructions, cycles;
    uint32_t aarch32, pair_count, mark_count, detail_count;
};

static struct recorder {
    pthread_mutex_t lock; /* against the CPU that ends the record */
    struct context context;
    struct slice slice;
    struct pair {
        uint64_t start, end;
    } pairs[SLICE_CAPACITY];
    struct mark {
        uint32_t from_instruction, frame;
    } marks[SLICE_CAPACITY];
    struct detail {
        uint32_t word;
        uint16_t size, cycles;
    } details[SLICE_CAPACITY + LONGEST_RUN];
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
    fwrite(recorder->marks, sizeof *recorder->marks, recorder->slice.mark_count, file);
    fwrite(recorder->details, sizeof *recorder->details, recorder->slice.detail_count, file);
    funlockfile(file);
    recorder->slice.instructions = 0;
}

static void add_pair(struct recorder *recorder, uint64_t start, uint64_t end)
{
    uint32_t *count = &recorder->slice.pair_count;

    if (!*count || recorder->pairs[*count - 1].end != start)
        recorder->pairs[(*count)++].start = start;
    recorder->pairs[*count - 1].end = end;
}

static void add_mark(struct recorder *recorder, uint32_t frame)
{
    uint32_t *count = &recorder->slice.mark_count;

    if (!*count || recorder->marks[*count - 1].frame != frame)
        recorder->marks[(*count)++] =
            (struct mark){ (uint32_t)recorder->slice.instructions, frame };
}

static void add_detail(struct recorder *recorder, const struct instruction *instruction)
{
    recorder->details[recorder->slice.detail_count++] = (struct detail){
        .word = instruction->word,
        .size = (uint16_t)(instruction[1].offset - instruction->offset),
        .cycles = (uint16_t)(instruction[1].cycles - instruction->cycles),
    };
}

static bool is_full(const struct slice *slice)
{
    return slice->pair_count == SLICE_CAPACITY || slice->mark_count == SLICE_CAPACITY ||
           slice->detail_count >= SLICE_CAPACITY;
}

/* Adds the run's instructions from `first` up to `end`. */
static void add(unsigned cpu, const struct run *run, unsigned first, unsigned end, bool traced)
{
    struct recorder *recorder = &recorders[cpu];
    struct slice *slice = &recorder->slice;
    struct context context = run->context;

    if (first == end || (mode & TRACED_ONLY && !traced))
        return;
    if (slice->traced != traced || !same_context(recorder->context, context) || is_full(slice))
        end_slice(recorder);
    if (!slice->instructions) {
        recorder->context = context;
        *slice = (struct slice){ cpu,
                                 traced,
                                 context.thread,
                                 context.level,
                                 generic_counter(),
                                 .aarch32 = context.aarch32 };
    }
    if (mode & WITH_STACKS)
        add_mark(recorder, stack_top(cpu));
    slice->instructions += end - first;
    slice->cycles += (unsigned)(run->code[end].cycles - run->code[first].cycles);
    if (mode & COUNTS_ONLY)
        return;
    add_pair(recorder, address_in(run, first) & ~THUMB, address_in(run, end) & ~THUMB);
    /* Only the details tell where T32 instructions start. */
    for (unsigned i = first; i < end && (mode & WITH_DETAILS || context.aarch32); i++)
        add_detail(recorder, &run->code[i]);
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
        add(cpu, run, 0, untraced, false);
        add(cpu, run, untraced, run->count, true);
    } else {
        end_slice(recorder);
    }
    pthread_mutex_unlock(&recorder->lock);
}

bool record_is_on(void)
{
    return mode != 0;
}

bool record_wants_stacks(unsigned level)
{
    unsigned now = mode;

    return now & WITH_STACKS && (level == 0 || !(now & USER_ONLY));
}

static void end_record(void)
{
    bool has_stacks = atomic_exchange(&mode, 0) & WITH_STACKS;
    uint32_t frame_count;

    for (struct recorder *recorder = recorders; recorder < recorders + MAX_CPUS; recorder++) {
        pthread_mutex_lock(&recorder->lock);
        end_slice(recorder);
        pthread_mutex_unlock(&recorder->lock);
    }
    frame_count = has_stacks ? stacks_write(file) : 0;
    fwrite(&frame_count, sizeof frame_count, 1, file);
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
    if (value & WITH_STACKS)
        stacks_start();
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
