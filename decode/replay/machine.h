/* Registers and stack words from which gdb unwinds given frames. It is told of no others. */
#ifndef CST_REPLAY_MACHINE_H
#define CST_REPLAY_MACHINE_H

#include "decode/program/dwarf/libdw.h"
#include "decode/replay/frames.h"
#include "decode/replay/layout.h"

enum {
    CST_MACHINE_REGISTERS = 33
};

struct cst_replay_registers {
    uint64_t values[CST_MACHINE_REGISTERS];
    uint64_t known; /* a bit for each */
    bool thumb;
};

struct cst_stack_word {
    uint64_t address, value;
};

/* Ready when zeroed, but for the first two. */
struct cst_machine {
    const struct cst_architecture *arch;
    const struct cst_memory_layout *layout;
    struct cst_replay_registers registers;
    CST_LIST(struct cst_stack_word) words; /* sorted */
    const struct cst_mapping *running;     /* at the PC; may be NULL */

    /* gdb prefers the unwind tables of its own file to the invented ones. */
    bool tables_opened;
    Dwarf *dwarf;
    Dwarf_CFI *eh_frame;
};

void cst_machine_free(struct cst_machine *machine);

/* With no frames, nothing is known. */
void cst_machine_build(struct cst_machine *machine, const cst_shown_frames *frames);

/* Reads code or stack words. Returns how many bytes it could, which may be 0. */
size_t cst_machine_read(const struct cst_machine *machine, uint64_t address, uint8_t *into,
                        size_t size);

#endif
