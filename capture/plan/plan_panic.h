/* The writes that let a capture outlive cs-capture and the kernel. */
#ifndef CST_CAPTURE_PLAN_PLAN_PANIC_H
#define CST_CAPTURE_PLAN_PLAN_PANIC_H

#include "capture/plan/planner.h"

/* Last of all. Any capture gets round the kernel's own `panicstop`; the rest is for --arm. */
void cst_plan_for_panic(struct cst_planner *planner);

#endif
