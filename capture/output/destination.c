#include "capture/output/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/file.h"
#include "common/say.h"
#include "snapshot/archive/pack.h"
#include "snapshot/archive/scratch.h"
#include "snapshot/directory.h"

enum {
    OPEN_DIRECTORIES = 8
};

static const struct tar_kind {
    const char *suffix;
    bool compressed;
} tar_kinds[] = { { ".tar", false }, { ".tar.zst", true }, { ".tzst", true } };

/* NULL for a directory, or "-". */
static const struct tar_kind *tar_kind_of(const char *output)
{
    size_t length = strlen(output);

    for (const struct tar_kind *kind = tar_kinds; kind < tar_kinds + CST_LENGTH(tar_kinds); kind++)
        if (length >= strlen(kind->suffix) &&
            !strcasecmp(output + length - strlen(kind->suffix), kind->suffix))
            return kind;
    return NULL;
}

bool cst_destination_is_folder(const char *output)
{
    return strcmp(output, "-") != 0 && !tar_kind_of(output);
}

static uint32_t invoker(const char *variable)
{
    const char *text = geteuid() == 0 ? getenv(variable) : NULL;
    uint64_t id;

    return text && cst_parse_number(text, &id) && id < UINT32_MAX ? (uint32_t)id : UINT32_MAX;
}

/* Another user's link could have root replace a directory anywhere, and hand it over. */
static int check_not_a_strangers_link(const char *output, struct cst_error *err)
{
    char *path = cst_without_final_slash(output);
    struct stat status;
    bool foreign = lstat(path, &status) == 0 && S_ISLNK(status.st_mode) && status.st_uid &&
                   status.st_uid != geteuid() && status.st_uid != invoker("SUDO_UID");

    free(path);
    return foreign ? cst_fail(err, "%s is a link that user %u made; give -o another name", output,
                              (unsigned)status.st_uid)
                   : 0;
}

/* A board's disk may be full, slow or read-only. */
static const char *roomiest_folder_in_memory(void)
{
    static const char *const folders[] = { "/dev/shm", "/tmp", "/run" };
    const char *best = cst_temporary_folder();
    uint64_t most = 0;

    for (size_t i = 0; i < CST_LENGTH(folders); i++) {
        struct statfs system;

        if (statfs(folders[i], &system) < 0 || system.f_type != TMPFS_MAGIC ||
            access(folders[i], W_OK) < 0 || system.f_bavail <= most)
            continue;
        best = folders[i];
        most = system.f_bavail;
    }
    return best;
}

struct cst_staging *cst_destination_begin(const struct cst_request *request, struct cst_error *err)
{
    if (request->link >= 0 || request->tar_stream >= 0) {
        char *stem = cst_format("%s/cs-snapshot", request->link >= 0 ? roomiest_folder_in_memory()
                                                                     : cst_temporary_folder());
        struct cst_staging *staging = cst_staging_begin_scratch(stem, err);

        free(stem);
        return staging;
    }
    if (check_not_a_strangers_link(request->output, err) < 0)
        return NULL;
    return tar_kind_of(request->output)
               ? cst_staging_begin_file(request->output, err)
               : cst_staging_begin(request->output, CST_SNAPSHOT_ROOT, err);
}

int cst_check_numbering(const struct cst_request *request, struct cst_error *err)
{
    if (!strcmp(request->output, "-"))
        return cst_fail(err, "SIGUSR1 is ignored, since -o - has room for only one snapshot");
    if (request->host && cst_request_streams(request))
        return cst_fail(err, "SIGUSR1 is ignored, since the board no longer has the earlier trace");
    return 0;
}

/* nftw() passes no context. */
static uint32_t new_user, new_group;

/* The directory goes last, so that its new owner cannot change what is in it meanwhile. */
static int hand_entry_over(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)kind, (void)place;
    if (!S_ISLNK(status->st_mode))
        chmod(path, status->st_mode & S_IRWXU);
    /* Some file systems have no owners; the snapshot is then root's alone. */
    return lchown(path, new_user, new_group) < 0 && errno == ENOENT;
}

void cst_hand_over_to(const char *path, uint32_t user, uint32_t group)
{
    new_user = user;
    new_group = group;
    nftw(path, hand_entry_over, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
}

static void hand_over(const char *path)
{
    cst_hand_over_to(path, invoker("SUDO_UID"), invoker("SUDO_GID"));
}

char *cst_destination_rescue(struct cst_staging *staging)
{
    hand_over(staging->path);
    return cst_staging_rescue(staging);
}

/* The directory stays ours, since it is yet to be removed. */
static int pack_file(const char *output, const struct cst_staging *staging, struct cst_error *err)
{
    const struct tar_kind *kind = tar_kind_of(output);
    const char *name = basename(output);
    char *stem = cst_format("%.*s", (int)(strlen(name) - strlen(kind->suffix)), name);
    char *path = cst_format("%s/" CST_STAGED_FILE_NAME, staging->path);
    cst_members members = { 0 };
    int fd = -1, result = cst_members_list(&members, staging->path, err);

    if (result == 0 &&
        (fd = cst_member_create(staging->directory, CST_STAGED_FILE_NAME, O_EXCL, err)) < 0)
        result = -1;
    if (result == 0)
        result = cst_pack(&members, stem[strspn(stem, ".")] ? stem : "snapshot", kind->compressed,
                          fd, err);
    if (fd >= 0 && close(fd) < 0 && result == 0)
        result = cst_fail_errno(err, "cannot write %s", output);
    if (result == 0)
        hand_over(path);
    else
        unlink(path);
    cst_members_free(&members);
    free(path);
    free(stem);
    return result;
}

static int pack_stream(int fd, const struct cst_staging *staging, struct cst_error *err)
{
    cst_members members = { 0 };
    int result = cst_members_list(&members, staging->path, err) < 0
                     ? -1
                     : cst_pack(&members, "snapshot", false, fd, err);

    cst_members_free(&members);
    return result;
}

char *cst_destination_deliver(const struct cst_request *request, struct cst_staging *staging,
                              bool numbered, struct cst_error *err)
{
    char *kept = NULL;
    int result = 0;

    if (staging->staged == CST_STAGED_DIRECTORY)
        hand_over(staging->path);
    else if (staging->staged == CST_STAGED_FILE)
        result = pack_file(request->output, staging, err);
    else
        result = pack_stream(request->tar_stream, staging, err);
    if (result < 0) {
        cst_wrap(err, "the snapshot is left unpacked in %s",
                 kept = cst_destination_rescue(staging));
        free(kept);
        return NULL;
    }
    if (staging->staged == CST_STAGED_NOTHING) {
        cst_staging_abandon(staging);
        return cst_copy("standard output");
    }

    char *name = cst_copy(numbered ? staging->target : request->output);

    if (cst_staging_commit(staging, &kept, err) < 0) {
        free(name);
        return NULL;
    }
    if (kept)
        cst_say("the earlier %s is kept as %s", name, basename(kept));
    free(kept);
    return name;
}
