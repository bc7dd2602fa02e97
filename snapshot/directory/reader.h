/* What the parts of the snapshot reader share. */
#ifndef CST_SNAPSHOT_DIRECTORY_READER_H
#define CST_SNAPSHOT_DIRECTORY_READER_H

#include "snapshot/directory/names.h"
#include "snapshot/ini.h"

struct cst_reader {
    struct cst_recording *rec;
    const char *dir;
    char *real_dir;
    struct cst_table listings; /* (folder, folded name) to the name as it is spelt there */
    struct cst_table images;   /* by path */
    struct cst_table spaces;   /* of dumps, by a hash of their mappings */
    struct json_t *side;       /* the side file, or NULL */
    struct cst_error *err;
};

/* ---- files.c ---- */

/* A key that is equal for names that differ only in letter case. */
uint64_t cst_name_key(struct cst_reader *reader, const char *name);

/* The path for a file name in the snapshot, which may have backslashes or the wrong case. */
const char *cst_locate(struct cst_reader *reader, const char *name);

/*
 * Whether a located file can be read; `why` says why not. One that lies outside the directory can,
 * and is noted as a problem. Without `size`, it is listed among the description files.
 */
bool cst_usable(struct cst_reader *reader, const char *path, uint64_t *size, struct cst_error *why);

/* Finds and reads one of the snapshot's .ini files. Returns NULL on failure. */
struct cst_ini *cst_reader_ini(struct cst_reader *reader, const char *name);

/* ---- devices.c ---- */

struct cst_device_file {
    struct cst_ini *ini;
    const struct cst_ini_section *registers; /* may be NULL */
    const char *name, *type, *location;
    bool is_core, is_source;
    struct cst_space *dumps; /* a core's; may be NULL */
    int cpu;                 /* -1 if it is not known */

    /* For a source: */
    const char *core_name;
    struct cst_device_file *core;
    CST_LIST(struct cst_buffer *) buffers;
};

/* Returns NULL on failure. */
struct cst_device_file *cst_device_read(struct cst_reader *reader, const char *path);
void cst_device_free(struct cst_device_file *device);

/* Fills in a source's protocol, registers and trace ID. Returns 0 if it cannot be decoded, 1, or
 * -1. */
int cst_device_describe(struct cst_reader *reader, const struct cst_device_file *device,
                        struct cst_source *source);

/* ---- dumps.c ---- */

/* A core's dumps go in device->dumps; those of any other device are seen by all cores. */
int cst_dumps_read(struct cst_reader *reader, struct cst_device_file *device);

/* ---- side_read.c ---- */

/* Reads the side file, if there is one, ahead of the .ini files. */
int cst_side_read(struct cst_reader *reader);

/* Adds what it knows about the buffers and sources that the .ini files gave. */
int cst_side_refine(struct cst_reader *reader);

void cst_side_close(struct cst_reader *reader);

#endif
