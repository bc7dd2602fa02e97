#include "capture/armed/etr_in_vmcore.h"

#include <inttypes.h>
#include <unistd.h>

#include "capture/hardware/sink.h"

enum {
    FRAME = 16,
    PAGE = 4096,    /* of the ETR's scatter-gather table, whatever the kernel's are */
    LINK_ENTRY = 3, /* in the low bits of an entry: the table goes on in that page */
    OVERWRITING_MARGIN = 4096,
};

/* The physical address of each page of the buffer. */
typedef CST_LIST(uint64_t) pages;

static bool list_pages(pages *list, const struct cst_armed_sink *armed, bool scattered,
                       const struct cst_vmcore *vmcore)
{
    uint64_t at = armed->buffer;

    for (bool after_link = true; list->count * (uint64_t)PAGE < armed->size;) {
        uint32_t entry = 0;

        if (scattered && !cst_vmcore_read_physical(vmcore, at, &entry, sizeof entry))
            return false;

        uint64_t page = scattered ? (uint64_t)(entry >> 4) * PAGE : at;
        bool is_link = (entry & LINK_ENTRY) == LINK_ENTRY;

        if (is_link && after_link)
            return false;
        if (!is_link)
            CST_APPEND(*list, page);
        at = is_link ? page : at + (scattered ? sizeof entry : PAGE);
        after_link = is_link;
    }
    return true;
}

/* Of the write pointer in the buffer; UINT64_MAX if it lies outside. */
static uint64_t write_offset(const struct cst_topology *topology, const struct cst_device *etr,
                             const pages *list)
{
    uint64_t pointer = cst_device_number(topology, etr, "mgmt/rwp", UINT64_MAX);

    CST_EACH (page, *list)
        if (pointer - *page < PAGE)
            return (uint64_t)(page - list->at) * PAGE + (pointer - *page) / FRAME * FRAME;
    return UINT64_MAX;
}

/* `size` bytes from offset `from` on, round the end of the buffer. */
static int copy(const pages *list, uint64_t buffer_size, uint64_t from, uint64_t size,
                const struct cst_vmcore *vmcore, int file, struct cst_error *err)
{
    enum {
        PIECE = 64 * PAGE
    };
    uint8_t *bytes = cst_alloc(PIECE + PAGE, 1);
    size_t held = 0;
    int result = 0;

    while (size && result == 0) {
        size_t length = (size_t)CST_MIN(CST_MIN(size, buffer_size - from), PAGE - from % PAGE);
        uint64_t address = list->at[from / PAGE] + from % PAGE;

        if (!cst_vmcore_read_physical(vmcore, address, bytes + held, length))
            result = cst_fail(err, "/proc/vmcore lacks its buffer, at %#" PRIx64, address);
        held += length;
        size -= length;
        from = (from + length) % buffer_size;
        if (result == 0 && (held >= PIECE || !size)) {
            result =
                cst_write_all(file, bytes, held) < 0 ? cst_fail_errno(err, "cannot store it") : 0;
            held = 0;
        }
    }
    free(bytes);
    return result;
}

/*
 * Before Linux 6.15 nothing stops the ETR, and timestamps may still trickle in. So the oldest trace
 * is given up as far as the write pointer has moved meanwhile.
 */
static int copy_wrapped(const struct cst_topology *topology, const struct cst_device *etr,
                        const pages *list, uint64_t size, const struct cst_vmcore *vmcore, int file,
                        struct cst_error *err)
{
    static const uint32_t barrier[FRAME / 4] = { 0x7fffffff, 0x7fffffff, 0x7fffffff, 0x7fffffff };
    uint64_t end = write_offset(topology, etr, list);

    for (uint64_t skipped = FRAME; skipped < size;) {
        if (ftruncate(file, 0) < 0 || lseek(file, 0, SEEK_SET) < 0 ||
            cst_write_all(file, barrier, sizeof barrier) < 0)
            return cst_fail_errno(err, "cannot store it");
        if (copy(list, size, (end + skipped) % size, size - skipped, vmcore, file, err) < 0)
            return -1;

        uint64_t moved = (write_offset(topology, etr, list) % size + size - end) % size;

        if (moved <= skipped)
            return 0;
        skipped = 4 * moved + OVERWRITING_MARGIN;
    }
    return cst_fail(err, "it is still running, and has overwritten the trace");
}

int cst_copy_etr_from_vmcore(const struct cst_topology *topology, const struct cst_device *etr,
                             const struct cst_armed_sink *armed, const struct cst_vmcore *vmcore,
                             int file, struct cst_error *err)
{
    if (cst_device_number(topology, etr, "mgmt/dba", 0) != armed->buffer || !armed->size ||
        4 * cst_device_number(topology, etr, "mgmt/rsz", 0) != armed->size)
        return cst_fail(err, "its registers no longer point to the buffer. It has been used since, "
                             "or has lost power: give the crash kernel pd_ignore_unused and "
                             "clk_ignore_unused");

    bool scattered = cst_device_number(topology, etr, "mgmt/axictl", 0) & CST_ETR_SCATTERED;
    pages list = { 0 };
    uint64_t end = list_pages(&list, armed, scattered, vmcore) ? write_offset(topology, etr, &list)
                                                               : UINT64_MAX;
    int result;

    if (end >= armed->size)
        result = cst_fail(err, "its write pointer lies outside the buffer that /proc/vmcore has");
    else if (cst_device_number(topology, etr, "mgmt/sts", 0) & CST_TMC_FULL)
        result = copy_wrapped(topology, etr, &list, armed->size, vmcore, file, err);
    else
        result = copy(&list, armed->size, 0, end, vmcore, file, err);
    free(list.at);
    return result;
}
