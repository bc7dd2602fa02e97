#include "decode/job/caveats.h"

struct cst_counts cst_job_counts(const struct cst_job *job)
{
    struct cst_counts sum = job->closed.counts;

    CST_EACH (input, job->inputs)
        cst_add_input_counts(&sum, job, *input);
    return sum;
}

char *cst_describe_decoded(const struct cst_counts *counts)
{
    double undecoded = cst_undecoded_share(counts);
    uint64_t losses = counts->losses;
    char *share = undecoded > 0 ? cst_format("%s of the traced branches could not be followed",
                                             cst_show_share(undecoded).text)
                                : cst_copy("every traced branch was followed");
    char *text = losses ? cst_format("%s, and trace is missing in %s place%s", share,
                                     cst_show_count(losses).text, cst_plural(losses))
                        : cst_copy(share);

    free(share);
    return text;
}

void cst_put_json_counts(struct cst_output *out, const struct cst_counts *counts)
{
    cst_put_text(out, "\"instructions\":");
    cst_put_decimal(out, counts->instructions);
    cst_put_format(out, ",\"undecoded_share\":%.6g,\"losses\":", cst_undecoded_share(counts));
    cst_put_decimal(out, counts->losses);
}
