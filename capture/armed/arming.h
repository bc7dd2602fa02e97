/*
 * What --arm leaves for --recover. DIR/armed is a snapshot with no trace, and has this note beside
 * it. A copy of the note in /run keeps other captures off the devices.
 */
#ifndef CST_CAPTURE_ARMED_ARMING_H
#define CST_CAPTURE_ARMED_ARMING_H

#include "capture/hardware/survival.h"
#include "snapshot/recording.h"

#define CST_ARMING_NOTE "arming.json"

/* A problem of DIR/armed, for whoever decodes that folder, or a tar file that holds it. */
#define CST_NOT_RECOVERED                                                                          \
    "this capture is armed, and has no trace yet; on the board, run \"cs-capture --recover\" on "  \
    "its folder"

struct cst_armed_sink {
    const char *name;
    uint64_t address; /* of its registers, since another boot may number the sinks otherwise */
    enum cst_survival survival;
    uint64_t buffer, size; /* `buffer` is an ETR's DBA */
};

struct cst_arming {
    const char *folder; /* absolute */
    const char *boot_id;
    uint64_t boot_id_address; /* of the kernel's own copy; 0 if it has no symbol */
    uint64_t since;           /* when the trace began */
    uint64_t drift;           /* ns by which the clock's slack grows in each second after that */
    CST_LIST(struct cst_armed_sink) sinks; /* in the order of the snapshot's buffers */

    /*
     * The cycle count threshold, chosen at random. Every sync point repeats it, so it tells this
     * trace from any other that a later boot may find.
     */
    uint32_t signature;
    void *document; /* holds the texts of one that was read */
};

/* Both are of the folder DIR/armed. Free `arming` even after a failure. */
int cst_arming_write(const struct cst_arming *arming, const char *dir, struct cst_error *err);
int cst_arming_read(struct cst_arming *arming, const char *dir, struct cst_error *err);
void cst_arming_free(struct cst_arming *arming);

/* The rest need the journal's lock. */
int cst_arming_take_devices(const struct cst_arming *arming, const char *root,
                            struct cst_error *err);
bool cst_arming_has_devices(const struct cst_arming *arming, const char *root);
void cst_arming_release_devices(const char *root);

/*
 * Fails if an armed capture has the devices; its undo list must then be left alone. With
 * `restoring`, one whose folder has been removed is given up.
 */
int cst_guard_not_armed(const char *root, bool restoring, struct cst_error *err);

/* Replaces the value of a fact, or adds it. */
void cst_set_fact(struct cst_recording *rec, const char *name, const char *value);

#endif
