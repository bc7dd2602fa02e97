/* What AUXTRACE_INFO and the hardware-ID records say about the trace units. */
#ifndef CST_SNAPSHOT_PERF_METADATA_H
#define CST_SNAPSHOT_PERF_METADATA_H

#include "snapshot/perf/file.h"
#include "snapshot/recording.h"

struct cst_perf_unit {
    int cpu;
    enum cst_protocol protocol;
    uint32_t regs[CST_REGISTER_COUNT]; /* its trace ID register is as it was recorded */
    uint8_t trace_id;
    uint32_t sink;     /* trace IDs are unique only within one; 0 if sinks are not named */
    bool has_hw_id;    /* a hardware-ID record gave `trace_id` */
    bool virtual_time; /* its timestamps are the counter that TIME_CONV describes */
};

struct cst_perf_metadata {
    uint64_t version;
    uint32_t pmu_type;
    bool is_spe; /* it then has no units */
    bool snapshot_mode;
    size_t spare_bytes; /* after the last unit */
    CST_LIST(struct cst_perf_unit) units;
};

/* Fails for other kinds than CoreSight and SPE too. The caller frees `units`, even then. */
int cst_perf_parse_metadata(const struct cst_perf_record *info, struct cst_perf_metadata *metadata,
                            struct cst_error *err);

/* The words of the record after its header, as version 1. `words` has room for the result. */
enum {
    CST_PERF_METADATA_WORDS = 4,
    CST_PERF_UNIT_WORDS = 12,
};
size_t cst_perf_metadata_words(const struct cst_perf_metadata *metadata, uint64_t *words);

/* Reads a hardware-ID record's word into its CPU's unit. False if its version is unknown. */
bool cst_perf_take_hw_id(struct cst_perf_unit *unit, uint64_t word);
uint64_t cst_perf_hw_id_word(const struct cst_perf_unit *unit);

static inline bool cst_perf_has_timestamps(const struct cst_perf_unit *unit)
{
    return unit->regs[CST_TRCCONFIGR] & CST_CONFIGR_TIMESTAMPS ||
           unit->regs[CST_ETMCR] & CST_ETMCR_TIMESTAMPS;
}

static inline enum cst_register cst_perf_id_register(enum cst_protocol protocol)
{
    return cst_speaks_etm4(protocol) ? CST_TRCTRACEIDR : CST_ETMTRACEIDR;
}

#endif
