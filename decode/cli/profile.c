/* profile: exact instruction counts, summed over the inputs. */
#include <inttypes.h>
#include <strings.h>

#include "decode/analysis/stacks/costs.h"
#include "decode/job/caveats.h"
#include "decode/job/counting.h"
#include "decode/job/views.h"
#include "decode/program/dwarf/lines.h"

enum grouping {
    BY_FUNCTION,
    BY_FILE,
    BY_LINE,
    BY_IMAGE,
    BY_THREAD,
    BY_CPU,
    GROUPING_COUNT,
};

static const char *const groupings[] = { "function", "file", "line", "image", "thread", "cpu" };

struct row {
    char *name;
    char *file; /* the path that tells it from others of its name; may be empty */
    struct cst_cost self, inclusive;
    uint64_t calls, longest;
    int32_t pid, tid, cpu; /* -1 where they do not apply */
};

struct profile {
    enum grouping by;
    CST_LIST(struct row *) rows;
    struct cst_table by_name;
};

static struct row *row_of(struct profile *profile, const char *name, const char *file)
{
    uint64_t hash = cst_hash_text(name) + 3 * cst_hash_text(file);

    for (uint64_t n = 0;; n++) {
        struct row *row = cst_table_obtain(&profile->by_name, hash, n, sizeof *row);

        if (!row->name) {
            *row = (struct row){ cst_copy(name), cst_copy(file), .pid = -1, .tid = -1, .cpu = -1 };
            return CST_APPEND(profile->rows, row);
        }
        if (!strcmp(row->name, name) && !strcmp(row->file, file))
            return row;
    }
}

/* Frees `name`. */
static struct row *add_to(struct profile *profile, char *name, const char *file,
                          struct cst_cost cost)
{
    struct row *row = row_of(profile, name, file);

    row->self.instructions += cost.instructions;
    row->self.cycles += cost.cycles;
    free(name);
    return row;
}

/* ---- Counting ---- */

static int count_functions(struct profile *profile, struct cst_input *input, struct cst_error *err)
{
    struct cst_costs costs;

    cst_costs_start_with_cycles(&costs, cst_flow_stacks(input->flow));

    int result = cst_flow_drain(input->flow, NULL, NULL, err);

    CST_EACH (cost, costs.routines) {
        if (!cost->self.instructions)
            continue;

        struct row *row = add_to(profile, cst_copy(cost->routine->name),
                                 cst_image_name(cost->routine), cost->self);

        row->inclusive.instructions += cost->inclusive.instructions;
        row->inclusive.cycles += cost->inclusive.cycles;
        row->calls += cost->calls;
        row->longest = CST_MAX(row->longest, cost->longest);
    }
    cst_costs_free(&costs);
    return result;
}

/* Code without line information goes by its image, or by its function. */
static void add_spot(struct profile *profile, struct cst_dwarf *dwarf, const struct cst_spot *spot)
{
    struct cst_line line = cst_line_at(dwarf, spot->mapping, spot->address);
    struct cst_cost cost = { spot->count, 0 };
    const char *image = spot->mapping->image->name;

    if (profile->by == BY_FILE && line.file)
        add_to(profile, cst_copy(line.file->name), line.file->path, cost);
    else if (profile->by == BY_FILE)
        add_to(profile, cst_printable(basename(image)), image, cost);
    else if (line.file)
        add_to(profile, cst_format("%s:%u", line.file->name, line.number), line.file->path, cost);
    else
        add_to(profile, cst_format("%s:?", spot->function->brief), image, cost);
}

static int count_lines(struct profile *profile, struct cst_job *job, size_t index,
                       struct cst_error *err)
{
    struct cst_input *input;
    struct cst_counter *counter = cst_job_count(job, index, false, &input, err);

    if (!counter)
        return -1;

    struct cst_dwarf *dwarf = cst_dwarf_open(input->symbols);

    CST_EACH (image, input->recording->images) {
        struct cst_spots spots = cst_counter_spots(counter, *image);

        CST_EACH (spot, spots)
            add_spot(profile, dwarf, spot);
    }
    cst_dwarf_close(dwarf);
    cst_counter_close(counter);
    return 0;
}

static void add_thread(struct profile *profile, const struct cst_track *track, struct cst_cost cost)
{
    struct cst_track whole = { .tid = track->tid, .name = track->name };
    struct row *row =
        add_to(profile, track->tid < 0 ? cst_copy("[unknown]") : cst_track_title(&whole), "", cost);

    row->pid = track->pid;
    row->tid = track->tid;
}

static void add_cpu(struct profile *profile, const struct cst_source *source, struct cst_cost cost)
{
    add_to(profile, cst_source_title(source), "", cost)->cpu = source->cpu;
}

static uint64_t cycles_in(const struct cst_batch *batch)
{
    uint64_t cycles = 0;

    for (const struct cst_event *event = batch->events; event < batch->events + batch->count;
         event++)
        if (event->type == CST_EVENT_RANGE || event->type == CST_EVENT_CYCLES)
            cycles += event->cycles;
    return cycles;
}

static int count_threads_or_cpus(struct profile *profile, struct cst_input *input,
                                 struct cst_error *err)
{
    const struct cst_counts *total = &cst_flow_totals(input->flow)->total;
    bool has_cycles = cst_flow_estimate_cycles(input->flow);
    CST_LIST(struct cst_cost) costs = { 0 }; /* by track or source index */
    struct cst_cost before = { 0 };
    struct cst_tracks tracks;
    struct cst_batch batch;
    int more;

    cst_tracks_start(&tracks, input->recording);
    while ((more = cst_flow_next(input->flow, &batch, err)) > 0) {
        size_t index =
            profile->by == BY_CPU ? batch.source->index : cst_track_of(&tracks, &batch)->index;
        struct cst_cost *cost = CST_SLOT(costs, index);

        cost->instructions += total->instructions - before.instructions;
        cost->cycles += has_cycles ? cycles_in(&batch) : total->cycles - before.cycles;
        before = (struct cst_cost){ total->instructions, total->cycles };
    }
    for (size_t i = 0; i < costs.count; i++) {
        if (costs.at[i].instructions && profile->by == BY_CPU)
            add_cpu(profile, input->recording->sources.at[i], costs.at[i]);
        else if (costs.at[i].instructions)
            add_thread(profile, tracks.list.at[i], costs.at[i]);
    }
    cst_tracks_free(&tracks);
    free(costs.at);
    return more;
}

static int count_images(struct profile *profile, struct cst_input *input, struct cst_error *err)
{
    const struct cst_totals *totals = cst_flow_totals(input->flow);

    if (cst_flow_drain(input->flow, NULL, NULL, err) < 0)
        return -1;
    CST_EACH (image, input->recording->images) {
        struct cst_cost cost = { totals->images.at[(*image)->index], 0 };

        if (cost.instructions)
            add_to(profile, cst_printable(basename((*image)->name)), (*image)->name, cost);
    }
    return 0;
}

static int count_input(struct profile *profile, struct cst_job *job, size_t index,
                       struct cst_error *err)
{
    if (profile->by == BY_FILE || profile->by == BY_LINE)
        return count_lines(profile, job, index, err);

    struct cst_input *input = cst_job_decode(job, index, err);

    if (!input)
        return -1;
    if (profile->by == BY_FUNCTION)
        return count_functions(profile, input, err);
    return (profile->by == BY_IMAGE ? count_images : count_threads_or_cpus)(profile, input, err);
}

/* ---- Printing ---- */

static int hottest_first(const void *a, const void *b)
{
    const struct row *one = *(struct row *const *)a, *other = *(struct row *const *)b;
    int order = CST_COMPARE(other->self.instructions, one->self.instructions);

    if (!order)
        order = strverscmp(one->name, other->name);
    return order ? order : strcmp(one->file, other->file);
}

static uint64_t total_cycles(const struct profile *profile)
{
    uint64_t cycles = 0;

    CST_EACH (row, profile->rows)
        cycles += (*row)->self.cycles;
    return cycles;
}

static void put_json_row(struct cst_output *out, const struct profile *profile,
                         const struct row *row, bool cycles)
{
    cst_put_text(out, "{\"name\":");
    cst_put_json_string(out, row->name);
    cst_put_format(out, ",\"instructions\":%" PRIu64, row->self.instructions);
    if (profile->by == BY_FUNCTION)
        cst_put_format(out, ",\"inclusive\":%" PRIu64 ",\"calls\":%" PRIu64 ",\"longest\":%" PRIu64,
                       row->inclusive.instructions, row->calls, row->longest);
    if (cycles)
        cst_put_format(out, ",\"cycles\":%" PRIu64, row->self.cycles);
    if (cycles && profile->by == BY_FUNCTION)
        cst_put_format(out, ",\"inclusive_cycles\":%" PRIu64, row->inclusive.cycles);
    if (cycles)
        cst_put_text(out, ",\"cycles_estimated\":true");
    if (row->pid >= 0)
        cst_put_format(out, ",\"pid\":%d", row->pid);
    if (row->tid >= 0)
        cst_put_format(out, ",\"tid\":%d", row->tid);
    if (row->cpu >= 0)
        cst_put_format(out, ",\"cpu\":%d", row->cpu);
    if (*row->file) {
        cst_put_text(out, ",\"file\":");
        cst_put_json_string(out, row->file);
    }
    cst_put_text(out, "}");
}

static void put_json(struct cst_output *out, const struct profile *profile,
                     const struct cst_counts *counts)
{
    bool cycles = total_cycles(profile);

    cst_put_text(out, "{");
    cst_put_json_counts(out, counts);
    cst_put_format(out, ",\"by\":\"%s\",\"rows\":[", groupings[profile->by]);
    CST_EACH (row, profile->rows) {
        cst_put_text(out, row == profile->rows.at ? "\n" : ",\n");
        put_json_row(out, profile, *row, cycles);
    }
    cst_put_text(out, "\n]}\n");
}

/* `mark` stands before the count. */
static void put_share(struct cst_output *out, int width, const char *mark, uint64_t count,
                      uint64_t total)
{
    struct cst_shown shown = cst_show_count(count);

    cst_put_format(out, "%6.2f%% %*s%s  ", 100 * (double)count / (double)total,
                   width - (int)strlen(shown.text), mark, shown.text);
}

static void put_table(struct cst_output *out, const struct profile *profile,
                      const struct cst_counts *counts)
{
    struct cst_shown total = cst_show_count(counts->instructions);
    int width = (int)CST_MAX(strlen(total.text), strlen("longest"));
    uint64_t cycles = total_cycles(profile);
    int cycles_width = 1 + (int)strlen(cst_show_count(cycles).text);
    bool functions = profile->by == BY_FUNCTION;
    char *decoded = cst_describe_decoded(counts);

    cst_put_format(out, "# %s instructions; %s\n", total.text, decoded);
    free(decoded);
    if (cycles)
        cst_put_text(out, "# ~ cycles are estimates: each count in the trace is spread over the "
                          "instructions that it covers\n");
    cst_put_format(out, "#%*s  ", width + 7, functions ? "self" : "instructions");
    if (functions)
        cst_put_format(out, "%*s  %*s  %*s  ", width + 8, "inclusive", width, "calls", width,
                       "longest");
    if (cycles)
        cst_put_format(out, "%*s  ", cycles_width + 8, "~cycles");
    cst_put_format(out, "%s\n", groupings[profile->by]);
    CST_EACH (entry, profile->rows) {
        const struct row *row = *entry;

        put_share(out, width, "", row->self.instructions, counts->instructions);
        if (functions) {
            put_share(out, width, "", row->inclusive.instructions, counts->instructions);
            cst_put_format(out, "%*s  %*s  ", width, cst_show_count(row->calls).text, width,
                           row->calls ? cst_show_count(row->longest).text : "-");
        }
        if (cycles)
            put_share(out, cycles_width, "~", row->self.cycles, cycles);
        cst_put_text(out, row->name);
        if (functions && *row->file) {
            cst_put_text(out, "  (");
            cst_put_printable(out, basename(row->file));
            cst_put_text(out, ")");
        }
        cst_put_text(out, "\n");
    }
}

int cst_view_profile(struct cst_job *job, struct cst_error *err)
{
    const struct cst_job_request *request = job->request;
    struct profile profile = { 0 };
    int result = 0;

    while (request->by && strcasecmp(request->by, groupings[profile.by]) != 0) {
        if (++profile.by == GROUPING_COUNT) {
            cst_fail(err, "--by %s: use function, file, line, image, thread or cpu", request->by);
            return CST_VIEW_MISUSED;
        }
    }
    for (size_t i = 0; i < request->inputs.count && !result; i++)
        result = count_input(&profile, job, i, err);
    if (!result) {
        struct cst_counts counts = cst_job_counts(job);

        CST_SORT(profile.rows, hottest_first);
        if (request->json)
            put_json(job->out, &profile, &counts);
        else if (counts.instructions)
            put_table(job->out, &profile, &counts);
    }
    CST_EACH (row, profile.rows) {
        free((*row)->name);
        free((*row)->file);
    }
    free(profile.rows.at);
    cst_table_free_all(&profile.by_name);
    return result;
}
