#include "capture/kernel/vmcore.h"

#include "capture/hardware/sysfs.h"

#define OUTPUT_ADDRESS 0x0000fffffffff000ULL /* of a translation table descriptor */

enum {
    LARGEST_NOTES = 16 << 20,
    DESCRIPTOR_VALID = 1 << 0,
    DESCRIPTOR_TABLE = 1 << 1, /* and not a block */
};

/* The value on VMCOREINFO's line KEY=VALUE, or 0. `notes` ends in a zero byte beyond `size`. */
static uint64_t info(const char *notes, size_t size, const char *key, int base)
{
    char *line = cst_format("\n%s=", key);
    const char *found = memmem(notes, size, line, strlen(line));
    uint64_t value = found ? strtoull(found + strlen(line), NULL, base) : 0;

    free(line);
    return value;
}

static void find_page_tables(struct cst_vmcore *vmcore, const char *notes, size_t size)
{
    uint64_t page = info(notes, size, "PAGESIZE", 10);
    uint64_t table = info(notes, size, "SYMBOL(swapper_pg_dir)", 16);
    uint64_t unused_bits = info(notes, size, "NUMBER(TCR_EL1_T1SZ)", 16);
    /* A kernel for 52 bits uses fewer on most cores. With 64 KiB pages its tables stay the same. */
    uint64_t bits = unused_bits && page != 64 << 10 ? 64 - unused_bits
                                                    : info(notes, size, "NUMBER(VA_BITS)", 10);

    if (!table || (page != 4 << 10 && page != 16 << 10 && page != 64 << 10) || bits < 32 ||
        bits > 52)
        return;
    vmcore->top_table = table - info(notes, size, "NUMBER(kimage_voffset)", 16);
    vmcore->page_bits = (unsigned)__builtin_ctzll(page);
    vmcore->address_bits = (unsigned)bits;
}

int cst_vmcore_open(struct cst_vmcore *vmcore, const char *path, struct cst_error *err)
{
    *vmcore = (struct cst_vmcore){ .fd = cst_file_open(path, NULL, err) };
    if (vmcore->fd < 0 || cst_read_core_segments(vmcore->fd, path, &vmcore->segments, err) < 0)
        return -1;
    CST_EACH (segment, vmcore->segments)
        if (segment->p_type == PT_NOTE) {
            size_t size = (size_t)CST_MIN(segment->p_filesz, LARGEST_NOTES);
            char *notes = cst_alloc(size + 1, 1);
            int result = cst_file_read(vmcore->fd, path, segment->p_offset, notes, size, err);

            if (result == 0)
                find_page_tables(vmcore, notes, size);
            free(notes);
            return result; /* the kernel merges all notes into one segment */
        }
    return 0;
}

void cst_vmcore_close(struct cst_vmcore *vmcore)
{
    cst_close_once(&vmcore->fd);
    free(vmcore->segments.at);
    vmcore->segments = (cst_core_segments){ 0 };
}

bool cst_vmcore_read_physical(const struct cst_vmcore *vmcore, uint64_t address, void *into,
                              size_t size)
{
    struct cst_error ignored;

    CST_EACH (segment, vmcore->segments) {
        uint64_t offset = address - segment->p_paddr;

        if (segment->p_type == PT_LOAD && offset < segment->p_filesz &&
            size <= segment->p_filesz - offset)
            return cst_file_read(vmcore->fd, "vmcore", segment->p_offset + offset, into, size,
                                 &ignored) == 0;
    }
    return false;
}

/* Returns whether it is mapped. `*rest` is what is left of its page, block or hole. */
static bool translate(const struct cst_vmcore *vmcore, uint64_t address, uint64_t *physical,
                      uint64_t *rest)
{
    unsigned index_bits = vmcore->page_bits - 3, top = vmcore->address_bits;
    unsigned shift = vmcore->page_bits + (top - 1 - vmcore->page_bits) / index_bits * index_bits;

    for (uint64_t table = vmcore->top_table;; top = shift, shift -= index_bits) {
        uint64_t index = (address & ((1ULL << top) - 1)) >> shift;
        uint64_t offset = address & ((1ULL << shift) - 1), descriptor;

        *rest = (1ULL << shift) - offset;
        if (!cst_vmcore_read_physical(vmcore, table + 8 * index, &descriptor, sizeof descriptor) ||
            !(descriptor & DESCRIPTOR_VALID))
            return false;
        table = descriptor & OUTPUT_ADDRESS;
        if (shift == vmcore->page_bits || !(descriptor & DESCRIPTOR_TABLE)) {
            *physical = (table >> shift << shift) + offset;
            return true;
        }
    }
}

bool cst_vmcore_read(const struct cst_vmcore *vmcore, uint64_t address, void *into, size_t size)
{
    bool any = false;

    for (size_t done = 0, piece; vmcore->top_table && done < size; done += piece) {
        uint64_t physical, rest;
        bool mapped = translate(vmcore, address + done, &physical, &rest);

        piece = (size_t)CST_MIN(rest, size - done);
        any |= mapped && cst_vmcore_read_physical(vmcore, physical, (char *)into + done, piece);
    }
    return any;
}
