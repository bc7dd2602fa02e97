/* The lock that keeps captures apart, and the undo list that outlives a capture that is killed. */
#ifndef CST_CAPTURE_PLAN_JOURNAL_H
#define CST_CAPTURE_PLAN_JOURNAL_H

#include "capture/plan/plan.h"

#define CST_STATE_DIRECTORY "/run/cs-capture"

/* Returns a descriptor that holds the lock until it is closed, or -1. */
int cst_journal_lock(const char *root, struct cst_error *err);

/* The rest need the lock. */
int cst_journal_save(const char *root, const struct cst_steps *undo, struct cst_error *err);

/* Notes the unfinished snapshot's directory, for cst_journal_replay. NULL says that there is none.
 */
void cst_journal_note_unfinished(const char *root, const char *dir);

/* Runs every step even if some fail. */
int cst_steps_undo(const char *root, const struct cst_steps *undo, struct cst_error *err);

/* The same. Unless a step fails, the saved list is then dropped. */
int cst_journal_undo(const char *root, const struct cst_steps *undo, struct cst_error *err);

/* Runs the list that an earlier process saved. Returns 1 if there was one, 0 if not, or -1. */
int cst_journal_undo_saved(const char *root, struct cst_error *err);

/* The same for a run that was killed, and says so. */
int cst_journal_replay(const char *root, struct cst_error *err);

/* Runs a step that keeps no node open. Returns 0, or -1 and errno. */
int cst_step_run(const char *root, const struct cst_step *step);

#endif
