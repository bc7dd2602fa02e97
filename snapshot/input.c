#include "snapshot/input.h"

#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "snapshot/archive/archive.h"
#include "snapshot/directory.h"
#include "snapshot/perf/perf.h"

static bool has_root(const char *dir, const char *folder)
{
    char *path = cst_format("%s/%s/" CST_SNAPSHOT_ROOT, dir, folder);
    bool found = access(path, F_OK) == 0;

    free(path);
    return found;
}

static int check_not_armed(const char *dir, struct cst_error *err)
{
    if (has_root(dir, ".") || !has_root(dir, CST_ARMED_FOLDER))
        return 0;
    return cst_fail(err,
                    "%s is an armed capture, and has no trace yet; on the board, run \"cs-capture "
                    "--recover\" on it, in the crash kernel if there was a panic",
                    dir);
}

int cst_recognise_input(const char *path, enum cst_input_kind *kind, struct cst_error *err)
{
    struct stat status;
    char start[4096] = "";
    uint64_t size = 0;
    bool is_stdin = !strcmp(path, "-");

    *kind = cst_perf_recognise(path) ? CST_INPUT_PERF
            : is_stdin               ? CST_INPUT_ARCHIVE
                                     : CST_INPUT_SNAPSHOT;
    if (*kind != CST_INPUT_SNAPSHOT)
        return 0;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return check_not_armed(path, err);

    int fd = cst_file_open(path, &size, err);

    if (fd < 0)
        return -1;

    int result = cst_file_read(fd, path, 0, start, (size_t)CST_MIN(size, sizeof start - 1), err);
    const char *suffix = strrchr(path, '.');

    close(fd);
    if (cst_starts_archive(start))
        *kind = CST_INPUT_ARCHIVE;
    else if (!strcasestr(start, "device_list") && !(suffix && !strcasecmp(suffix, ".ini")))
        *kind = CST_INPUT_RAW;
    return result;
}
