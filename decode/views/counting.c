#include "decode/views/counting.h"

struct cst_heat *cst_input_count(struct cst_input *input, bool with_targets, struct cst_error *err)
{
    struct cst_heat *heat = cst_heat_open(input->program, input->symbols, with_targets);

    cst_flow_show_progress(input->flow);
    if (cst_flow_drain(input->flow, heat, NULL, err) == 0)
        return heat;
    cst_heat_close(heat);
    return NULL;
}

struct cst_heat *cst_job_count(struct cst_job *job, size_t i, bool with_targets,
                               struct cst_input **input, struct cst_error *err)
{
    *input = cst_job_decode(job, i, err);
    return *input ? cst_input_count(*input, with_targets, err) : NULL;
}

bool cst_image_is_chosen(const struct cst_job *job, const struct cst_image *image)
{
    const char *wanted = job->request->image;
    const char *paths[] = { image->name, image->path, image->elf_path };

    for (size_t i = 0; wanted && i < CST_LENGTH(paths); i++)
        if (paths[i] && !strcmp(basename(paths[i]), basename(wanted)))
            return true;
    return !wanted;
}
