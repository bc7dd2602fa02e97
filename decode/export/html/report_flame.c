/* The report's flame graph: of one run by thread, or of two runs together. */
#include "decode/export/html/report.h"

enum {
    MOST_FRAMES = 60000
};

struct frame {
    size_t depth;
    const struct cst_routine *routine;
    uint64_t totals[2]; /* by run */
};

/* Depth first. */
typedef CST_LIST(struct frame) frame_list;

struct run_node {
    const struct cst_stack_node *node;
    size_t run;
};

typedef CST_LIST(struct run_node) node_list;

static size_t count_frames(frame_list frames, uint64_t narrowest)
{
    size_t count = 0;

    CST_EACH (frame, frames)
        count += frame->totals[0] + frame->totals[1] >= narrowest;
    return count;
}

/* Frees the list. */
static void write_frames(struct cst_report *report, frame_list frames)
{
    const char *separator = "";
    uint64_t narrowest = 1;

    while (count_frames(frames, narrowest) > MOST_FRAMES)
        narrowest *= 2;
    cst_put_text(report->out, "\"flame\":[");
    CST_EACH (frame, frames) {
        if (frame->totals[0] + frame->totals[1] < narrowest)
            continue;

        uint64_t numbers[] = { frame->depth, cst_report_name(report, frame->routine),
                               frame->totals[0], frame->totals[1] };

        cst_put_text(report->out, separator);
        for (size_t i = 0; i < CST_LENGTH(numbers); i++) {
            cst_put_text(report->out, i ? "," : "[");
            cst_put_decimal(report->out, numbers[i]);
        }
        cst_put_text(report->out, "]");
        separator = ",";
    }
    cst_put_text(report->out, "],\n");
    if (narrowest > 1)
        cst_report_omit(report,
                        "Flame graph: frames of under %s instructions, which count in their "
                        "callers. `cs-decode export --to folded` has them.",
                        cst_show_count(narrowest).text);
    free(frames.at);
}

static void add_frames(frame_list *frames, const struct cst_stack_node *parent, size_t depth)
{
    for (const struct cst_stack_node *node = parent->children; node; node = node->next) {
        CST_APPEND(*frames, (struct frame){ depth, node->routine, { node->total, 0 } });
        add_frames(frames, node, depth + 1);
    }
}

void cst_report_write_flame(struct cst_report *report)
{
    frame_list frames = { 0 };

    add_frames(&frames, &report->tree.root, 0);
    write_frames(report, frames);
}

static int by_name(const void *a, const void *b)
{
    const struct run_node *one = a, *other = b;

    return strcmp(one->node->routine->name, other->node->routine->name);
}

static void add_children(node_list *nodes, struct run_node parent)
{
    for (const struct cst_stack_node *node = parent.node->children; node; node = node->next)
        CST_APPEND(*nodes, (struct run_node){ node, parent.run });
}

/* Adds one frame for all the nodes of each name, and then their children. Frees `nodes`. */
static void merge_frames(frame_list *frames, node_list nodes, size_t depth)
{
    CST_SORT(nodes, by_name);
    for (size_t first = 0, next = 0; first < nodes.count; first = next) {
        struct frame frame = { depth, nodes.at[first].node->routine, { 0, 0 } };
        node_list children = { 0 };

        for (; next < nodes.count && !by_name(&nodes.at[first], &nodes.at[next]); next++) {
            frame.totals[nodes.at[next].run] += nodes.at[next].node->total;
            add_children(&children, nodes.at[next]);
        }
        CST_APPEND(*frames, frame);
        merge_frames(frames, children, depth + 1);
    }
    free(nodes.at);
}

/* Threads are left out: two builds' programs, and so their threads, often have other names. */
void cst_report_write_flames(struct cst_report *report, const struct cst_tree trees[2])
{
    frame_list frames = { 0 };
    node_list outermost = { 0 };

    for (size_t run = 0; run < 2; run++)
        for (const struct cst_stack_node *thread = trees[run].root.children; thread;
             thread = thread->next)
            add_children(&outermost, (struct run_node){ thread, run });
    merge_frames(&frames, outermost, 0);
    write_frames(report, frames);
}
