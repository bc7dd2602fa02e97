#include "common/staging.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"

/* Without symbolic links, though its last part need not exist. NULL and errno on failure. */
static char *absolute(const char *path)
{
    char *real = realpath(path, NULL);

    if (real || errno != ENOENT || !*path)
        return real;

    char *for_parent = cst_copy(path), *for_name = cst_copy(path);
    char *parent = realpath(dirname(for_parent), NULL);

    if (parent)
        real = cst_format("%s/%s", parent, basename(for_name));
    free(parent);
    free(for_parent);
    free(for_name);
    return real;
}

/* Returns 1 if an earlier result is in the way, 0 if nothing is, or -1. */
static int inspect_target(const struct cst_staging *staging, struct cst_error *err)
{
    DIR *dir = opendir(staging->target);
    bool occupied = false, marked = !staging->marker;

    if (!dir && errno == ENOENT)
        return 0;
    if (!dir)
        return cst_fail_errno(err, "cannot write the directory %s", staging->target);
    for (struct dirent *entry; (entry = readdir(dir));) {
        occupied |= strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
        marked = marked || !strcmp(entry->d_name, staging->marker);
    }
    closedir(dir);
    if (occupied && !marked)
        return cst_fail(err, "%s is not empty, and holds no %s; name a new directory",
                        staging->target, staging->marker);
    return occupied;
}

/* A mount point cannot be renamed over, and a shell would be left behind in its old directory. */
static int check_replaceable(const struct cst_staging *staging, struct cst_error *err)
{
    struct stat target, beside, current;

    if (stat(staging->target, &target) < 0 || stat(staging->path, &beside) < 0)
        return 0;
    if (target.st_dev != beside.st_dev)
        return cst_fail(err, "%s is a mount point; name a new directory in it", staging->target);
    if (stat(".", &current) == 0 && current.st_dev == target.st_dev &&
        current.st_ino == target.st_ino)
        return cst_fail(err, "%s is the current directory; name a new directory in it",
                        staging->target);
    return 0;
}

static void release(struct cst_staging *staging)
{
    free(staging->path);
    free(staging->target);
    free(staging->marker);
    free(staging);
}

struct cst_staging *cst_staging_begin(const char *target, const char *marker, struct cst_error *err)
{
    char *real = absolute(target);

    if (!real) {
        cst_fail_errno(err, "cannot write the directory %s", target);
        return NULL;
    }

    struct cst_staging *staging = cst_alloc(1, sizeof *staging);

    *staging = (struct cst_staging){ cst_format("%s.partial-XXXXXX", real), real,
                                     marker ? cst_copy(marker) : NULL };
    if (inspect_target(staging, err) < 0) {
        release(staging);
        return NULL;
    }
    if (!mkdtemp(staging->path)) {
        cst_fail_errno(err, "cannot make a directory beside %s", real);
        release(staging);
        return NULL;
    }
    if (check_replaceable(staging, err) < 0) {
        cst_staging_abandon(staging);
        return NULL;
    }
    return staging;
}

/* Returns the earlier result's new path, or NULL. */
static char *move_aside(const char *target, struct cst_error *err)
{
    for (unsigned n = 1;; n++) {
        char *aside = cst_format("%s.%u", target, n);
        bool claimed = mkdir(aside, 0700) == 0;

        if (claimed && rename(target, aside) == 0)
            return aside;

        bool taken = !claimed && errno == EEXIST;

        if (!taken)
            cst_fail_errno(err, "cannot keep the earlier %s as %s", target, aside);
        if (claimed)
            rmdir(aside);
        free(aside);
        if (!taken)
            return NULL;
    }
}

int cst_staging_commit(struct cst_staging *staging, char **kept, struct cst_error *err)
{
    int result = inspect_target(staging, err);
    char *aside = NULL;

    if (result > 0)
        result = (aside = move_aside(staging->target, err)) ? 0 : -1;
    if (result == 0 && rename(staging->path, staging->target) < 0) {
        result = cst_fail_errno(err, "%s", staging->target);
        if (aside)
            rename(aside, staging->target);
    }
    if (result < 0)
        cst_wrap(err, "the result is left in %s", staging->path);
    if (kept)
        *kept = result == 0 && aside ? cst_copy(aside) : NULL;
    free(aside);
    release(staging);
    return result;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void cst_staging_abandon(struct cst_staging *staging)
{
    if (!staging)
        return;
    nftw(staging->path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    release(staging);
}
