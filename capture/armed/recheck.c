#include "capture/armed/recheck.h"

#include "capture/kernel/trampoline.h"
#include "capture/kernel/words.h"
#include "common/output.h"
#include "snapshot/perf/perf.h"

/* A copy of the kernel's memory, as against a file of --elf or --dump. */
static bool can_recheck(const struct cst_mapping *mapping)
{
    const struct cst_image *image = mapping->image;

    return !mapping->unsettled && !mapping->copy && !mapping->offset && image->path &&
           *image->name == '[' && strcmp(image->name, CST_TRAMPOLINE_NAME) != 0;
}

/* NULL if it is no longer mapped. The caller frees it. */
static uint32_t *last_copy(const struct cst_recovery *recovery, const struct cst_kcore *kcore,
                           const struct cst_mapping *mapping)
{
    if (recovery->same_boot)
        return cst_kcore_read(kcore, mapping->start, mapping->end);

    size_t size = (size_t)(mapping->end - mapping->start);
    uint32_t *words = cst_alloc(size / 4 + 1, sizeof *words);

    if (cst_vmcore_read(&recovery->vmcore, mapping->start, words, size))
        return words;
    free(words);
    return NULL;
}

static int replace_bytes(struct cst_recording *rec, struct cst_image *image, const char *dir,
                         const void *bytes, size_t size, struct cst_error *err)
{
    char *path = cst_format("%s/%s", dir, basename(image->path));
    struct cst_output *out = cst_output_open(path, err);

    image->path = cst_keep(rec, path);
    free(path);
    if (out)
        cst_put(out, bytes, size);
    return out ? cst_output_commit(out, err) : -1;
}

static void doubt_differences(struct cst_recording *rec, const struct cst_mapping *mapping,
                              const void *first, const uint32_t *last)
{
    struct cst_kernel_region region = { .start = mapping->start,
                                        .end = mapping->end,
                                        .first = (uint32_t *)first };
    struct cst_stored_region stored = { &region, last, mapping->image, mapping->life };
    struct cst_kernel_words words = { 0 };

    cst_kernel_words_add(&words, &stored, &(struct cst_kernel_patches){ 0 }, CST_ALWAYS);
    CST_EACH (change, words.changes.mappings) {
        change->seen_in = mapping->seen_in;
        CST_APPEND(rec->kernel->mappings, *change);
    }
    free(words.changes.mappings.at);
}

static int recheck(struct cst_recovery *recovery, const struct cst_kcore *kcore,
                   struct cst_mapping mapping, const char *dir, struct cst_error *err)
{
    struct cst_recording *rec = recovery->rec;
    struct cst_bytes first;

    if (cst_file_map(mapping.image->path, &first, err) < 0)
        return -1;

    bool is_whole = first.size && first.size == mapping.end - mapping.start;
    uint32_t *last = is_whole ? last_copy(recovery, kcore, &mapping) : NULL;
    int result = 0;

    if (!last) {
        mapping.unsettled = true;
        CST_APPEND(rec->kernel->mappings, mapping);
    } else if (memcmp(first.at, last, first.size) != 0) {
        doubt_differences(rec, &mapping, first.at, last);
        result = replace_bytes(rec, mapping.image, dir, last, first.size, err);
    }
    free(last);
    cst_file_unmap(&first);
    return result;
}

static bool open_kcore(const struct cst_recovery *recovery, struct cst_kcore *kcore)
{
    struct cst_error ignored;

    CST_EACH (mapping, recovery->rec->kernel->mappings)
        if (can_recheck(mapping) && !strcmp(mapping->image->name, CST_PERF_KERNEL))
            return cst_kcore_open(kcore, recovery->topology->root, mapping->start, mapping->end,
                                  &ignored) == 0;
    return false;
}

int cst_recheck_kernel_code(struct cst_recovery *recovery, const char *dir, struct cst_error *err)
{
    struct cst_space *kernel = recovery->rec->kernel;
    struct cst_kcore kcore = { .fd = -1 };
    bool has_memory = recovery->same_boot ? open_kcore(recovery, &kcore)
                                          : recovery->vmcore.fd >= 0 && recovery->vmcore.top_table;
    int result = 0;

    for (size_t i = 0, count = kernel->mappings.count; i < count && result == 0; i++) {
        if (!can_recheck(&kernel->mappings.at[i]))
            continue;
        if (has_memory)
            result = recheck(recovery, &kcore, kernel->mappings.at[i], dir, err);
        else
            cst_add_problem(recovery->rec, CST_PROBLEM_INCOMPLETE_CAPTURE,
                            "the kernel's memory was gone by --recover, so its code is as --arm "
                            "saved it, and a later patch or module would go unseen; recover in a "
                            "crash kernel to have it checked");
    }
    cst_kcore_close(&kcore);
    return result;
}
