/*
 * A trace unit's filters: comparators, counters, the sequencer and external inputs, and the events
 * that selectors make of them. Their state lives in the unit's registers. They are clocked in
 * each cycle. A single address matches in its instruction's first cycle, and a range in all of
 * them.
 */
#ifndef CST_BOARD_RESOURCES_H
#define CST_BOARD_RESOURCES_H

#include <stdatomic.h>

#include "device.h"
#include "execution.h"

/* What the resources make of one instruction. */
struct verdict {
    bool view;      /* ViewInst */
    bool broadcast; /* it lies in the branch broadcast region */
    bool timestamp;
    uint8_t events; /* bit n is event n of TRCEVENTCTL0R */
};

struct resources {
    struct device *unit;
    atomic_uint inputs; /* external inputs that were pulsed; any thread may set a bit */
    unsigned comparators_in_use;
    struct verdict verdict;

    /* The verdict holds for this many more cycles, at these addresses, in this context. */
    uint64_t steady_cycles, lowest, highest;
    struct context context;
    unsigned counting; /* the counters that run down meanwhile */
};

/* Call when the unit is enabled. */
void resources_start(struct resources *resources, struct device *unit);

/* Clocks the run's instructions from `first` on, while they share `verdict`. Returns how many. */
unsigned resources_advance(struct resources *resources, const struct run *run, unsigned first);

/* ViewInst for an instruction that was about to run. No state changes. */
bool resources_would_view(const struct resources *resources, uint64_t address,
                          struct context context);

#endif
