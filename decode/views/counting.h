/* For the views that need nothing of an input but how often each instruction ran. */
#ifndef CST_VIEWS_COUNTING_H
#define CST_VIEWS_COUNTING_H

#include "decode/flow/heat.h"
#include "decode/views/job.h"

/* Decodes an input to its end. Returns NULL on failure; the caller closes the result. */
struct cst_heat *cst_input_count(struct cst_input *input, bool with_targets, struct cst_error *err);

/* The same for input i, which it opens. */
struct cst_heat *cst_job_count(struct cst_job *job, size_t i, bool with_targets,
                               struct cst_input **input, struct cst_error *err);

/* True without --image, and for the image that it names; only the file names are compared. */
bool cst_image_is_chosen(const struct cst_job *job, const struct cst_image *image);

#endif
