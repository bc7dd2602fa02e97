/* splice: a perf.data with other trace in place of its own. */
#include "decode/export/perf/splice.h"

#include "common/say.h"
#include "decode/job/views.h"

static int open_target(struct cst_splice *splice, struct cst_error *err)
{
    const char *path = splice->request->into;
    struct cst_perf_file *file = cst_perf_open(path, err);
    struct cst_perf_contents *into = &splice->into;

    if (!file)
        return -1;
    if (cst_perf_gather(into, file, cst_recording_new(path, "perf.data"), err) < 0)
        return cst_wrap(err, "%s", path);
    if (into->metadata.is_spe)
        return cst_fail(
            err, "%s holds Arm SPE samples, and no trace to replace; use export --to perf", path);
    if (file->damage || file->features_lost)
        return cst_fail(err, "%s: %s; splice into a whole file", path,
                        file->damage ? file->damage : "the file is cut off after its records");
    if (file->swapped)
        return cst_fail(err, "%s is big-endian, which cannot be written; use export --to perf",
                        path);
    if (!into->attr || !(into->attr->flags & CST_PERF_SAMPLE_ID_ALL) || !into->attr->ids.size)
        return cst_fail(err, "%s has no cs_etm event whose records carry IDs; use export --to perf",
                        path);
    cst_perf_fill_recording(into);
    splice->into_program = cst_program_open(into->rec);
    if (cst_same_file(file->path, splice->request->output))
        return cst_fail(err, "%s is part of the input; give -o another name", file->path);
    return 0;
}

static int open_trace(struct cst_splice *splice, struct cst_job *job, struct cst_error *err)
{
    struct cst_input *input = cst_job_open(job, 0, err);

    if (!input)
        return -1;
    splice->rec = input->recording;
    splice->program = input->program;
    return 0;
}

static int check_pair(const struct cst_splice *splice, struct cst_error *err)
{
    enum cst_protocol theirs = splice->into.metadata.units.at[0].protocol;
    enum cst_protocol ours = splice->layout.sources.at[0]->protocol;
    const struct cst_gap_sum *damage = &splice->survey.counts.gaps[CST_GAP_DAMAGED];
    bool borrows_registers =
        !strcmp(splice->rec->format, "raw") && !splice->request->options->input.board;
    uint64_t bytes = 0;

    CST_EACH (count, splice->survey.bytes)
        bytes += *count;
    if (cst_speaks_etm4(ours) != cst_speaks_etm4(theirs))
        return cst_fail(err,
                        "the trace is %s, and the perf.data is from a machine with %s; export "
                        "--to perf needs no perf.data",
                        cst_protocol_name(ours), cst_protocol_name(theirs));
    if (borrows_registers && damage->size > bytes / 2)
        return cst_fail(err, "most of the dump does not parse with the perf.data's registers, so "
                             "other trace units made it; name their board with --board");
    return 0;
}

static void copy_record(void *context, const struct cst_perf_record *record)
{
    struct cst_splice *splice = context;

    switch (record->type) {
    case PERF_RECORD_ITRACE_START: /* these tell of the trace that is replaced */
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
    case PERF_RECORD_AUX:
    case PERF_RECORD_AUX_OUTPUT_HW_ID:
    case CST_PERF_AUXTRACE_INFO:
    case CST_PERF_AUXTRACE:
    case CST_PERF_TIME_CONV:
    case CST_PERF_FINISHED_ROUND: /* it promises that no earlier time will follow */
    case CST_PERF_ATTR:           /* this and the rest are a pipe's header */
    case CST_PERF_TRACING_DATA:
    case CST_PERF_BUILD_ID:
    case CST_PERF_FEATURE:
        return;
    default:
        if (record->type <= CST_PERF_COMPRESSED2 && cst_splice_keeps(splice, record))
            cst_perf_write(&splice->writer, record->bytes, record->size);
    }
}

static void copy_features(struct cst_splice *splice)
{
    struct cst_bytes *features = splice->writer.features;
    const struct cst_bytes absent = { 0 };
    int last_cpu = 0;

    memcpy(features, splice->into.file->features, CST_PERF_FEATURE_SIMPLEPERF * sizeof *features);
    features[CST_PERF_FEATURE_COMPRESSED] = features[CST_PERF_FEATURE_DIRECTORY] = absent;
    CST_EACH (unit, splice->into.metadata.units)
        last_cpu = CST_MAX(last_cpu, unit->cpu);
    /* perf would look a further CPU up beyond the end of this table. */
    CST_EACH (unit, splice->layout.metadata.units)
        if (unit->cpu > last_cpu)
            features[CST_PERF_FEATURE_TOPOLOGY] = features[CST_PERF_FEATURE_CPU_COUNT] = absent;
}

static int write_result(struct cst_splice *splice, struct cst_error *err)
{
    const struct cst_perf_contents *into = &splice->into;
    struct cst_perf_file *file = into->file;

    CST_EACH (attr, file->attrs) {
        if ((*attr)->type != into->metadata.pmu_type)
            continue;
        (*attr)->config = cst_perf_event_config(&splice->layout, (*attr)->config);
        if (splice->survey.privileged)
            (*attr)->flags &= ~(uint64_t)CST_PERF_EXCLUDE_KERNEL;
    }
    splice->layout.per_thread |= !(into->attr->sample_type & PERF_SAMPLE_CPU);
    if (cst_perf_writer_open(&splice->writer, splice->request->output, file->attrs.at,
                             file->attrs.count, into->attr, err) < 0)
        return -1;
    copy_features(splice);
    cst_perf_write_units(&splice->writer, &splice->layout, into->metadata.pmu_type);
    cst_splice_write_code(splice); /* first, as perf may decode when it meets an EXIT record */
    cst_perf_walk(file, copy_record, splice);
    if (cst_perf_write_trace(&splice->writer, &splice->layout, err) < 0)
        return -1;
    return cst_perf_writer_commit(&splice->writer, err);
}

static int run(struct cst_splice *splice, struct cst_job *job, struct cst_error *err)
{
    const struct cst_job_request *request = splice->request;
    uint64_t bytes = 0;

    if (open_target(splice, err) < 0 || open_trace(splice, job, err) < 0 ||
        cst_survey_trace(&splice->survey, splice->program, request, err) < 0 ||
        cst_perf_lay_out(&splice->layout, &splice->survey, err) < 0)
        return -1;
    if (check_pair(splice, err) < 0 || cst_splice_match_code(splice, err) < 0)
        return cst_wrap(err, "%s cannot go into %s", splice->rec->path, request->into);
    if (write_result(splice, err) < 0)
        return -1;
    cst_survey_warn(&splice->survey);
    for (size_t i = 0; i < splice->layout.active; i++)
        bytes += splice->survey.bytes.at[splice->layout.sources.at[i]->index];
    cst_say("wrote %s, with %s of trace from %zu CPU%s", request->output, cst_show_size(bytes).text,
            splice->layout.active, splice->layout.active > 1 ? "s" : "");
    return 0;
}

int cst_view_splice(struct cst_job *job, struct cst_error *err)
{
    struct cst_splice splice = { .request = job->request };
    int result = run(&splice, job, err);

    cst_perf_writer_abandon(&splice.writer);
    cst_table_free(&splice.redefined);
    cst_perf_layout_free(&splice.layout);
    cst_survey_free(&splice.survey);
    cst_program_close(splice.into_program);
    cst_perf_release(&splice.into);
    cst_recording_free(splice.into.rec);
    cst_perf_close(splice.into.file);
    return result;
}
