/* Which frames are left out of a path, because two runs that did the same differ in them. */
#ifndef CST_ANALYSIS_DIFF_NOISE_H
#define CST_ANALYSIS_DIFF_NOISE_H

#include "decode/analysis/stacks/stacks.h"

/* What a frame is to the path. */
enum cst_path_part {
    CST_COMPARED,
    CST_PASSED_OVER, /* outside --within, a stub, a thread's start, or unknown: its callees may be
                        compared */
    CST_LOADING,     /* the dynamic loader, and what it calls in libraries */
    CST_LEFT_OUT,    /* with all its callees */
};

struct cst_noise {
    struct cst_program *program;
    bool has_within;
    bool leaves_out_kernel;
    CST_LIST(uint8_t) natures; /* by routine ID */
};

/* The caller frees `natures.at`. */
struct cst_noise cst_noise_of(struct cst_program *program, const struct cst_selection *selection);

/* What a worker must know of a routine, to list the steps of its calls from compared code. */
bool cst_is_unsteady(struct cst_noise *noise, const struct cst_routine *routine);
bool cst_is_in_loader(struct cst_noise *noise, const struct cst_routine *routine);

/* `beneath` is the part of its caller, and `stub` the PLT entry that led to it, or NULL. */
enum cst_path_part cst_part_of(struct cst_noise *noise, const struct cst_stack *stack,
                               const struct cst_frame *frame, enum cst_path_part beneath,
                               const struct cst_routine *stub);

/* The same for an ordinary call at its caller's level, in a flow without --within. */
enum cst_path_part cst_part_of_call(struct cst_noise *noise, const struct cst_track *track,
                                    const struct cst_routine *routine, enum cst_path_part beneath,
                                    const struct cst_routine *stub);

#endif
