#include "capture/plan/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/hardware/guard.h"
#include "common/lines.h"
#include "common/output.h"
#include "common/say.h"
#include "common/staging.h"

#define JOURNAL CST_STATE_DIRECTORY "/undo"
#define UNFINISHED CST_STATE_DIRECTORY "/unfinished" /* a link */
#define HEADING "cs-capture-undo 2"

/* Each line is such a word, a path, and for a write its value. */
static const char *const words[CST_ACTION_COUNT] = {
    [CST_WRITE] = "write", [CST_RELEASE] = "release", [CST_REMOVE_DIRECTORY] = "rmdir"
};

int cst_step_run(const char *root, const struct cst_step *step)
{
    if (step->action == CST_WRITE)
        return cst_sysfs_write(root, step->path, step->value);

    char *path = cst_format("%s%s", root, step->path);
    int result = step->action == CST_MAKE_DIRECTORY     ? mkdir(path, 0755)
                 : step->action == CST_REMOVE_DIRECTORY ? rmdir(path)
                                                        : open(path, O_RDONLY | O_NONBLOCK);
    int cause = errno;

    if (step->action == CST_RELEASE && result >= 0)
        result = close(result);
    free(path);
    errno = cause;
    return result;
}

static int open_lock(const char *root)
{
    static const char *const folders[] = { "/run", CST_STATE_DIRECTORY };

    for (size_t i = 0; i < CST_LENGTH(folders); i++) {
        char *folder = cst_format("%s%s", root, folders[i]);
        int cause = mkdir(folder, i ? 0700 : 0755) < 0 ? errno : 0;

        free(folder);
        errno = cause;
        if (cause && cause != EEXIST)
            return -1;
    }

    char *path = cst_format("%s" CST_STATE_DIRECTORY "/lock", root);
    int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600), cause = errno;

    free(path);
    errno = cause;
    return fd;
}

int cst_journal_lock(const char *root, struct cst_error *err)
{
    int fd = open_lock(root);
    /* Unlike flock's, this lock is not shared with the child that becomes the command. */
    struct flock lock = { .l_type = F_WRLCK };

    if (fd < 0 && (errno == EACCES || errno == EPERM))
        return cst_fail(err, "only root can drive the trace devices; run this with sudo");
    if (fd < 0)
        return cst_fail_errno(err, "cannot keep the undo list in %s" CST_STATE_DIRECTORY, root);
    if (fcntl(fd, F_SETLK, &lock) == 0)
        return fd;
    fcntl(fd, F_GETLK, &lock);
    close(fd);
    return cst_fail(err,
                    "another cs-capture (process %d) is using the trace devices, so they are left "
                    "alone; wait for it to end",
                    (int)lock.l_pid);
}

int cst_journal_save(const char *root, const struct cst_steps *undo, struct cst_error *err)
{
    char *path = cst_format("%s" JOURNAL, root);
    struct cst_output *out = cst_output_open(path, err);

    free(path);
    if (out) {
        cst_put_format(out, HEADING "\nboot %s", cst_boot_id(root).text);
        CST_EACH (step, undo->list)
            cst_put_format(out, "\n%s%s %s %s", step->optional ? "try " : "", words[step->action],
                           step->path, step->value ? step->value : "");
        cst_put_text(out, "\n");
    }
    if (!out || cst_output_commit(out, err) < 0)
        return cst_wrap(err, "nothing was touched, since the undo list cannot be saved");
    return 0;
}

static void drop(const char *root)
{
    char *path = cst_format("%s" JOURNAL, root);

    unlink(path);
    free(path);
}

int cst_steps_undo(const char *root, const struct cst_steps *undo, struct cst_error *err)
{
    int result = 0;

    CST_EACH (step, undo->list) {
        bool failed = true;

        for (int attempt = 0; failed && attempt < 2; attempt++)
            failed = cst_step_run(root, step) < 0 && errno != ENOENT && step->action == CST_WRITE &&
                     !(step->optional && errno == EINVAL);
        if (failed && result == 0)
            result = cst_fail_errno(err,
                                    "the devices are not all as they were, so run "
                                    "\"cs-capture --restore\"; cannot write %s to %s",
                                    step->value, step->path);
    }
    return result;
}

int cst_journal_undo(const char *root, const struct cst_steps *undo, struct cst_error *err)
{
    if (cst_steps_undo(root, undo, err) < 0)
        return -1;
    drop(root);
    return 0;
}

static bool is_ours_to_touch(const char *path)
{
    static const char *const places[] = { CST_DEVICES "/", "/dev/", "/sys/kernel/config/",
                                          "/sys/devices/system/cpu/" };
    const char *upwards = strstr(path, "/..");

    for (size_t i = 0; i < CST_LENGTH(places); i++)
        if (!strncmp(path, places[i], strlen(places[i])))
            return !upwards || !strcmp(upwards, "/" CST_POWER_CONTROL);
    return false;
}

static bool parse_step(char *line, struct cst_steps *steps)
{
    const char *word = cst_next_word(&line);
    struct cst_step step = { .optional = !strcmp(word, "try") };

    word = step.optional ? cst_next_word(&line) : word;
    while (step.action < CST_ACTION_COUNT &&
           (!words[step.action] || strcmp(words[step.action], word) != 0))
        step.action++;

    const char *path = cst_next_word(&line);

    if (step.action == CST_ACTION_COUNT || !is_ours_to_touch(path))
        return false;
    step.path = cst_copy(path);
    step.value = cst_copy(line);
    CST_APPEND(steps->list, step);
    return true;
}

/* What follows `word` on the next line, or NULL if the line is another. */
static const char *expect_line(struct cst_lines *lines, const char *word)
{
    char *line = cst_lines_next(lines);

    return line && !strcmp(cst_next_word(&line), word) ? line : NULL;
}

static int replay(const char *root, const char *path, struct cst_lines *lines,
                  struct cst_error *err)
{
    const char *heading = cst_lines_next(lines), *boot = expect_line(lines, "boot");
    struct cst_steps steps = { 0 };
    bool sound = heading && !strcmp(heading, HEADING) && boot;
    int result = 0;

    for (char *line; sound && (line = cst_lines_next(lines));)
        sound = parse_step(line, &steps);
    if (!sound) {
        result = cst_fail(err, "%s:%u: this is not an undo list; check the devices, and remove it",
                          path, lines->number);
    } else if (strcmp(boot, cst_boot_id(root).text) != 0) {
        drop(root); /* the reboot has undone it */
    } else if (cst_guard_no_reader(root, err) < 0 || cst_journal_undo(root, &steps, err) < 0) {
        result = -1;
    } else {
        result = 1;
    }
    cst_steps_free(&steps);
    return result;
}

void cst_journal_note_unfinished(const char *root, const char *dir)
{
    char *link = cst_format("%s" UNFINISHED, root);

    unlink(link);
    if (dir && symlink(dir, link) < 0)
        cst_say("cannot write %s, so %s will stay if this capture is killed", link, dir);
    free(link);
}

/* Returns whether there was one. */
static bool rescue_unfinished(const char *root)
{
    char *link = cst_format("%s" UNFINISHED, root), dir[PATH_MAX] = "";
    bool noted = readlink(link, dir, sizeof dir - 1) > 0;
    char *rescued = noted ? cst_staging_rescue_leftover(dir) : NULL;

    if (rescued)
        cst_say("the trace that a killed capture had drained is in %s; cs-decode reads its .bin "
                "files with --board",
                rescued);
    unlink(link);
    free(rescued);
    free(link);
    return rescued;
}

int cst_journal_undo_saved(const char *root, struct cst_error *err)
{
    if (!cst_sysfs_exists(root, JOURNAL))
        return 0;

    char *path = cst_format("%s" JOURNAL, root);
    struct cst_lines lines;
    int result = cst_lines_read(&lines, path, err);

    if (result == 0) {
        result = replay(root, path, &lines, err);
        free(lines.text);
    }
    free(path);
    return result;
}

int cst_journal_replay(const char *root, struct cst_error *err)
{
    bool rescued = rescue_unfinished(root);
    int result = cst_journal_undo_saved(root, err);

    if (result > 0)
        cst_say("restored the devices after a capture that was killed");
    return result ? result : rescued;
}
