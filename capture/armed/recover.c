#include "capture/armed/recover.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/armed/fetch.h"
#include "capture/armed/recheck.h"
#include "capture/clock/clock.h"
#include "capture/clock/probe.h"
#include "capture/clock/timebase.h"
#include "capture/output/destination.h"
#include "capture/plan/journal.h"
#include "common/say.h"
#include "snapshot/directory.h"

enum {
    UUID_SIZE = 16
};

/* ---- Whose trace ---- */

static void drop_reminder(struct cst_recording *rec)
{
    size_t kept = 0;

    CST_EACH (problem, rec->problems)
        if (strcmp(problem->message, CST_NOT_RECOVERED) != 0)
            rec->problems.at[kept++] = *problem;
    rec->problems.count = kept;
}

static int read_armed(struct cst_recovery *recovery, struct cst_error *err)
{
    if (cst_arming_read(&recovery->arming, recovery->armed, err) < 0 ||
        !(recovery->rec = cst_snapshot_read(recovery->armed, err)))
        return -1;
    if (cst_has_problem(recovery->rec, CST_PROBLEM_OUTSIDE_FILE) ||
        recovery->rec->buffers.count != recovery->arming.sinks.count)
        return cst_fail(err, "%s is not as --arm left it; restore its files", recovery->armed);
    drop_reminder(recovery->rec);
    recovery->same_boot =
        !strcmp(recovery->arming.boot_id, cst_boot_id(recovery->topology->root).text);
    return 0;
}

static bool has_boot_id(const struct cst_vmcore *vmcore, const struct cst_arming *arming)
{
    uint8_t id[UUID_SIZE];
    char *text = NULL;

    if (!cst_vmcore_read(vmcore, arming->boot_id_address, id, sizeof id))
        return false;
    for (size_t i = 0; i < sizeof id; i++)
        cst_extend(&text, i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", "%02x", id[i]);

    bool same = !strcmp(text, arming->boot_id);

    free(text);
    return same;
}

static int open_vmcore(struct cst_recovery *recovery, struct cst_error *err)
{
    const char *root = recovery->topology->root;

    if (recovery->same_boot || !cst_sysfs_exists(root, "/proc/vmcore"))
        return 0;

    char *path = cst_format("%s/proc/vmcore", root);
    int result = cst_vmcore_open(&recovery->vmcore, path, err);

    free(path);
    if (result == 0 && recovery->arming.boot_id_address && recovery->vmcore.top_table &&
        !has_boot_id(&recovery->vmcore, &recovery->arming))
        return cst_fail(err, "it was armed in another boot than the one that crashed, so its code "
                             "is not this trace's; name the folder that was armed last");
    return result;
}

/* Once the trace is safe. */
static int disarm(const struct cst_recovery *recovery, struct cst_error *err)
{
    const char *root = recovery->topology->root;

    if (!cst_arming_has_devices(&recovery->arming, root))
        return 0;
    cst_arming_release_devices(root);
    return cst_journal_undo_saved(root, err);
}

/* ---- The snapshot ---- */

/* Where the file system has no links, the snapshot's writer makes a copy. */
static void link_into(struct cst_recording *rec, const char **path, const char *dir,
                      const char *name)
{
    char *target = cst_format("%s/%s", dir, name);

    if (!strchr(name, '/') && link(*path, target) == 0)
        *path = cst_keep(rec, target);
    free(target);
}

/* The clock was measured at --arm, which may be days before the trace's end. */
static void widen_slack(struct cst_recording *rec, const struct cst_arming *arming)
{
    if (!rec->clock.tied || !arming->drift)
        return;

    struct cst_glimpse ends = cst_probe_ends(rec);
    uint64_t latest = arming->since;

    CST_EACH (seen, ends.timestamps)
        latest = CST_MAX(latest, cst_clock_time(&rec->clock, seen->ticks));
    free(ends.timestamps.at);
    rec->clock.slack += ((latest - arming->since) / CST_SECOND + 1) * arming->drift;

    char *words =
        cst_timebase_words(&(struct cst_timebase){ .kind = CST_TIMEBASE_INDEPENDENT }, &rec->clock);

    cst_set_fact(rec, "timestamps", words);
    free(words);
}

static int write_snapshot(struct cst_recovery *recovery, const char *dir, struct cst_error *err)
{
    struct cst_recording *rec = recovery->rec;
    char *memory = cst_format("%s/memory", dir);
    int result = mkdir(memory, 0700) < 0 ? cst_fail_errno(err, "%s", memory)
                                         : cst_recheck_kernel_code(recovery, memory, err);

    CST_EACH (image, rec->images)
        if ((*image)->path && *(*image)->name == '[')
            link_into(rec, &(*image)->path, memory, basename((*image)->path));
    CST_EACH (buffer, rec->buffers) {
        char *name = cst_format("%s.bin", (*buffer)->name);

        link_into(rec, &(*buffer)->segments.at->path, dir, name);
        free(name);
    }
    free(memory);
    widen_slack(rec, &recovery->arming);
    cst_set_fact(rec, "ended by",
                 recovery->triggered   ? "--stop-on"
                 : recovery->same_boot ? "--recover"
                                       : "--stop-on, or the kernel's end");
    if (recovery->found_in)
        cst_set_fact(rec, "recovered from", recovery->found_in);
    return result < 0 ? -1 : cst_snapshot_write(rec, dir, err);
}

/* What is in the way is the user's, or from a run that failed. It is kept as NAME.earlier. */
static int move_up(const struct cst_staging *staging, const char *name, struct cst_error *err)
{
    char *earlier = cst_format("%s.earlier", name);

    renameat(staging->parent, name, staging->parent, earlier);
    free(earlier);
    if (renameat(staging->directory, name, staging->parent, name) < 0)
        return cst_fail_errno(err, "cannot write %s", name);
    return 0;
}

/* snapshot.ini comes when the rest is on the disk, and DIR/armed goes when that is. */
static int put_in_place(const struct cst_staging *staging, struct cst_error *err)
{
    struct cst_names names = cst_sysfs_list("", "%s", staging->path);
    struct stat folder;
    int result = 0;

    if (fstat(staging->parent, &folder) == 0)
        cst_hand_over_to(staging->path, folder.st_uid, folder.st_gid);
    if (cst_sysfs_exists("", "%s/.build-id", staging->path))
        CST_APPEND(names.list, cst_copy(".build-id"));
    CST_EACH (name, names.list)
        if (result == 0 && strcmp(*name, CST_SNAPSHOT_ROOT) != 0)
            result = move_up(staging, *name, err);
    cst_names_free(&names);
    if (result < 0 || syncfs(staging->directory) < 0 ||
        move_up(staging, CST_SNAPSHOT_ROOT, err) < 0 || syncfs(staging->directory) < 0)
        return result < 0 ? -1 : cst_fail_errno(err, "cannot write the snapshot to its disk");
    renameat(staging->parent, CST_ARMED_FOLDER, staging->directory, CST_ARMED_FOLDER);
    return 0;
}

static int assemble(struct cst_recovery *recovery, const char *dir, struct cst_error *err)
{
    char *stem = cst_format("%s/recovered", dir);
    struct cst_staging *staging = cst_staging_begin_scratch(stem, err);
    int result = staging ? write_snapshot(recovery, staging->path, err) : -1;

    if (result == 0)
        result = put_in_place(staging, err);
    if (result < 0 && staging)
        cst_staging_explain(staging, err);
    cst_staging_abandon(staging);
    free(stem);
    if (result < 0)
        return cst_wrap(err, "the trace is saved, so mend this and run --recover again");
    sync(); /* in a crash kernel, a reset may be next */
    return 0;
}

static int report(const struct cst_recovery *recovery, const char *dir, struct cst_error *err)
{
    const struct cst_recording *rec = recovery->rec;
    uint64_t size = 0;

    CST_EACH (problem, rec->problems)
        cst_say("%s", problem->message);
    CST_EACH (buffer, rec->buffers)
        size += cst_buffer_size(*buffer);
    if (!size)
        return cst_fail(err, "its sinks were empty; something else has read them");
    if (recovery->same_boot && recovery->found_in)
        cst_say(recovery->triggered ? "what --stop-on names has run, and the trace ends there"
                                    : "what --stop-on names was not seen to run");
    cst_say("wrote %s: %s of trace from %zu source%s%s%s", dir, cst_show_size(size).text,
            rec->sources.count, cst_plural(rec->sources.count),
            recovery->found_in ? ", found in " : "", recovery->found_in ? recovery->found_in : "");
    return 0;
}

static int recover(struct cst_recovery *recovery, const char *dir, struct cst_error *err)
{
    struct cst_error undo;

    if (read_armed(recovery, err) < 0 || open_vmcore(recovery, err) < 0 ||
        cst_fetch_trace(recovery, err) < 0)
        return -1;

    bool restored = disarm(recovery, &undo) >= 0;

    if (!restored)
        cst_say("%s", undo.message);
    if (assemble(recovery, dir, err) < 0)
        return -1;
    if (!recovery->same_boot && recovery->found_in)
        cst_forget_reserved_trace(recovery);
    if (report(recovery, dir, err) < 0)
        return -1;
    return restored ? 0 : cst_fail(err, "the snapshot is whole, but the devices are not put back");
}

int cst_recover(const char *dir, const struct cst_topology *topology, struct cst_error *err)
{
    if (cst_sysfs_exists("", "%s/" CST_SNAPSHOT_ROOT, dir)) {
        if (cst_sysfs_exists("", "%s/" CST_ARMING_NOTE, dir))
            return cst_fail(err, "--recover takes the folder that holds %s", dir);
        cst_say("%s has its trace already, and is left as it is", dir);
        return 0;
    }
    if (!cst_sysfs_exists("", "%s/" CST_ARMED_FOLDER, dir))
        return cst_fail(err, "%s is no folder that --arm has made; is its disk mounted?", dir);

    struct cst_recovery recovery = { topology, cst_format("%s/" CST_ARMED_FOLDER, dir),
                                     .vmcore.fd = -1 };
    int result = recover(&recovery, dir, err);

    cst_vmcore_close(&recovery.vmcore);
    cst_recording_free(recovery.rec);
    cst_arming_free(&recovery.arming);
    free(recovery.armed);
    return result < 0 ? cst_wrap(err, "--recover %s", dir) : 0;
}
