/* The input is a snapshot's files, each after a line "@@NAME". */
#include <ctype.h>
#include <stdio.h>

#include "common/staging.h"
#include "snapshot/directory.h"
#include "tests/fuzz/fuzzing.h"

enum {
    MOST_FILES = 16
};

static struct cst_staging *scratch(void)
{
    struct cst_error err;
    struct cst_staging *staging = cst_staging_begin(P_tmpdir "/cs-toolkit-fuzz", NULL, &err);

    if (!staging)
        abort();
    return staging;
}

static void unpack(const char *dir, const uint8_t *at, const uint8_t *end)
{
    for (unsigned count = 0; count < MOST_FILES && end - at > 3; count++) {
        const uint8_t *name = at += 3, *next;

        while (at < end && (isalnum(*at) || *at == '.' || *at == '_' || *at == '-'))
            at++;

        char *path = cst_format("%s/%.*s", dir, (int)(at - name), (const char *)name);
        FILE *file = fopen(path, "w");

        at += at < end;
        next = memmem(at, (size_t)(end - at), "\n@@", 3);
        next = next ? next : end;
        if (file) {
            fwrite(at, 1, (size_t)(next - at), file);
            fclose(file);
        }
        free(path);
        at = next;
    }
}

/* Whatever could be read can be written, and read again. */
static void rewrite(const struct cst_recording *rec)
{
    struct cst_staging *copy = scratch();
    struct cst_recording *again = NULL;
    struct cst_error err;

    if (cst_snapshot_write(rec, copy->path, &err) < 0 ||
        !(again = cst_snapshot_read(copy->path, &err))) {
        fprintf(stderr, "%s\n", err.message);
        abort();
    }
    cst_recording_free(again);
    cst_staging_abandon(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cst_staging *dir = scratch();
    struct cst_error err;

    unpack(dir->path, data, data + size);

    struct cst_recording *rec = cst_snapshot_read(dir->path, &err);

    if (rec && cst_snapshot_check_contained(rec, &err) == 0) {
        rewrite(rec);
        fuzz_decode(rec, 0, false);
    } else {
        cst_recording_free(rec);
    }
    cst_staging_abandon(dir);
    return 0;
}
