#include "capture/process/conclusions.h"

#include "capture/clock/clock.h"

static bool extends(const struct cst_happening *last, const struct cst_happening *next)
{
    const struct cst_sideband_record *a = &last->record, *b = &next->record;
    uint64_t size = a->end - a->start;

    return a->kind == b->kind && last->code == next->code && last->copy == next->copy &&
           a->pid == b->pid && a->time == b->time && a->unsettled == b->unsettled &&
           a->end == b->start && a->offset + size == b->offset &&
           (!last->copy || a->copy_offset + size == b->copy_offset);
}

void cst_conclude(struct cst_memory *memory, struct cst_happening mapping, uint64_t time,
                  bool unsettled)
{
    struct cst_found_code *findings = memory->findings;
    size_t count = findings->happenings.count;

    mapping.record.kind = CST_SIDEBAND_MAP;
    mapping.record.pid = mapping.record.tid = memory->pid;
    mapping.record.time = CST_MAX(time, memory->born);
    mapping.record.unsettled = unsettled;
    mapping.record.order = count;
    mapping.concluded_at = cst_now();
    if (count && extends(&findings->happenings.at[count - 1], &mapping))
        findings->happenings.at[count - 1].record.end = mapping.record.end;
    else
        CST_APPEND(findings->happenings, mapping);
}

void cst_retract(struct cst_memory *memory, uint64_t start, uint64_t end, uint64_t time)
{
    struct cst_found_code *findings = memory->findings;

    for (size_t i = findings->happenings.count; i-- > 0;) {
        struct cst_happening *lower = &findings->happenings.at[i], upper = *lower;
        struct cst_sideband_record *map = &upper.record;

        if (upper.concluded_at < time)
            break;
        if (map->kind != CST_SIDEBAND_MAP || map->pid != memory->pid || map->time <= time ||
            map->end <= start || map->start >= end)
            continue;
        lower->record.end = start;
        if (map->start >= start)
            lower->record.kind = CST_SIDEBAND_OTHER;
        if (map->end > end) {
            map->offset += end - map->start;
            map->copy_offset += end - map->start;
            map->start = end;
            upper.concluded_at = cst_now();
            CST_APPEND(findings->happenings, upper);
        }
    }
}
