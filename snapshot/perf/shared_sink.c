#include "snapshot/perf/shared_sink.h"

#include "common/search.h"

/* A time in which the sink was never without a traced thread. */
struct busy_time {
    struct cst_span span;
    bool shared;    /* by several CPUs at once */
    bool collected; /* by an AUX record, after the last of them started */
};

struct cpu {
    bool tracing;
    size_t last_time; /* the number, from 1, of the last busy time that it took part in */
};

struct sharing {
    CST_LIST(struct busy_time) times;
    struct cst_table cpus;
    size_t tracing; /* how many of them */
};

static void stop(struct sharing *sharing, struct cpu *cpu, uint64_t time)
{
    if (cpu->tracing) {
        cpu->tracing = false;
        sharing->tracing--;
        sharing->times.at[sharing->times.count - 1].span.until = time;
    }
}

static void start(struct sharing *sharing, struct cpu *cpu, uint64_t time)
{
    if (!sharing->tracing)
        CST_APPEND(sharing->times, (struct busy_time){ .span.from = time });

    struct busy_time *busy = &sharing->times.at[sharing->times.count - 1];

    busy->span.until = CST_FOREVER;
    busy->shared = sharing->tracing > 0;
    busy->collected = false;
    *cpu = (struct cpu){ .tracing = true, .last_time = sharing->times.count };
    sharing->tracing++;
}

static void find_busy_times(const struct cst_perf_contents *contents, struct sharing *sharing)
{
    CST_EACH (event, contents->events) {
        struct cpu *cpu =
            cst_table_obtain(&sharing->cpus, (uint32_t)event->says.cpu, 0, sizeof *cpu);

        if (event->type == PERF_RECORD_ITRACE_START && !event->handed_over) {
            stop(sharing, cpu, event->says.time);
            start(sharing, cpu, event->says.time);
        } else if (event->type == PERF_RECORD_AUX && cpu->last_time) {
            sharing->times.at[cpu->last_time - 1].collected = true;
        } else if (event->leaves_cpu) {
            stop(sharing, cpu, event->says.time);
        }
    }
}

static void mark_loss_after(struct cst_perf_fragment *fragment)
{
    fragment->segment.uncollected = !fragment->segment.truncated || fragment->segment.uncollected;
    fragment->segment.truncated = true;
}

static bool mark_uncollected(struct cst_recording *rec, const struct sharing *sharing,
                             struct cst_perf_fragments *fragments)
{
    struct cst_perf_fragment *list = fragments->list.at;
    bool found = false;

    CST_EACH (time, sharing->times) {
        if (!time->shared || time->collected)
            continue;

        size_t earlier = CST_COUNT_LEADING(fragments->list.count, i,
                                           list[i].segment.made.until <= time->span.until);

        if (earlier)
            mark_loss_after(&list[earlier - 1]);
        else
            rec->losses++;
        found = true;
    }
    return found;
}

static bool was_shared(const struct sharing *sharing, const struct cst_segment *segment)
{
    const struct busy_time *times = sharing->times.at;
    size_t begun =
        CST_COUNT_LEADING(sharing->times.count, i, times[i].span.from < segment->made.until);

    return begun && times[begun - 1].shared;
}

/* A CPU that is alone on the sink may well make the same trace again, if it has no timestamps. */
static bool is_second_copy(const struct cst_perf_file *file, const struct sharing *sharing,
                           const struct cst_perf_fragment *first,
                           const struct cst_perf_fragment *second)
{
    const struct cst_segment *a = &first->segment, *b = &second->segment;

    return !second->raw && a->size == b->size && !a->continues && !b->continues &&
           (first->cpu != second->cpu || was_shared(sharing, b)) &&
           !memcmp(file->bytes.at + a->offset, file->bytes.at + b->offset, (size_t)a->size);
}

static bool drop_second_copies(const struct cst_perf_file *file, const struct sharing *sharing,
                               struct cst_perf_fragments *fragments)
{
    struct cst_perf_fragment *kept = fragments->list.at;
    size_t count = 0, before = fragments->list.count;

    CST_EACH (fragment, fragments->list) {
        if (count && is_second_copy(file, sharing, &kept[count - 1], fragment))
            mark_loss_after(&kept[count - 1]);
        else
            kept[count++] = *fragment;
    }
    fragments->list.count = count;
    return count < before;
}

void cst_perf_check_shared_sink(const struct cst_perf_contents *contents,
                                struct cst_perf_fragments *fragments)
{
    struct sharing sharing = { 0 };

    /* Only then does tracing start and stop on several CPUs while the workload runs. */
    if (!cst_perf_follows_threads(contents) || contents->payloads.at[0].cpu < 0)
        return;
    find_busy_times(contents, &sharing);

    bool had_copies = drop_second_copies(contents->file, &sharing, fragments);

    if (mark_uncollected(contents->rec, &sharing, fragments) || had_copies)
        cst_add_problem(contents->rec, CST_PROBLEM_TRUNCATED,
                        "trace is missing where threads on several CPUs started or stopped at "
                        "once, since Linux then fails to collect it from their shared sink; record "
                        "on one CPU (taskset), or use cs-capture");
    free(sharing.times.at);
    cst_table_free_all(&sharing.cpus);
}
