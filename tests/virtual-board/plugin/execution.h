/* What a CPU reports to its trace unit and to the record. */
#ifndef CST_BOARD_EXECUTION_H
#define CST_BOARD_EXECUTION_H

#include <stdbool.h>
#include <stdint.h>

struct context {
    uint32_t id; /* CONTEXTIDR_EL1 */
    uint32_t level;
};

static inline bool same_context(struct context a, struct context b)
{
    return a.id == b.id && a.level == b.level;
}

enum waypoint {
    NO_WAYPOINT,
    BRANCH,
    BRANCH_NOT_TAKEN,
    CALL,
    INDIRECT_BRANCH,
    INDIRECT_CALL,
    EXCEPTION_RETURN,
    BARRIER,
};

/* Consecutive A64 instructions that have completed. Only the last can be a waypoint. */
struct run {
    uint64_t start;
    unsigned count;
    enum waypoint last;
    struct context context;
};

/* As ETMv4 numbers them. */
enum exception {
    SYSTEM_CALL = 0x02,
    TRAP = 0x03,
    SYSTEM_ERROR = 0x04,
    INSTRUCTION_FAULT = 0x0b,
    DATA_FAULT = 0x0c,
    IRQ = 0x0e,
    FIQ = 0x0f,
};

#endif
