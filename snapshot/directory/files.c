/* From the file names in a snapshot to files on this machine. */
#include <ctype.h>
#include <dirent.h>
#include <unistd.h>

#include "common/file.h"
#include "snapshot/directory.h"
#include "snapshot/directory/reader.h"

uint64_t cst_name_key(struct cst_reader *reader, const char *name)
{
    char *folded = cst_copy(name);

    for (char *at = folded; *at; at++)
        *at = (char)tolower((unsigned char)*at);

    const char *kept = cst_keep(reader->rec, folded);

    free(folded);
    return (uintptr_t)kept;
}

/* The one entry of `folder` that is `name` in some letter case, or else `name`. */
static const char *spelling_in(struct cst_reader *reader, const char *folder, const char *name)
{
    static const char several[] = "";
    uint64_t folder_key = (uintptr_t)cst_keep(reader->rec, folder);

    if (!cst_table_get(&reader->listings, folder_key, 0)) {
        DIR *dir = opendir(folder);

        cst_table_put(&reader->listings, folder_key, 0, reader);
        for (struct dirent *entry; dir && (entry = readdir(dir));) {
            uint64_t key = cst_name_key(reader, entry->d_name);
            bool seen = cst_table_get(&reader->listings, folder_key, key);

            cst_table_put(&reader->listings, folder_key, key,
                          (void *)(seen ? several : cst_keep(reader->rec, entry->d_name)));
        }
        if (dir)
            closedir(dir);
    }

    const char *found = cst_table_get(&reader->listings, folder_key, cst_name_key(reader, name));

    return found && found != several ? found : name;
}

const char *cst_locate(struct cst_reader *reader, const char *name)
{
    char *parts = cst_format("%.4096s", name), *rest = parts;
    char *path = cst_copy(*name == '/' ? "" : reader->dir);
    bool exists = true;

    for (const char *part; (part = strsep(&rest, "/\\"));) {
        if (!*part || !strcmp(part, "."))
            continue;

        char *longer = cst_format("%s/%s", path, part);

        if (exists && access(longer, F_OK) < 0) {
            free(longer);
            longer = cst_format("%s/%s", path, spelling_in(reader, path, part));
            exists = access(longer, F_OK) == 0;
        }
        free(path);
        path = longer;
    }

    const char *kept = cst_keep(reader->rec, path);

    free(path);
    free(parts);
    return kept;
}

bool cst_usable(struct cst_reader *reader, const char *path, uint64_t *size, struct cst_error *why)
{
    int fd = cst_file_open(path, size, why);

    if (fd < 0)
        return false;
    close(fd);
    if (!size)
        CST_APPEND(reader->rec->description_files, path);

    char *real = realpath(path, NULL);

    if (!real || !cst_path_within(real, reader->real_dir))
        cst_add_problem(reader->rec, CST_PROBLEM_OUTSIDE_FILE,
                        "the snapshot uses %s, which is outside its directory", real ? real : path);
    free(real);
    return true;
}

struct cst_ini *cst_reader_ini(struct cst_reader *reader, const char *name)
{
    const char *path = cst_locate(reader, name);

    return cst_usable(reader, path, NULL, reader->err) ? cst_ini_read(path, reader->err) : NULL;
}

int cst_snapshot_check_contained(const struct cst_recording *rec, struct cst_error *err)
{
    CST_EACH (problem, rec->problems)
        if (problem->code == CST_PROBLEM_OUTSIDE_FILE)
            return cst_fail(err,
                            "%s, and an export would pass its contents on; if that is meant, copy "
                            "the file into %s and name it there",
                            problem->message, rec->path);
    return 0;
}
