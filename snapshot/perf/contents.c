#include "snapshot/perf/contents.h"

#include <time.h>

#include "snapshot/elf.h"
#include "snapshot/perf/perf.h"

enum {
    BUILD_ID_AT = 12,
    BUILD_ID_NAME_AT = 36,
    ID_ENTRIES_AT = 16,
    ID_ENTRY_SIZE = 32,
    ID_ENTRY_CPU_AT = 16,
};

struct gathering {
    struct cst_perf_contents *contents;
    struct cst_error *err;
    bool has_metadata, refused, tracing;
    uint64_t now;
    struct cst_perf_time_conv conv;
    struct cst_table cpus_by_id; /* of events */
};

static void take_build_id(struct cst_perf_contents *contents, const uint8_t *bytes, size_t size)
{
    if (size <= BUILD_ID_NAME_AT || !memchr(bytes + BUILD_ID_NAME_AT, 0, size - BUILD_ID_NAME_AT))
        return;

    const uint8_t *id = bytes + BUILD_ID_AT;
    uint64_t misc = cst_perf_number(contents->file, bytes + 4, 2);
    size_t length = CST_PERF_BUILD_ID_LIMIT;

    if (misc & CST_PERF_BUILD_ID_SIZED)
        length = CST_MIN(length, id[CST_PERF_BUILD_ID_LIMIT]);
    else /* a shorter ID is padded with zeros */
        while (length && !memcmp(id + length - 4, "\0\0\0", 4))
            length -= 4;

    char *hex = cst_build_id_text(id, length);
    const char *name = cst_keep(contents->rec, (const char *)bytes + BUILD_ID_NAME_AT);
    const char *slash = strrchr(name, '/');

    /* Where perf found a vmlinux as it recorded, it lists the kernel under that file's name. */
    if ((misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
        !strncmp(slash ? slash + 1 : name, "vmlinux", 7))
        name = cst_keep(contents->rec, CST_PERF_KERNEL);
    if (length)
        cst_table_put(&contents->build_ids, (uintptr_t)name, 0,
                      (void *)cst_keep(contents->rec, hex));
    free(hex);
}

static void take_build_ids(struct cst_perf_contents *contents, struct cst_bytes list)
{
    for (size_t at = 0, size; list.size - at >= BUILD_ID_NAME_AT; at += size) {
        size = (size_t)cst_perf_number(contents->file, list.at + at + 6, 2);
        if (size < BUILD_ID_NAME_AT || size > list.size - at)
            break;
        take_build_id(contents, list.at + at, size);
    }
}

static void take_time_conversion(struct gathering *gathering, const struct cst_perf_record *record)
{
    struct cst_perf_time_conv *conv = &gathering->conv;

    *conv = (struct cst_perf_time_conv){ .usable = 1 }; /* older records end before that flag */
    memcpy(conv, record->bytes + 8, CST_MIN(record->size - 8, sizeof *conv));
}

/* The frequency is rounded, so the clocks are tied close to the trace, by the kernel's own sum. */
static struct cst_clock clock_at(const struct cst_perf_time_conv *conv, uint64_t time)
{
    if (conv->shift > 32 || conv->mult > UINT32_MAX || conv->mult <= (1ULL << conv->shift) / 10)
        return (struct cst_clock){ 0 };

    uint64_t frequency = ((CST_PERF_SECOND << conv->shift) + conv->mult / 2) / conv->mult;
    uint64_t since = time - conv->zero;
    uint64_t ticks =
        since / CST_PERF_SECOND * frequency + since % CST_PERF_SECOND * frequency / CST_PERF_SECOND;

    return (struct cst_clock){ .frequency = frequency,
                               .tied = conv->usable && frequency,
                               .ticks = ticks,
                               .time = conv->zero + cst_perf_scale_ticks(conv, ticks),
                               .slack = CST_PERF_CLOCK_SLACK };
}

static uint64_t time_of(struct gathering *gathering, const struct cst_perf_record *record)
{
    struct cst_perf_contents *contents = gathering->contents;

    /* Without times there is one ring buffer for each thread, and so the order is true. */
    gathering->tracing |= record->type == PERF_RECORD_ITRACE_START;
    if (record->sample_type & PERF_SAMPLE_TIME) {
        contents->timed |= record->time != 0;
        gathering->now = record->time ? record->time : gathering->now;
        return record->time;
    }
    gathering->now += gathering->tracing && !contents->timed;
    return gathering->now;
}

static void take_id_index(struct gathering *gathering, const struct cst_perf_record *record)
{
    const struct cst_perf_file *file = gathering->contents->file;
    uint64_t left = record->size < ID_ENTRIES_AT ? 0 : cst_perf_number(file, record->bytes + 8, 8);

    for (size_t at = ID_ENTRIES_AT; left && at + ID_ENTRY_SIZE <= record->size;
         at += ID_ENTRY_SIZE, left--) {
        uint64_t id = cst_perf_number(file, record->bytes + at, 8);
        int32_t *cpu = cst_table_obtain(&gathering->cpus_by_id, id, 0, sizeof *cpu);

        *cpu = (int32_t)cst_perf_number(file, record->bytes + at + ID_ENTRY_CPU_AT, 8);
    }
}

/* perf does not ask for the CPU in these records, but each CPU has an event of its own. */
static int32_t cpu_of(const struct gathering *gathering, const struct cst_perf_record *record)
{
    const int32_t *cpu = cst_table_get(&gathering->cpus_by_id, record->id, 0);

    return record->cpu < 0 && cpu ? *cpu : record->cpu;
}

static void take_event(struct gathering *gathering, const struct cst_perf_record *record)
{
    struct cst_perf_contents *contents = gathering->contents;
    struct cst_perf_event event = {
        .type = record->type,
        .order = contents->events.count,
        .says = { .cpu = record->cpu, .pid = record->pid, .tid = record->tid },
    };

    if (record->type == PERF_RECORD_AUX) {
        event.start = cst_perf_u64(record, 8);
        event.size = cst_perf_u64(record, 16);
        event.flags = cst_perf_u64(record, 24);
    } else if (record->type == PERF_RECORD_AUX_OUTPUT_HW_ID) {
        event.flags = cst_perf_u64(record, 8);
    } else if (record->type == PERF_RECORD_ITRACE_START) {
        event.says.pid = cst_perf_s32(record, 8);
        event.says.tid = cst_perf_s32(record, 12);
    } else if (!cst_sideband_parse(record->bytes, record->size, record->sample_type, &event.says)) {
        if (!contents->malformed++)
            contents->first_malformed = record->offset;
        return;
    } else if (event.says.kind == CST_SIDEBAND_OTHER) {
        return;
    } else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_EXIT) {
        event.says.cpu = cpu_of(gathering, record);
        event.leaves_cpu =
            record->type == PERF_RECORD_EXIT || record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    }
    event.says.name = cst_keep(contents->rec, event.says.name);
    event.says.time = time_of(gathering, record);
    CST_APPEND(contents->events, event);
}

static void take_ksymbol(struct gathering *gathering, const struct cst_perf_record *record)
{
    struct cst_perf_contents *contents = gathering->contents;
    struct cst_timed_ksymbol named = { .time = time_of(gathering, record) };

    if (cst_ksymbol_parse(record->bytes, record->size, &named.symbol)) {
        named.symbol.name = cst_keep(contents->rec, named.symbol.name);
        CST_APPEND(contents->ksymbols, named);
    } else if (!contents->malformed++) {
        contents->first_malformed = record->offset;
    }
}

static void take_record(void *context, const struct cst_perf_record *record)
{
    struct gathering *gathering = context;
    struct cst_perf_contents *contents = gathering->contents;

    if (record->type == CST_PERF_AUXTRACE_INFO && !gathering->has_metadata) {
        gathering->refused =
            cst_perf_parse_metadata(record, &contents->metadata, gathering->err) < 0;
        gathering->has_metadata = true;
    } else if (record->type == CST_PERF_AUXTRACE && record->payload_size) {
        CST_APPEND(contents->payloads,
                   (struct cst_perf_payload){ .start = cst_perf_u64(record, 16),
                                              .size = record->payload_size,
                                              .offset = record->offset + record->size,
                                              .tid = cst_perf_s32(record, 36),
                                              .cpu = cst_perf_s32(record, 40) });
    } else if (record->type == CST_PERF_BUILD_ID) {
        take_build_id(contents, contents->file->bytes.at + record->offset, record->size);
    } else if (record->type == CST_PERF_ID_INDEX) {
        take_id_index(gathering, record);
    } else if (record->type == CST_PERF_TIME_CONV) {
        take_time_conversion(gathering, record);
    } else if (record->type == PERF_RECORD_KSYMBOL) {
        take_ksymbol(gathering, record);
    } else if (record->type < CST_PERF_ATTR && record->type != PERF_RECORD_SAMPLE) {
        take_event(gathering, record);
    }
}

static int by_time(const void *left, const void *right)
{
    const struct cst_perf_event *a = left, *b = right;

    return a->says.time != b->says.time ? CST_COMPARE(a->says.time, b->says.time)
                                        : CST_COMPARE(a->order, b->order);
}

static void take_hw_ids(struct cst_perf_contents *contents)
{
    struct cst_table units = { 0 };

    CST_EACH (unit, contents->metadata.units)
        cst_table_put(&units, (uint32_t)unit->cpu, 0, unit);
    CST_EACH (event, contents->events) {
        struct cst_perf_unit *unit = cst_table_get(&units, (uint32_t)event->says.cpu, 0);

        if (event->type != PERF_RECORD_AUX_OUTPUT_HW_ID || !unit)
            continue;

        struct cst_perf_unit told = *unit;

        if (!cst_perf_take_hw_id(&told, event->flags))
            cst_add_problem(contents->rec, CST_PROBLEM_BAD_METADATA,
                            "a hardware-ID record is of a version too new for this release, so "
                            "the trace IDs of the metadata are used");
        else if (!unit->has_hw_id)
            *unit = told;
        else if (told.trace_id != unit->trace_id)
            cst_add_problem(contents->rec, CST_PROBLEM_BAD_METADATA,
                            "CPU %d changes its trace ID from 0x%02x to 0x%02x, and only the first "
                            "is decoded; record with one sink, or per CPU",
                            unit->cpu, unit->trace_id, told.trace_id);
    }
    cst_table_free(&units);
}

/* TIME_CONV is of perf's own clock, even where the records are timed by another. */
static void take_event_clock(struct cst_perf_contents *contents)
{
    const struct cst_perf_attr *attr = contents->attr;
    size_t at = offsetof(struct perf_event_attr, clockid);

    if (!attr || !(attr->flags & CST_PERF_USE_CLOCKID) || attr->raw.size < at + 4)
        return;
    contents->clock.tied = false;
    if (contents->timed && cst_perf_number(contents->file, attr->raw.at + at, 4) == CLOCK_MONOTONIC)
        cst_add_fact(contents->rec, CST_PERF_MONOTONIC_FACT, "CLOCK_MONOTONIC");
}

static int fail_without_metadata(const struct cst_perf_contents *contents, struct cst_error *err)
{
    if (contents->file->damage)
        return cst_fail(err,
                        "%s, ahead of any CoreSight metadata, so nothing in it can be decoded; "
                        "copy or record it again",
                        contents->file->damage);
    if (contents->payloads.count)
        return cst_fail(err, "it has trace, but no AUXTRACE_INFO record to say of what kind and "
                             "from which trace units; record it again");
    return cst_fail(err, "it holds no CoreSight trace, nor trace of any other kind; read it with "
                         "perf, or record again with: perf record -e cs_etm//");
}

int cst_perf_gather(struct cst_perf_contents *contents, struct cst_perf_file *file,
                    struct cst_recording *rec, struct cst_error *err)
{
    struct gathering gathering = { .contents = contents, .err = err };

    *contents = (struct cst_perf_contents){ .file = file, .rec = rec };
    cst_perf_walk(file, take_record, &gathering);
    cst_table_free_all(&gathering.cpus_by_id);
    if (gathering.refused)
        return -1;
    if (!gathering.has_metadata)
        return fail_without_metadata(contents, err);
    contents->attr = cst_perf_attr_of(file, contents->metadata.pmu_type);
    CST_SORT(contents->events, by_time);
    contents->clock = clock_at(&gathering.conv, gathering.now);
    take_event_clock(contents);
    take_hw_ids(contents);
    take_build_ids(contents, file->features[CST_PERF_FEATURE_BUILD_IDS]);
    return 0;
}

void cst_perf_release(struct cst_perf_contents *contents)
{
    free(contents->metadata.units.at);
    free(contents->payloads.at);
    free(contents->events.at);
    free(contents->ksymbols.at);
    cst_table_free(&contents->build_ids);
}
