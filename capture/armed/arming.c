#include "capture/armed/arming.h"

#include <jansson.h>
#include <unistd.h>

#include "capture/plan/journal.h"
#include "common/lines.h"
#include "common/output.h"
#include "snapshot/directory.h"

enum {
    VERSION = 1
};

/* Numbers are kept as JSON's signed ones, so a kernel address is negative there. */
int cst_arming_write(const struct cst_arming *arming, const char *dir, struct cst_error *err)
{
    json_t *sinks = json_array();

    CST_EACH (sink, arming->sinks)
        json_array_append_new(
            sinks, json_pack("{ss sI si sI sI}", "name", sink->name, "address",
                             (json_int_t)sink->address, "survival", (int)sink->survival, "buffer",
                             (json_int_t)sink->buffer, "size", (json_int_t)sink->size));

    json_t *note = json_pack("{si so ss sI sI sI si so}", "version", VERSION, "folder",
                             json_string_nocheck(arming->folder), "boot_id", arming->boot_id,
                             "boot_id_address", (json_int_t)arming->boot_id_address, "since",
                             (json_int_t)arming->since, "drift", (json_int_t)arming->drift,
                             "signature", (int)arming->signature, "sinks", sinks);
    char *path = cst_format("%s/" CST_ARMING_NOTE, dir), *text = json_dumps(note, JSON_INDENT(1));
    struct cst_output *out = text ? cst_output_open(path, err) : NULL;

    if (!text)
        cst_fail(err, "%s is not UTF-8; give -o another name", arming->folder);
    if (out)
        cst_put_format(out, "%s\n", text);
    json_decref(note);
    free(text);
    free(path);
    return out ? cst_output_commit(out, err) : -1;
}

static bool unpack_sink(json_t *item, struct cst_arming *arming, json_error_t *error)
{
    json_int_t address, buffer, size;
    const char *name;
    int survival;

    if (json_unpack_ex(item, error, 0, "{ss sI si sI sI}", "name", &name, "address", &address,
                       "survival", &survival, "buffer", &buffer, "size", &size) < 0)
        return false;
    CST_APPEND(arming->sinks,
               (struct cst_armed_sink){ name, (uint64_t)address, (enum cst_survival)survival,
                                        (uint64_t)buffer, (uint64_t)size });
    return true;
}

static bool unpack(json_t *note, struct cst_arming *arming, json_error_t *error)
{
    json_int_t address, since, drift;
    int signature;
    json_t *sinks;

    if (json_unpack_ex(note, error, 0, "{ss ss sI sI sI si so}", "folder", &arming->folder,
                       "boot_id", &arming->boot_id, "boot_id_address", &address, "since", &since,
                       "drift", &drift, "signature", &signature, "sinks", &sinks) < 0)
        return false;
    arming->boot_id_address = (uint64_t)address;
    arming->since = (uint64_t)since;
    arming->drift = (uint64_t)drift;
    arming->signature = (uint32_t)signature;
    for (size_t i = 0; i < json_array_size(sinks); i++)
        if (!unpack_sink(json_array_get(sinks, i), arming, error))
            return false;
    return true;
}

int cst_arming_read(struct cst_arming *arming, const char *dir, struct cst_error *err)
{
    char *path = cst_format("%s/" CST_ARMING_NOTE, dir);
    struct cst_lines lines;
    json_error_t error;
    int result = cst_lines_read(&lines, path, err);

    *arming = (struct cst_arming){ 0 };
    if (result == 0) {
        json_t *note = arming->document = json_loads(lines.text, 0, &error);

        if (json_integer_value(json_object_get(note, "version")) > VERSION)
            result = cst_fail(err, "%s is from a later cs-capture; use that one", path);
        else if (!note || !unpack(note, arming, &error))
            result = cst_fail(err, "%s is damaged: %s; restore the file", path, error.text);
        free(lines.text);
    }
    free(path);
    return result;
}

void cst_arming_free(struct cst_arming *arming)
{
    json_decref(arming->document);
    free(arming->sinks.at);
}

int cst_arming_take_devices(const struct cst_arming *arming, const char *root,
                            struct cst_error *err)
{
    char *dir = cst_format("%s" CST_STATE_DIRECTORY, root);
    int result = cst_arming_write(arming, dir, err);

    free(dir);
    return result;
}

/* Returns whether a capture of this boot has the devices. Free `holder` either way. */
static bool read_holder(struct cst_arming *holder, const char *root)
{
    char *dir = cst_format("%s" CST_STATE_DIRECTORY, root);
    struct cst_error ignored;
    bool found = cst_arming_read(holder, dir, &ignored) == 0 && holder->boot_id &&
                 !strcmp(holder->boot_id, cst_boot_id(root).text);

    free(dir);
    return found;
}

bool cst_arming_has_devices(const struct cst_arming *arming, const char *root)
{
    struct cst_arming holder;
    bool same = read_holder(&holder, root) && !strcmp(holder.boot_id, arming->boot_id) &&
                holder.since == arming->since;

    cst_arming_free(&holder);
    return same;
}

void cst_arming_release_devices(const char *root)
{
    char *path = cst_format("%s" CST_STATE_DIRECTORY "/" CST_ARMING_NOTE, root);

    unlink(path);
    free(path);
}

int cst_guard_not_armed(const char *root, bool restoring, struct cst_error *err)
{
    struct cst_arming holder;
    int result = 0;

    if (read_holder(&holder, root) &&
        (!restoring ||
         cst_sysfs_exists("", "%s/" CST_ARMED_FOLDER "/" CST_ARMING_NOTE, holder.folder)))
        result = cst_fail(err,
                          "the capture in %s is armed, so the trace devices are left alone. "
                          "--recover of that folder ends it; to give it up, remove the folder and "
                          "run \"cs-capture --restore\"",
                          holder.folder);
    else
        cst_arming_release_devices(root);
    cst_arming_free(&holder);
    return result;
}

void cst_set_fact(struct cst_recording *rec, const char *name, const char *value)
{
    CST_EACH (fact, rec->facts)
        if (!strcmp(fact->name, name)) {
            fact->value = cst_keep(rec, value);
            return;
        }
    cst_add_fact(rec, name, value);
}
