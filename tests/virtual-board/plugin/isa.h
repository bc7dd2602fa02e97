/* What the board needs to know of an instruction. It shares nothing with the decoder. */
#ifndef CST_BOARD_ISA_H
#define CST_BOARD_ISA_H

#include "execution.h"

enum isa {
    A64,
    A32,
    T32
};

enum trait {
    CONDITIONAL = 1 << 0, /* it was not taken, if the next instruction follows it */
    TO_NEXT = 1 << 1,     /* a branch whose target is the next instruction */
    RETURNS = 1 << 2,
    ACCESSES_MEMORY = 1 << 3,
    CALLS_KERNEL = 1 << 4,
    CALLS_FIRMWARE = 1 << 5,
    SETS_THREAD = 1 << 6,
    SETS_STACK = 1 << 7, /* sets SP, and not from SP or the frame pointer */
    DIVIDES = 1 << 8,
    SPINS = 1 << 9, /* a hint that it waits for another CPU */
    INVALIDATES_CODE = 1 << 10,
};

struct meaning {
    enum waypoint waypoint;
    unsigned traits;
};

struct meaning isa_meaning(enum isa isa, uint32_t word);

/* How long the board's cores take over such an instruction. */
unsigned isa_cycles(struct meaning meaning);

#endif
