#include "snapshot/perf/metadata.h"

#include <inttypes.h>

enum {
    FIRST_UNIT_AT = 40,
    HW_ID_MINOR_AT = 56,
    HW_ID_MAJOR_AT = 60,
    HW_ID_SINK_AT = 8,
};

/* A unit's block. From ETMv4 on, the source of its timestamps may follow the registers. */
static const struct block {
    uint64_t magic;
    enum cst_protocol protocol;
    size_t count;
    enum cst_register regs[8];
} blocks[] = {
    { 0x3030303030303030, CST_ETMV3, 4, { CST_ETMCR, CST_ETMTRACEIDR, CST_ETMCCER, CST_ETMIDR } },
    { 0x4040404040404040,
      CST_ETMV4,
      7,
      { CST_TRCCONFIGR, CST_TRCTRACEIDR, CST_TRCIDR0, CST_TRCIDR1, CST_TRCIDR2, CST_TRCIDR8,
        CST_TRCAUTHSTATUS } },
    { 0x5050505050505050,
      CST_ETE,
      8,
      { CST_TRCCONFIGR, CST_TRCTRACEIDR, CST_TRCIDR0, CST_TRCIDR1, CST_TRCIDR2, CST_TRCIDR8,
        CST_TRCAUTHSTATUS, CST_TRCDEVARCH } },
};

static int refuse_kind(uint32_t kind, struct cst_error *err)
{
    static const char *const names[] = { [1] = "Intel PT",
                                         [2] = "Intel BTS",
                                         [5] = "s390 CPU-measurement",
                                         [6] = "HiSilicon PTT",
                                         [7] = "PowerPC dispatch" };

    return cst_fail(err,
                    "it holds %s trace (kind %" PRIu32 "), not CoreSight trace; read it with "
                    "perf, or record again with: perf record -e cs_etm//",
                    kind < CST_LENGTH(names) && names[kind] ? names[kind] : "an unknown kind of",
                    kind);
}

/* Moves `at` past the block. Returns what is wrong with it, or NULL. */
static const char *parse_unit(const struct cst_perf_record *info, uint64_t version, size_t *at,
                              struct cst_perf_unit *unit)
{
    const struct block *block = NULL;
    size_t first = *at + (version ? 24 : 16);

    if (first > info->size)
        return "is missing: the record has the wrong length";
    for (size_t i = 0; i < CST_LENGTH(blocks); i++)
        if (blocks[i].magic == cst_perf_u64(info, *at))
            block = &blocks[i];
    if (!block)
        return "is of no known kind of trace unit";

    uint64_t count = version ? cst_perf_u64(info, *at + 16) : block->count;

    if (count < block->count || count > (info->size - first) / 8)
        return "has the wrong length";
    if (cst_perf_u64(info, *at + 8) >= CST_PERF_CPU_LIMIT)
        return "has a CPU number above the limit of 4095";
    *unit = (struct cst_perf_unit){ .cpu = (int)cst_perf_u64(info, *at + 8),
                                    .protocol = block->protocol };
    for (size_t i = 0; i < block->count; i++)
        unit->regs[block->regs[i]] = (uint32_t)cst_perf_u64(info, first + 8 * i);
    if (unit->protocol == CST_ETMV3 && (unit->regs[CST_ETMIDR] >> 8 & 15) == 3)
        unit->protocol = CST_PTM;
    unit->trace_id = unit->regs[cst_perf_id_register(unit->protocol)] & 0x7f;
    unit->virtual_time = count > block->count && cst_perf_u64(info, first + 8 * block->count) == 1;
    *at = first + 8 * (size_t)count;
    return NULL;
}

int cst_perf_parse_metadata(const struct cst_perf_record *info, struct cst_perf_metadata *metadata,
                            struct cst_error *err)
{
    uint32_t kind = (uint32_t)cst_perf_s32(info, 8), count = (uint32_t)cst_perf_u64(info, 24);
    size_t at = FIRST_UNIT_AT;

    /* SPE's first form is the PMU type and a flag; the later has a version and a size first. */
    if (kind == CST_PERF_KIND_SPE) {
        metadata->is_spe = true;
        metadata->pmu_type = (uint32_t)cst_perf_u64(info, info->size > 32 ? 32 : 16);
        return 0;
    }
    if (kind != CST_PERF_KIND_CORESIGHT)
        return refuse_kind(kind, err);
    metadata->version = cst_perf_u64(info, 16);
    metadata->pmu_type = (uint32_t)(cst_perf_u64(info, 24) >> 32);
    metadata->snapshot_mode = cst_perf_u64(info, 32) != 0;
    for (uint32_t i = 0; i < CST_MAX(count, 1); i++) {
        struct cst_perf_unit unit;
        const char *fault = parse_unit(info, metadata->version, &at, &unit);

        if (fault)
            return cst_fail(err,
                            "offset %" PRIu64 ": in the CoreSight metadata (AUXTRACE_INFO, version "
                            "%" PRIu64 "), block %" PRIu32 " of %" PRIu32 " %s; %s",
                            info->offset + at, metadata->version, i + 1, count, fault,
                            metadata->version > 2 ? "that version is too new for this release"
                                                  : "copy or record the file again");
        CST_APPEND(metadata->units, unit);
    }
    metadata->spare_bytes = info->size - at;
    return 0;
}

size_t cst_perf_metadata_words(const struct cst_perf_metadata *metadata, uint64_t *words)
{
    uint64_t *at = words;

    *at++ = CST_PERF_KIND_CORESIGHT;
    *at++ = 1; /* perf 6.1 rejects version 2, which has the same layout */
    *at++ = (uint64_t)metadata->pmu_type << 32 | metadata->units.count;
    *at++ = metadata->snapshot_mode;
    CST_EACH (unit, metadata->units) {
        const struct block *block = blocks; /* PTM shares ETMv3's */

        for (size_t i = 0; i < CST_LENGTH(blocks); i++)
            if (blocks[i].protocol == unit->protocol)
                block = &blocks[i];

        bool timed = unit->virtual_time && cst_speaks_etm4(unit->protocol);

        *at++ = block->magic;
        *at++ = (uint64_t)unit->cpu;
        *at++ = block->count + timed;
        for (size_t i = 0; i < block->count; i++)
            *at++ = block->regs[i] == cst_perf_id_register(unit->protocol)
                        ? unit->trace_id
                        : unit->regs[block->regs[i]];
        if (timed)
            *at++ = 1;
    }
    return (size_t)(at - words);
}

bool cst_perf_take_hw_id(struct cst_perf_unit *unit, uint64_t word)
{
    if (word >> HW_ID_MAJOR_AT)
        return false;
    unit->has_hw_id = true;
    unit->trace_id = word & 0x7f;
    unit->sink = word >> HW_ID_MINOR_AT ? (uint32_t)(word >> HW_ID_SINK_AT) : 0;
    return true;
}

uint64_t cst_perf_hw_id_word(const struct cst_perf_unit *unit)
{
    return 1ULL << HW_ID_MINOR_AT | (uint64_t)unit->sink << HW_ID_SINK_AT | unit->trace_id;
}
