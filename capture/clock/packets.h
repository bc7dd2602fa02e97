/* Steps through one source's ETMv4 or ETE packets, and reads the few that a capture checks. */
#ifndef CST_CAPTURE_CLOCK_PACKETS_H
#define CST_CAPTURE_CLOCK_PACKETS_H

#include "snapshot/recording.h"

enum cst_packet_kind {
    CST_PACKET_END,
    CST_PACKET_SYNC, /* A-sync, Trace Info, padding, or bytes that were skipped to reach a sync */
    CST_PACKET_TIMESTAMP,
    CST_PACKET_ATOMS,
    CST_PACKET_OVERFLOW,
    CST_PACKET_OTHER,
};

struct cst_packet_reader {
    const uint8_t *at, *end;
    const uint32_t *regs; /* the source's */
    bool synced;          /* if not, the next step seeks a sync point */

    /* As of the last packet. Of an address, only the low 32 bits are kept. */
    uint64_t ticks;
    uint32_t addresses[3]; /* the newest first */
    uint32_t context_id, vmid;
    uint64_t cycle_threshold; /* 0 without cycle counts */
};

/* A packet that is cut short is the end. */
enum cst_packet_kind cst_read_packet(struct cst_packet_reader *reader);

#endif
