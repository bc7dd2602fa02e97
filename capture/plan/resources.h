/* The values by which an ETMv4's selectors, events and counters are programmed. */
#ifndef CST_CAPTURE_PLAN_RESOURCES_H
#define CST_CAPTURE_PLAN_RESOURCES_H

/* TRCRSCTLR: a group, and a bit for each of its members. Any that is active selects. */
enum {
    CST_SELECT_INPUT_0 = 0x00001,
    CST_SELECT_COUNTER_0_AT_ZERO = 0x20001,
    CST_SELECT_COUNTER_1_AT_ZERO = 0x20002,
    CST_SELECT_STATE_0 = 0x20010,
    CST_SELECT_STATES = 0x20000,
    CST_SELECT_ADDRESSES = 0x40000,
    CST_SELECT_RANGES = 0x50000,
    CST_SELECT_CONTEXT_ID_0 = 0x60001,
    CST_INVERT = 1 << 20,
    CST_INVERT_PAIR = 1 << 21,
};

/* An event is a selector, or an even one and the next, when both are true. */
enum {
    CST_EVERY_CYCLE = 1,
    CST_PAIR_OF_SELECTORS = 0x80,
};

/* TRCCNTCTLR, above the event that counts and the event that reloads */
enum {
    CST_COUNTER_RELOADS_ITSELF = 1 << 16,
    CST_COUNTER_IS_CHAINED = 1 << 17, /* it counts the reloads of the one before */
    CST_COUNTER_LIMIT = 0xffff,
};

/* The trace unit's own events. Each leaves an Event packet, by which a capture checks itself. */
enum {
    CST_MARK_STOP = 1 << 0, /* it also goes to the CTI or the trace bus */
    CST_MARK_CALL = 1 << 1,
    CST_MARK_SLOW = 1 << 2,
};

#endif
