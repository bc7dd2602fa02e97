/* The memory of a kernel that has crashed, as its crash kernel offers it in /proc/vmcore. */
#ifndef CST_CAPTURE_KERNEL_VMCORE_H
#define CST_CAPTURE_KERNEL_VMCORE_H

#include "capture/kernel/kcore.h"

struct cst_vmcore {
    int fd; /* -1 if it is not open */
    cst_core_segments segments;

    /* Its page tables. `top_table` is physical, and 0 if VMCOREINFO does not tell of them. */
    uint64_t top_table;
    unsigned page_bits, address_bits;
};

/* Close `vmcore` even after a failure. */
int cst_vmcore_open(struct cst_vmcore *vmcore, const char *path, struct cst_error *err);
void cst_vmcore_close(struct cst_vmcore *vmcore);

/* False unless all of it is there. */
bool cst_vmcore_read_physical(const struct cst_vmcore *vmcore, uint64_t address, void *into,
                              size_t size);

/* At a kernel address. Pages that are not mapped are left as they are; false if none is. */
bool cst_vmcore_read(const struct cst_vmcore *vmcore, uint64_t address, void *into, size_t size);

#endif
