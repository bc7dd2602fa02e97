/* The running kernel's memory, through /proc/kcore. */
#ifndef CST_CAPTURE_KERNEL_KCORE_H
#define CST_CAPTURE_KERNEL_KCORE_H

#include <elf.h>

#include "common/file.h"
#include "common/memory.h"

typedef CST_LIST(Elf64_Phdr) cst_core_segments;

/* Appends the program headers of an ELF core. `path` is for the message. */
int cst_read_core_segments(int fd, const char *path, cst_core_segments *segments,
                           struct cst_error *err);

struct cst_kcore {
    int fd; /* -1 if it is not open */
    cst_core_segments segments;
    uint64_t text_start, text_end;
    struct cst_bytes text_pages; /* from /dev/mem, where kcore cannot give the text; else empty */
    size_t text_offset;          /* in them */
};

/* The kernel's text is [text_start, text_end). Close `kcore` even after a failure. */
int cst_kcore_open(struct cst_kcore *kcore, const char *root, uint64_t text_start,
                   uint64_t text_end, struct cst_error *err);
void cst_kcore_close(struct cst_kcore *kcore);

/* Holes read as zeros. NULL if it cannot be read, or is all zeros. The caller frees it. */
uint32_t *cst_kcore_read(const struct cst_kcore *kcore, uint64_t start, uint64_t end);

#endif
