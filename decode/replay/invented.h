/*
 * Trace has no data, but gdb finds callers only by unwinding a stack. So it is given an invented
 * one, and unwind tables that fit it. This is what the two agree on.
 */
#ifndef CST_REPLAY_INVENTED_H
#define CST_REPLAY_INVENTED_H

#include <stdbool.h>
#include <stdint.h>

/* Functions that stand in a backtrace for what has no address. */
enum cst_placeholder {
    CST_THREAD_START,
    CST_UNKNOWN_CALLERS, /* these two end a backtrace */
    CST_UNKNOWN_FRAMES,
    CST_HANDLER_CALLED, /* between a handler and what its exception or signal interrupted */
    CST_UNWIND_HOOK,    /* in no backtrace: see finish.h */
    CST_PLACEHOLDER_COUNT,
};

enum {
    CST_PLACEHOLDER_SIZE = 16,
    CST_SAVED_REGISTERS = 4,
};

/* Registers have their DWARF numbers, which are also gdb's. */
struct cst_architecture {
    bool aarch32;
    unsigned word_size;
    unsigned lr, sp, pc;
    unsigned saved[CST_SAVED_REGISTERS]; /* PC, LR and what may be a frame pointer */

    uint64_t stack_top; /* the placeholders lie above it */
    uint64_t frame_size;
    /* Saved registers lie so far above their frame, where gdb cannot take them for variables. */
    uint64_t save_area;
};

static inline const struct cst_architecture *cst_architecture_of(bool aarch32)
{
    /* No AArch64 code can run between the halves of the address space. */
    static const struct cst_architecture architectures[] = {
        { false, 8, 30, 31, 32, { 32, 30, 29, 28 }, 0x11ULL << 48, 1 << 20, 1ULL << 44 },
        { true, 4, 14, 13, 15, { 15, 14, 11, 7 }, 0xbe000000, 1 << 12, 1 << 28 },
    };

    return &architectures[aarch32];
}

static inline uint64_t cst_placeholder_start(const struct cst_architecture *arch,
                                             enum cst_placeholder placeholder)
{
    return arch->stack_top + 4096 + (uint64_t)placeholder * CST_PLACEHOLDER_SIZE;
}

/* Not its start, since gdb looks a caller up by the byte before. */
static inline uint64_t cst_placeholder_pc(const struct cst_architecture *arch,
                                          enum cst_placeholder placeholder)
{
    return cst_placeholder_start(arch, placeholder) + CST_PLACEHOLDER_SIZE / 2;
}

/* Where register saved[i] is, from the frame's CFA. */
static inline uint64_t cst_save_offset(const struct cst_architecture *arch, unsigned i)
{
    return arch->save_area + (uint64_t)i * arch->word_size;
}

#endif
