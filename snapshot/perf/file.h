/* The container: header, attrs, features and records, whatever their form and byte order. */
#ifndef CST_SNAPSHOT_PERF_FILE_H
#define CST_SNAPSHOT_PERF_FILE_H

#include "common/file.h"
#include "common/memory.h"
#include "common/table.h"
#include "snapshot/perf/format.h"

struct cst_perf_attr {
    uint32_t type;
    uint64_t config, sample_type, flags;
    struct cst_bytes raw, ids; /* as they lie in the file */
};

struct cst_perf_file {
    char *path; /* of the file itself, where a directory or standard input was named */
    struct cst_bytes bytes;
    bool swapped, piped, compressed;
    uint64_t data_start, data_end;
    CST_LIST(struct cst_perf_attr *) attrs;
    struct cst_table attrs_by_id;
    struct cst_bytes features[CST_PERF_FEATURE_COUNT]; /* `at` is NULL for an absent one */
    char *damage;                                      /* why records are missing, or NULL */
    bool features_lost;                                /* the file ends among them */
    bool walked;
};

struct cst_perf_record {
    uint32_t type;
    uint16_t misc;
    const uint8_t *bytes; /* header included; the fields that we read are in our byte order */
    size_t size;
    uint64_t offset;       /* in the file; that of its wrapper, if it was compressed */
    uint64_t payload_size; /* of the uncounted bytes that follow it, as far as the file has them */

    /* From its trailer. What that lacks is 0 for the time and the ID, and otherwise -1. */
    uint64_t sample_type, time, id;
    int32_t pid, tid, cpu;
};

/* The file that holds the records of `path`: itself, or `data` within it. The caller frees it. */
char *cst_perf_data_path(const char *path);

/* Returns NULL on failure. */
struct cst_perf_file *cst_perf_open(const char *path, struct cst_error *err);

/* Accepts NULL. */
void cst_perf_close(struct cst_perf_file *file);

/*
 * Visits every whole record in file order, up to any damage. A record is valid during its visit.
 * A pipe's attrs and features are records too: they are in `file` after the first walk.
 */
typedef void cst_perf_visitor(void *context, const struct cst_perf_record *record);
void cst_perf_walk(struct cst_perf_file *file, cst_perf_visitor *visit, void *context);

/* Adds an event. False if its attr is too short. */
bool cst_perf_add_attr(struct cst_perf_file *file, struct cst_bytes raw, struct cst_bytes ids);

/* The first event of a PMU type, or NULL. */
const struct cst_perf_attr *cst_perf_attr_of(const struct cst_perf_file *file, uint32_t type);

/* A number of `size` bytes, in the file's byte order. */
uint64_t cst_perf_number(const struct cst_perf_file *file, const uint8_t *at, size_t size);

/* Fields of a record; 0 beyond its end. */
uint64_t cst_perf_u64(const struct cst_perf_record *record, size_t at);
int32_t cst_perf_s32(const struct cst_perf_record *record, size_t at);

/* The fields that a trailer can have, in their order, 8 bytes each. */
extern const uint64_t cst_perf_trailer_fields[6];

#endif
