#include "decode/engine/traits.h"

#include "snapshot/config_bits.h"
#include "snapshot/core_profile.h"

enum {
    IDR0_CYCLE_COUNTS = 1 << 7,
    IDR0_RETURN_STACK = 1 << 9,
    IDR0_COMMITS_APART = 1 << 29,
    IDR0_TRANSACTIONS_APART = 1 << 30,
    ETMCR_DATA_ONLY = 1 << 20,
    ETMCCER_DATA_BARRIERS_ARE_WAYPOINTS = 1 << 24,
    NEWEST_VERSION = 0x53, /* ETE 1.3 */
};

uint32_t cst_versioned_idr1(const struct cst_source *source)
{
    uint32_t idr1 = source->regs[CST_TRCIDR1], arch = source->regs[CST_TRCDEVARCH];

    if (source->protocol != CST_ETE)
        return idr1;
    return (idr1 & ~0xff0U) | 5 << 8 | (arch >> 16 & 15) << 4;
}

/* For ETMv3, and for PTM, which has its registers. */
static void add_etm3_traits(struct cst_traits *traits, const struct cst_source *source)
{
    static const uint8_t context_id_bytes[] = { 0, 1, 2, 4 };
    uint32_t control = source->regs[CST_ETMCR];

    traits->counts_cycles = traits->times_atoms = control & CST_ETMCR_CYCLES;
    traits->timestamps = control & CST_ETMCR_TIMESTAMPS;
    traits->context_id_bytes =
        context_id_bytes[(control & CST_ETMCR_CONTEXT_ID) >> CST_ETMCR_CONTEXT_ID_SHIFT];
    if (source->protocol == CST_PTM) {
        traits->return_stack = control & CST_ETMCR_RETURN_STACK;
        if (source->regs[CST_ETMCCER] & ETMCCER_DATA_BARRIERS_ARE_WAYPOINTS)
            traits->waypoints = CST_WAYPOINTS_DATA_BARRIERS;
        return;
    }
    traits->waypoints = CST_WAYPOINTS_ALL;
    if (control & (CST_ETMCR_DATA | ETMCR_DATA_ONLY))
        traits->unsupported = "data trace (ETMCR bits 3:2)";
}

struct cst_traits cst_traits_of(const struct cst_source *source)
{
    struct cst_traits traits = {
        .is_etm4 = cst_speaks_etm4(source->protocol),
        .timestamps = true,
        .m_profile = cst_is_m_profile(source),
    };
    uint32_t config = source->regs[CST_TRCCONFIGR], idr0 = source->regs[CST_TRCIDR0];
    uint32_t idr2 = source->regs[CST_TRCIDR2];
    uint8_t vmid = idr2 >> 10 & 31;
    uint32_t version = cst_versioned_idr1(source) >> 4 & 0xff;

    traits.listed_by_opencsd = !traits.is_etm4 && source->protocol != CST_ITM;
    if (source->protocol == CST_ETMV3 || source->protocol == CST_PTM)
        add_etm3_traits(&traits, source);
    if (!traits.is_etm4)
        return traits;
    traits.counts_cycles = config & CST_CONFIGR_CYCLES;
    traits.return_stack = config & CST_CONFIGR_RETURN_STACK && idr0 & IDR0_RETURN_STACK;
    traits.timestamps = config & CST_CONFIGR_TIMESTAMPS;
    traits.commits_apart = idr0 & IDR0_COMMITS_APART && idr0 & IDR0_CYCLE_COUNTS;
    traits.marks_returns = version < 0x50;
    traits.omits_paths = config & CST_CONFIGR_Q_ELEMENTS;
    traits.waypoints = version >= 0x43 && idr2 >> 31 ? CST_WAYPOINTS_WAITS : CST_WAYPOINTS_USUAL;
    traits.context_id_bytes = (idr2 >> 5 & 31) == 4 ? 4 : 0;
    /* An ETMv4.0 has no VMID wider than a byte, and is parsed as having none if it says so. */
    traits.vmid_bytes = vmid == 1 || (version > 0x40 && (vmid == 2 || vmid == 4)) ? vmid : 0;
    traits.speculation = source->regs[CST_TRCIDR8];
    traits.commits_in_cycle_counts = traits.speculation && !(idr0 & IDR0_COMMITS_APART);
    traits.transactions_commit = !(idr0 & IDR0_TRANSACTIONS_APART);
    traits.is_newer = version > NEWEST_VERSION;
    traits.instrumentation = version >= 0x53;
    if (config & CST_CONFIGR_LOADS_AND_STORES && (idr0 & CST_CONFIGR_LOADS_AND_STORES) == 6)
        traits.unsupported = "trace of loads and stores (TRCCONFIGR bits 2:1)";
    return traits;
}
