/*
 * What the trace itself shows of --stop-on. A sink's trigger flag says only that a trace unit
 * signalled: not that the trace which led there can be decoded, nor whose call was timed.
 */
#ifndef CST_CAPTURE_SESSION_STOP_MARKS_H
#define CST_CAPTURE_SESSION_STOP_MARKS_H

#include "capture/plan/runner.h"
#include "capture/plan/timing.h"

/* From the least use to the most. */
enum cst_stop_verdict {
    CST_STOP_UNSEEN,      /* there is no mark after a sync point */
    CST_STOP_MISTIMED,    /* the count ran from one call's start into another call */
    CST_STOP_OVERWRITTEN, /* the trace went on for too long after the slow call */
    CST_STOP_NO_START,    /* the slow call began before its CPU's trace does */
    CST_STOP_UNSURE,      /* its thread was interrupted, and cannot be followed */
    CST_STOP_KEPT,
};

/* What can be told of the threads whose calls are timed. */
struct cst_call_sight {
    enum cst_timing_method method;
    enum cst_tid_carrier carrier;
    bool sees_interruptions; /* the trace shows when a call loses its CPU */
    bool may_move;           /* to another CPU */
    bool may_hide;           /* on one that is not traced */
};

/* What a capture has learnt of its --stop-on. */
struct cst_stop_outcome {
    struct cst_call_sight sight;
    bool explained, judged;
    enum cst_stop_verdict verdict;
    unsigned passed_over; /* triggers that were not for a slow call */
};

/* Reads each sink's last drain. `sight` matters only under --slower-than. */
enum cst_stop_verdict cst_judge_stop(const struct cst_runner *runner,
                                     const struct cst_call_sight *sight);

#endif
