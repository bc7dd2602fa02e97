#include "capture/output/collect.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "capture/clock/clock.h"
#include "capture/output/describe.h"
#include "capture/output/destination.h"
#include "common/say.h"
#include "snapshot/directory.h"

enum {
    INDEX_ROOM = 192 << 10,
    CODE_ROOM = 48 << 20,
    WRAPS_NAMED = 3,
    OPEN_DIRECTORIES = 8,
};

/* What a snapshot is written without, when the disk cannot hold it all. */
enum economy {
    KEEP_ALL,
    KEEP_WORKLOAD_CODE,
    KEEP_NO_CODE,
};

int cst_collect_check(const struct cst_request *request, struct cst_error *err)
{
    struct cst_recording *rec = cst_recording_new("", "");
    int result = cst_add_extra_code(rec, request, err);

    cst_recording_free(rec);
    return result;
}

/* Fails only for want of room: a file system that cannot reserve it may still have it. */
static int reserve(int *fd, const char *dir, uint64_t size)
{
    *fd = open(dir, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
    if (*fd >= 0 && fallocate(*fd, 0, 0, (off_t)size) == 0)
        return 0;
    return errno == ENOSPC || errno == EDQUOT ? -1 : 0;
}

int cst_collect_reserve(struct cst_session *session, struct cst_error *err)
{
    const char *dir = session->staging->path;
    struct statvfs disk;

    if (session->request->link >= 0)
        return 0;
    if (reserve(&session->index_reserve, dir, INDEX_ROOM) < 0)
        return cst_fail_errno(err, "no room for %s; name another place with -o",
                              session->request->output);
    if (cst_request_streams(session->request) && statvfs(dir, &disk) == 0)
        reserve(&session->code_reserve, dir,
                CST_MIN((uint64_t)disk.f_bavail * disk.f_frsize / 3, CODE_ROOM));
    return 0;
}

static int remove_unless_kept(const char *path, const struct stat *status, int kind,
                              struct FTW *place)
{
    const char *suffix = strrchr(path, '.');
    bool is_ours = suffix && !strcmp(suffix, ".bin") &&
                   (place->level == 1 || strstr(path + place->base - 7, "memory/"));

    (void)status, (void)kind;
    if (place->level && !is_ours)
        remove(path);
    return 0;
}

static void economise(struct cst_recording *rec, const char *dir, enum economy economy)
{
    bool *kept = cst_alloc(rec->images.count, sizeof *kept);

    nftw(dir, remove_unless_kept, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
    CST_EACH (thread, rec->threads)
        if (economy == KEEP_WORKLOAD_CODE && (*thread)->targeted && (*thread)->space)
            CST_EACH (mapping, (*thread)->space->mappings)
                kept[mapping->image->index] = kept[cst_bytes_image(mapping)->index] = true;
    CST_EACH (at, rec->images) {
        struct cst_image *image = *at;

        if (kept[image->index] || !image->path)
            continue;
        if (!strncmp(image->path, dir, strlen(dir)))
            unlink(image->path);
        image->path = NULL;
    }
    rec->symbols.count = 0;
    cst_add_problem(rec, CST_PROBLEM_INCOMPLETE_CAPTURE,
                    "there was no room for %s code; give cs-decode the files with --symfs and -k",
                    economy == KEEP_NO_CODE ? "the workload's"
                                            : "the kernel's and other processes'");
    free(kept);
}

/* Returns 0, 1 if code had to be left out, or -1. */
static int write_somehow(struct cst_recording *rec, const char *dir, struct cst_error *err)
{
    for (enum economy economy = KEEP_ALL; economy <= KEEP_NO_CODE; economy++) {
        if (economy != KEEP_ALL)
            economise(rec, dir, economy);
        if (cst_snapshot_write(rec, dir, err) == 0)
            return economy != KEEP_ALL;
    }
    return -1;
}

/* What has not been tried yet. The caller frees it. */
static char *advice_on_wrap(const struct cst_session *session, const struct cst_sink *sink)
{
    const struct cst_request *request = session->request;
    char *advice = NULL;

    if (!cst_request_streams(request) && session->workload.pid)
        cst_extend(&advice, ", ", "--lossless");
    if (sink->device->kind == CST_DEVICE_ETR)
        cst_extend(&advice, ", ", "a larger --buffer-size");
    if (request->levels == CST_LEVELS_DEFAULT)
        cst_extend(&advice, ", ", "--user");
    if (session->runner.routes.list.count > 1)
        cst_extend(&advice, ", ", "one --cpu");
    cst_extend(&advice, ", or ", request->filters.count ? "a narrower filter" : "--range");
    return advice;
}

/* Returns how often it wrapped. */
static size_t report_wraps(const struct cst_session *session, const struct cst_sink *sink)
{
    size_t wraps = 0;
    char *where = NULL, *advice = advice_on_wrap(session, sink);

    CST_EACH (segment, sink->segments)
        if (segment->wrapped && wraps++ < WRAPS_NAMED)
            cst_extend(
                &where, ", ", "before byte %s (drain %zu, %.3f s in)",
                cst_show_count(segment->offset).text, (size_t)(segment - sink->segments.at) + 1,
                (double)(segment->made.from - session->runner.first_start) / (double)CST_SECOND);
    if (wraps && cst_request_streams(session->request))
        cst_say("trace was lost: %s wrapped in %zu of %zu drains, %s%s; try %s", sink->device->name,
                wraps, sink->segments.count, where, wraps > WRAPS_NAMED ? " and later" : "",
                advice);
    else if (wraps && session->triggered)
        cst_say("%s wrapped, as a flight recorder does: it holds the last %s", sink->device->name,
                cst_show_size(sink->size).text);
    else if (wraps)
        cst_say("%s wrapped, so it holds only the last %s; to keep more, try %s",
                sink->device->name, cst_show_size(sink->size).text, advice);
    free(where);
    free(advice);
    return wraps;
}

/* Returns whether trace was lost. */
static bool report(const struct cst_session *session, const struct cst_recording *rec,
                   const char *output)
{
    char *sinks = NULL;
    size_t drains = 0;
    bool lost = rec->losses || session->audit.overflowed;

    CST_EACH (problem, rec->problems)
        cst_say("%s", problem->message);
    CST_EACH (sink, session->runner.sinks) {
        lost |= report_wraps(session, sink) > 0;
        CST_EACH (segment, sink->segments)
            lost |= segment->truncated;
        drains = CST_MAX(drains, sink->segments.count);
        if (sink->segments.count)
            cst_extend(&sinks, " and ", "%s", sink->device->name);
    }
    if (drains > 1)
        cst_extend(&sinks, " ", "in %zu drains", drains);
    cst_say("wrote %s: %s of trace from %zu source%s through %s", output,
            cst_show_size(cst_runner_stored(&session->runner)).text, rec->sources.count,
            cst_plural(rec->sources.count), sinks);
    free(sinks);
    return lost;
}

/* These two free `staging`. `*name` is then what the snapshot is called, if there is one. */
static int store_here(struct cst_session *session, struct cst_recording *rec,
                      struct cst_staging *staging, char **name, struct cst_error *err)
{
    if (session->ending)
        cst_close_once(&session->index_reserve);

    int result = write_somehow(rec, staging->path, err);

    if (result < 0) {
        cst_staging_explain(staging, err);
        if (!session->ending) {
            cst_staging_abandon(staging);
            return -1;
        }

        char *kept = cst_destination_rescue(staging);

        cst_wrap(err, "no snapshot could be made, so the raw trace is left in %s", kept);
        free(kept);
        return -1;
    }
    if (!(*name = cst_destination_deliver(session->request, staging, !session->ending, err)))
        return -1;
    return result ? cst_fail(err, "%s lacks code, for want of room on its disk", *name) : 0;
}

static int send_away(struct cst_session *session, const struct cst_recording *rec,
                     struct cst_staging *staging, char **name, struct cst_error *err)
{
    uint64_t overflows = session->sender.overflows;
    int result = cst_sender_send(&session->sender, session->request->link, rec, staging->path,
                                 session->ending ? CST_LINK_FINAL : CST_LINK_NUMBERED, name, err);

    if (overflows)
        cst_say("trace was lost: the trace units overflowed %s times in the part that was sent "
                "earlier; try fewer CPUs, or a filter",
                cst_show_count(overflows).text);
    session->audit.overflowed |= overflows > 0;
    cst_staging_abandon(staging);
    return result;
}

static int write_snapshot(struct cst_session *session, struct cst_staging *staging, bool *lost,
                          struct cst_error *err)
{
    struct cst_recording *rec = cst_describe(session, staging->path, false);
    char *name = NULL;
    int result = session->request->link < 0 ? store_here(session, rec, staging, &name, err)
                                            : send_away(session, rec, staging, &name, err);

    if (name)
        *lost = report(session, rec, name) && session->request->lossless;
    cst_recording_free(rec);
    free(name);
    return result;
}

int cst_collect(struct cst_session *session, struct cst_staging *staging, bool *lost,
                struct cst_error *err)
{
    cst_close_once(&session->code_reserve);
    return write_snapshot(session, staging, lost, err);
}

int cst_collect_interim(struct cst_session *session, struct cst_error *err)
{
    const char *dir = session->staging->path;
    uint64_t began = cst_now();
    struct cst_recording *rec = cst_describe(session, dir, true);
    int result =
        cst_sender_send_interim(&session->sender, session->request->link, rec, dir, began, err);

    cst_recording_free(rec);
    return result;
}

int cst_collect_numbered(struct cst_session *session, struct cst_error *err)
{
    bool lost;

    if (!cst_runner_stored(&session->runner))
        return cst_fail(err, "there is no trace yet for a numbered snapshot");

    struct cst_staging *staging = cst_staging_begin_numbered(session->staging, err);

    return staging ? write_snapshot(session, staging, &lost, err) : -1;
}
