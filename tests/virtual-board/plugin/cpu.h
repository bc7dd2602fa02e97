/* Follows what each virtual CPU executes, and reports it to its ETM and to the record. */
#ifndef CST_BOARD_CPU_H
#define CST_BOARD_CPU_H

#include <stdint.h>

/* Call once the devices exist, and before the CPU runs. */
void cpu_follow(unsigned index);

/* QEMU's callback for each block that it translates. */
void cpu_instrument(uint64_t plugin, void *translation);

#endif
