#include "snapshot/perf/file.h"

#include <byteswap.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.h"

enum {
    SECTION_SIZE = 16, /* an offset and a size */
    FEATURE_BITS_AT = 72,
};

uint64_t cst_perf_number(const struct cst_perf_file *file, const uint8_t *at, size_t size)
{
    uint64_t value = 0;

    memcpy(&value, at, size);
    return file->swapped ? bswap_64(value) >> (64 - 8 * size) : value;
}

static uint64_t word_at(const struct cst_perf_file *file, uint64_t offset)
{
    return cst_perf_number(file, file->bytes.at + offset, 8);
}

static bool holds(const struct cst_perf_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->bytes.size && size <= file->bytes.size - offset;
}

/* Follows the offset and size at `at`. The result's `at` is NULL if either is out of the file. */
static struct cst_bytes section_at(const struct cst_perf_file *file, uint64_t at)
{
    if (!holds(file, at, SECTION_SIZE) || !holds(file, word_at(file, at), word_at(file, at + 8)))
        return (struct cst_bytes){ 0 };
    return (struct cst_bytes){ file->bytes.at + word_at(file, at), (size_t)word_at(file, at + 8) };
}

/* The flags are bit fields, which a big-endian compiler allots from the top bit down. */
static uint64_t attr_flags(const struct cst_perf_file *file, const uint8_t *at)
{
    uint64_t word = cst_perf_number(file, at, 8), mirrored = 0;

    for (unsigned bit = 0; bit < 64; bit++)
        mirrored |= (word >> bit & 1) << (63 - bit);
    return file->swapped ? mirrored : word;
}

bool cst_perf_add_attr(struct cst_perf_file *file, struct cst_bytes raw, struct cst_bytes ids)
{
    if (raw.size < PERF_ATTR_SIZE_VER0)
        return false;

    struct cst_perf_attr *attr = cst_alloc(1, sizeof *attr);

    *attr = (struct cst_perf_attr){ .type = (uint32_t)cst_perf_number(file, raw.at, 4),
                                    .config = cst_perf_number(file, raw.at + 8, 8),
                                    .sample_type = cst_perf_number(file, raw.at + 24, 8),
                                    .flags = attr_flags(file, raw.at + 40),
                                    .raw = raw,
                                    .ids = ids };
    for (size_t at = 0; at + 8 <= ids.size; at += 8)
        cst_table_put(&file->attrs_by_id, cst_perf_number(file, ids.at + at, 8), 0, attr);
    CST_APPEND(file->attrs, attr);
    return true;
}

const struct cst_perf_attr *cst_perf_attr_of(const struct cst_perf_file *file, uint32_t type)
{
    CST_EACH (attr, file->attrs)
        if ((*attr)->type == type)
            return *attr;
    return NULL;
}

static int fail_cut_off(const struct cst_perf_file *file, struct cst_error *err)
{
    return cst_fail(err,
                    "the file is cut off after %zu bytes, within its header, so none of its "
                    "records can be read; copy it again",
                    file->bytes.size);
}

static int read_attrs(struct cst_perf_file *file, struct cst_error *err)
{
    uint64_t entry_size = word_at(file, 16), id_bytes = 0;
    struct cst_bytes all = section_at(file, 24);

    if (!all.at)
        return fail_cut_off(file, err);
    if (entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE || entry_size > all.size)
        return cst_fail(err,
                        "offset 16: the header is damaged: it gives events of %" PRIu64
                        " bytes in a table of %zu; copy the file again",
                        entry_size, all.size);
    for (size_t at = 0; at + entry_size <= all.size; at += (size_t)entry_size) {
        struct cst_bytes raw = { all.at + at, (size_t)entry_size - SECTION_SIZE };
        struct cst_bytes ids = section_at(file, word_at(file, 24) + at + raw.size);

        id_bytes += ids.size;
        cst_perf_add_attr(file, raw, id_bytes <= file->bytes.size ? ids : (struct cst_bytes){ 0 });
    }
    return 0;
}

static bool has_feature(const struct cst_perf_file *file, unsigned bit, unsigned word_size)
{
    unsigned width = 8 * word_size;
    const uint8_t *word = file->bytes.at + FEATURE_BITS_AT + bit / width * word_size;

    return cst_perf_number(file, word, word_size) >> bit % width & 1;
}

static void read_features(struct cst_perf_file *file)
{
    /* The bits are in `long`s, whose size only shows in which way finds the usual features. */
    bool wide =
        has_feature(file, CST_PERF_FEATURE_HOST, 8) || has_feature(file, CST_PERF_FEATURE_ARCH, 8);
    uint64_t entry = file->data_end;

    for (unsigned bit = 0; bit < CST_PERF_FEATURE_COUNT; bit++) {
        if (!has_feature(file, bit, wide ? 8 : 4))
            continue;
        file->features[bit] = section_at(file, entry);
        file->features_lost |= !file->features[bit].at;
        entry += SECTION_SIZE;
    }
}

static int read_header(struct cst_perf_file *file, struct cst_error *err)
{
    if (!holds(file, 0, CST_PERF_PIPE_HEADER_SIZE))
        return fail_cut_off(file, err);
    file->swapped = word_at(file, 0) != CST_PERF_MAGIC;
    if (word_at(file, 0) != CST_PERF_MAGIC)
        return cst_fail(err, "not a perf.data: it does not begin with PERFILE2");
    file->piped = word_at(file, 8) == CST_PERF_PIPE_HEADER_SIZE;
    file->data_start = CST_PERF_PIPE_HEADER_SIZE;
    file->data_end = file->bytes.size;
    if (file->piped)
        return 0;
    if (!holds(file, 0, CST_PERF_HEADER_SIZE))
        return fail_cut_off(file, err);
    if (read_attrs(file, err) < 0)
        return -1;

    uint64_t size = word_at(file, 48);

    file->data_start = word_at(file, 40);
    if (file->data_start > file->bytes.size)
        return fail_cut_off(file, err);
    if (!size) {
        file->damage = cst_copy("the recording was cut off before perf could finish the file");
    } else if (!holds(file, file->data_start, size)) {
        file->damage = cst_format("the file is cut off: it has %s of its %s bytes of records",
                                  cst_show_count(file->data_end - file->data_start).text,
                                  cst_show_count(size).text);
    } else {
        file->data_end = file->data_start + size;
        read_features(file);
    }
    return 0;
}

/*
 * Segments are read by offset, and more than once, so a pipe is kept in an unnamed file. That
 * stays open for the rest of the run, and serves whoever asks for standard input again.
 */
static char *keep_standard_input(struct cst_error *err)
{
    struct stat status;

    if (fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode))
        return cst_copy("/proc/self/fd/0");
    if (isatty(STDIN_FILENO)) {
        cst_fail(err, "it is a terminal; pipe a perf.data in, or name a file");
        return NULL;
    }

    FILE *kept = tmpfile();
    char block[64 * 1024];
    ssize_t got = 0;

    while (kept && (got = read(STDIN_FILENO, block, sizeof block)) > 0)
        fwrite(block, 1, (size_t)got, kept);

    bool whole = kept && got == 0 && fflush(kept) == 0 && !ferror(kept) &&
                 dup2(fileno(kept), STDIN_FILENO) == STDIN_FILENO;

    if (!whole)
        cst_fail_errno(err, "cannot keep it in a temporary file");
    if (kept)
        fclose(kept);
    return whole ? cst_copy("/proc/self/fd/0") : NULL;
}

char *cst_perf_data_path(const char *path)
{
    struct stat status;
    bool directory = stat(path, &status) == 0 && S_ISDIR(status.st_mode);

    return directory ? cst_format("%s/data", path) : cst_copy(path);
}

struct cst_perf_file *cst_perf_open(const char *path, struct cst_error *err)
{
    struct cst_perf_file *file = cst_alloc(1, sizeof *file);
    bool named = strcmp(path, "-") != 0;

    file->path = named ? cst_perf_data_path(path) : keep_standard_input(err);
    if (file->path && cst_file_map(file->path, &file->bytes, err) < 0) {
        cst_perf_close(file);
        return NULL;
    }
    if (!file->path || read_header(file, err) < 0) {
        cst_wrap(err, "%s", named ? file->path : "standard input");
        cst_perf_close(file);
        return NULL;
    }
    return file;
}

void cst_perf_close(struct cst_perf_file *file)
{
    if (!file)
        return;
    CST_EACH (attr, file->attrs)
        free(*attr);
    free(file->attrs.at);
    cst_table_free(&file->attrs_by_id);
    cst_file_unmap(&file->bytes);
    free(file->damage);
    free(file->path);
    free(file);
}
