#include "snapshot/perf/handovers.h"

struct cpu {
    bool tracing;                          /* it has started, and not been seen to stop */
    struct cst_perf_event *left, *arrived; /* the SWITCH records since */
};

/* The thread that arrived has not started tracing itself, so it took the trace over. */
static void settle(struct cpu *cpu)
{
    if (cpu->left && cpu->arrived) {
        cpu->left->leaves_cpu = false;
        cpu->arrived->type = PERF_RECORD_ITRACE_START;
        cpu->arrived->handed_over = true;
        cpu->left = cpu->arrived = NULL;
    }
}

void cst_perf_find_handovers(struct cst_perf_contents *contents)
{
    struct cst_table cpus = { 0 };

    CST_EACH (event, contents->events) {
        if (event->says.cpu < 0)
            continue;

        struct cpu *cpu = cst_table_obtain(&cpus, (uint32_t)event->says.cpu, 0, sizeof *cpu);

        if (event->type == PERF_RECORD_ITRACE_START) {
            *cpu = (struct cpu){ .tracing = true };
        } else if (event->type == PERF_RECORD_AUX || event->type == PERF_RECORD_EXIT) {
            settle(cpu);
            *cpu = (struct cpu){ 0 };
        } else if (event->type == PERF_RECORD_SWITCH && event->leaves_cpu && cpu->tracing) {
            settle(cpu);
            cpu->left = event;
        } else if (event->type == PERF_RECORD_SWITCH && cpu->left) {
            cpu->arrived = event;
        }
    }
    cst_table_free_all(&cpus);
}
