#include "snapshot/perf/handovers.h"

struct cpu {
    bool tracing;                /* it has started, and has not been seen to stop */
    struct cst_perf_event *left; /* the SWITCH by which its traced thread left */
};

/* A thread that starts tracing itself has its ITRACE_START ahead of its SWITCH. */
void cst_perf_find_handovers(struct cst_perf_contents *contents)
{
    struct cst_table cpus = { 0 };

    CST_EACH (event, contents->events) {
        if (event->says.cpu < 0)
            continue;

        struct cpu *cpu = cst_table_obtain(&cpus, (uint32_t)event->says.cpu, 0, sizeof *cpu);

        if (event->type == PERF_RECORD_ITRACE_START) {
            *cpu = (struct cpu){ .tracing = true };
        } else if (event->type == PERF_RECORD_EXIT ||
                   (event->type == PERF_RECORD_AUX && cpu->left)) {
            *cpu = (struct cpu){ 0 };
        } else if (event->type == PERF_RECORD_SWITCH && event->leaves_cpu && cpu->tracing) {
            cpu->left = event;
        } else if (event->type == PERF_RECORD_SWITCH && cpu->left) {
            cpu->left->leaves_cpu = false;
            cpu->left = NULL;
            event->type = PERF_RECORD_ITRACE_START;
            event->handed_over = true;
        }
    }
    cst_table_free_all(&cpus);
}
