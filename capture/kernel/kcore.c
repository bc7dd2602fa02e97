#include "capture/kernel/kcore.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/hardware/sysfs.h"
#include "common/file.h"
#include "common/lines.h"

enum {
    LARGEST_TEXT = 512 << 20,
    BLOCK = 2 << 20,      /* the kernel's virtual and physical addresses agree within one */
    HEAD_SIZE = 64 << 10, /* at most, before _stext and mapped with it */
};

/* By hand, since libelf believes the file's size, which older kernels give as 0. */
int cst_read_core_segments(int fd, const char *path, cst_core_segments *segments,
                           struct cst_error *err)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;

    if (cst_file_read(fd, path, 0, &header, sizeof header, err) < 0)
        return -1;
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return cst_fail(err, "%s is not a 64-bit ELF file", path);
    for (size_t i = 0; i < header.e_phnum; i++) {
        if (cst_file_read(fd, path, header.e_phoff + i * sizeof segment, &segment, sizeof segment,
                          err) < 0)
            return -1;
        CST_APPEND(*segments, segment);
    }
    return 0;
}

/* The smallest one that holds it all, or NULL. */
static const Elf64_Phdr *segment_of(const struct cst_kcore *kcore, uint64_t start, uint64_t end)
{
    const Elf64_Phdr *best = NULL;

    CST_EACH (segment, kcore->segments)
        if (segment->p_type == PT_LOAD && start >= segment->p_vaddr &&
            end - segment->p_vaddr <= segment->p_filesz &&
            (!best || segment->p_filesz < best->p_filesz))
            best = segment;
    return best;
}

/* Where /proc/iomem says that the kernel's image starts, or 0. */
static uint64_t physical_start(const char *root)
{
    char *path = cst_format("%s/proc/iomem", root);
    uint64_t start = 0;
    struct cst_lines lines;
    struct cst_error ignored;

    if (cst_lines_read(&lines, path, &ignored) == 0) {
        for (char *line; (line = cst_lines_next(&lines));)
            if (strstr(line, " : Kernel code"))
                start = strtoull(line, NULL, 16);
        free(lines.text);
    }
    free(path);
    return start;
}

/* Mapped and not read, since a kernel with hardened usercopy oopses on a read of its text. */
static int map_text(struct cst_kcore *kcore, const char *root, struct cst_error *err)
{
    uint64_t image = physical_start(root);

    if (!image)
        return cst_fail(err, "/proc/iomem does not say where the kernel is");

    uint64_t text = image + (kcore->text_start - image) % BLOCK;
    char *path = cst_format("%s/dev/mem", root);
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    kcore->text_offset = (size_t)(text % (uint64_t)getpagesize());

    size_t size = kcore->text_offset + (size_t)(kcore->text_end - kcore->text_start);
    void *pages =
        fd < 0 ? MAP_FAILED
               : mmap(NULL, size, PROT_READ, MAP_SHARED, fd, (off_t)(text - kcore->text_offset));

    if (pages == MAP_FAILED)
        cst_fail_errno(err,
                       "before Linux 4.13 that needs CONFIG_DEVMEM and no CONFIG_STRICT_DEVMEM: %s",
                       path);
    else
        kcore->text_pages = (struct cst_bytes){ pages, size };
    cst_close_once(&fd);
    free(path);
    return pages == MAP_FAILED ? -1 : 0;
}

/*
 * Before Linux 4.13 the text has no segment of its own. It is then read as vmalloc memory, which
 * oopses or gives zeros where it is mapped in blocks. Nor is RAM a segment, unless it starts at 0.
 */
static bool can_read_text(const struct cst_kcore *kcore)
{
    const Elf64_Phdr *segment = segment_of(kcore, kcore->text_start, kcore->text_end);
    uint64_t first_block = (kcore->text_start - HEAD_SIZE + BLOCK - 1) / BLOCK * BLOCK;

    return segment && (segment->p_filesz <= LARGEST_TEXT || first_block + BLOCK > kcore->text_end);
}

int cst_kcore_open(struct cst_kcore *kcore, const char *root, uint64_t text_start,
                   uint64_t text_end, struct cst_error *err)
{
    char *path = cst_format("%s/proc/kcore", root);

    *kcore = (struct cst_kcore){ .fd = cst_file_open(path, NULL, err),
                                 .text_start = text_start,
                                 .text_end = text_end };

    int result = kcore->fd < 0 ? cst_wrap(err, "that needs CONFIG_PROC_KCORE (32-bit Arm has none) "
                                               "and no lockdown")
                               : cst_read_core_segments(kcore->fd, path, &kcore->segments, err);

    free(path);
    if (result == 0 && !can_read_text(kcore))
        result = map_text(kcore, root, err);
    if (result < 0)
        kcore->segments.count = 0;
    return result;
}

void cst_kcore_close(struct cst_kcore *kcore)
{
    cst_close_once(&kcore->fd);
    cst_file_unmap(&kcore->text_pages);
    free(kcore->segments.at);
}

static bool is_blank(const uint32_t *words, size_t count)
{
    return !words[0] && !memcmp(words, words + 1, count * sizeof *words);
}

static uint32_t *copy_mapped_text(const struct cst_kcore *kcore, uint64_t start, uint64_t end)
{
    size_t size = (size_t)(end - start);

    if (start < kcore->text_start || end > kcore->text_end)
        return NULL;
    return memcpy(cst_alloc(size / 4 + 1, sizeof(uint32_t)),
                  kcore->text_pages.at + kcore->text_offset + (start - kcore->text_start), size);
}

uint32_t *cst_kcore_read(const struct cst_kcore *kcore, uint64_t start, uint64_t end)
{
    uint64_t size = end - start;
    struct cst_error ignored;

    if (start >= end || size > LARGEST_TEXT)
        return NULL;
    if (kcore->text_pages.at && start < kcore->text_end && end > kcore->text_start)
        return copy_mapped_text(kcore, start, end);

    const Elf64_Phdr *segment = segment_of(kcore, start, start + size);
    uint32_t *words = segment ? cst_alloc((size_t)size / 4 + 1, sizeof *words) : NULL;

    if (words &&
        cst_file_read(kcore->fd, "kcore", segment->p_offset + (start - segment->p_vaddr), words,
                      (size_t)size, &ignored) == 0 &&
        !is_blank(words, (size_t)size / 4))
        return words;
    free(words);
    return NULL;
}
