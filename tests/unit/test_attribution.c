/* Whose code runs: processes at one address, exec, fork, and mappings that come and go. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "tests/unit/support/decoded.h"
#include "tests/unit/support/etm_model.h"

#include <cmocka.h>

enum {
    HOME = 0x1000,
    ENTRY = 0x1010,
    SYSTEM_CALL = 2,
};

struct stage {
    struct cst_recording *rec;
    struct cst_source *source;
    struct etm_model etm;
};

/* A tick of the trace is a nanosecond of the side band. */
static struct stage make_stage(bool timestamps)
{
    struct stage stage = { cst_recording_new("staged", "snapshot"),
                           NULL,
                           { .settings.timestamps = timestamps } };

    stage.source = cst_add_source(stage.rec, "etm", CST_ETMV4,
                                  cst_add_buffer(stage.rec, "sink", CST_FRAMING_NONE));
    stage.source->cpu = 0;
    stage.source->tid_carrier = CST_TID_IN_CONTEXT_ID;
    etm_describe(&stage.etm.settings, stage.source);
    stage.rec->clock = (struct cst_clock){ .frequency = 1000000000, .tied = true };
    return stage;
}

static struct cst_mapping *map(struct stage *stage, struct cst_space *space, const char *name,
                               uint64_t from)
{
    uint32_t nops[8];

    for (size_t i = 0; i < CST_LENGTH(nops); i++)
        nops[i] = 0xd503201f;

    struct cst_image *image =
        cst_add_image(stage->rec, name, file_of(stage->rec, nops, sizeof nops));
    struct cst_mapping *mapping = cst_add_mapping(space, image, HOME, HOME + sizeof nops, 0);

    mapping->life.from = from;
    return mapping;
}

static struct cst_thread *spawn(struct stage *stage, int32_t tid, const char *name, uint64_t born)
{
    struct cst_thread *thread = cst_add_thread(stage->rec, tid, tid, name);

    thread->space = cst_add_space(stage->rec);
    thread->born = born;
    thread->by_exec = born > 0;
    thread->space->entry = born ? ENTRY : 0;
    map(stage, thread->space, name, born);
    return thread;
}

/* User code runs one instruction, between two times, and makes a system call. */
static void run(struct stage *stage, uint32_t tid, uint64_t address, uint64_t from, uint64_t until)
{
    stage->etm.context_id = tid;
    stage->etm.time = from;
    if (stage->etm.bytes.count)
        etm_resume(&stage->etm, address);
    else
        etm_start(&stage->etm, address);
    stage->etm.time = until;
    etm_exception(&stage->etm, SYSTEM_CALL, address + 4, 0);
}

/* `expected` has "thread:image" for each instruction, and the reason of each gap in the code. */
static void assert_ran(struct stage *stage, const char *expected)
{
    char got[256] = "", *end = got;

    cst_add_segment(stage->rec, stage->source->buffer,
                    file_of(stage->rec, stage->etm.bytes.at, stage->etm.bytes.count), 0,
                    stage->etm.bytes.count);

    decoded_events events = decode_all(stage->rec, &(struct cst_engine_options){ 0 });

    CST_EACH (each, events) {
        if (each->event.type == CST_EVENT_RANGE)
            end += sprintf(end, " %s:%s", each->context.thread->name,
                           each->event.mapping->image->name);
        else if (each->event.type == CST_EVENT_GAP && each->event.code != CST_GAP_TRACE_OFF)
            end += sprintf(end, " %s", cst_gap_name(each->event.code));
    }
    assert_string_equal(got + 1, expected);
    free(events.at);
    free(stage->etm.bytes.at);
    free_with_files(stage->rec);
}

static void test_each_process_has_its_own_code_and_a_stranger_none(void **state)
{
    struct stage stage = make_stage(false);

    (void)state;
    spawn(&stage, 1, "a", 0);
    spawn(&stage, 2, "b", 0);
    for (uint32_t tid = 1; tid <= 3; tid++)
        run(&stage, tid, HOME, 0, 0);
    run(&stage, 1, HOME, 0, 0);
    assert_ran(&stage, "a:a b:b no-code a:a");
}

static void test_timestamps_choose_between_mappings_or_leave_a_gap(void **state)
{
    struct stage stage = make_stage(true);
    struct cst_thread *thread = spawn(&stage, 1, "a", 0);

    (void)state;
    map(&stage, thread->space, "second", 100);
    map(&stage, thread->space, "third", 200);
    run(&stage, 1, HOME, 10, 20);
    run(&stage, 1, HOME, 110, 120);
    run(&stage, 1, HOME, 190, 210);
    run(&stage, 1, HOME, 220, 230);
    assert_ran(&stage, "a:a a:second ambiguous a:third");
}

static void test_a_child_keeps_what_its_parent_had_at_the_fork(void **state)
{
    struct stage stage = make_stage(true);
    struct cst_thread *parent = spawn(&stage, 1, "a", 0),
                      *child = cst_add_thread(stage.rec, 2, 2, "child");

    (void)state;
    child->space = cst_add_space(stage.rec);
    child->space->parent = parent->space;
    child->space->forked_at = 50;
    map(&stage, parent->space, "later", 100);
    run(&stage, 1, HOME, 110, 120);
    run(&stage, 2, HOME, 130, 140);
    assert_ran(&stage, "a:later child:a");
}

static void test_the_entry_point_marks_exec_where_there_is_no_time(void **state)
{
    struct stage stage = make_stage(false);

    (void)state;
    spawn(&stage, 1, "shell", 0);
    spawn(&stage, 1, "tool", 100);
    run(&stage, 1, HOME, 0, 0);
    run(&stage, 1, ENTRY, 0, 0);
    run(&stage, 1, HOME, 0, 0);
    assert_ran(&stage, "shell:shell tool:tool tool:tool");
}

static void test_with_neither_time_nor_entry_point_exec_leaves_a_gap(void **state)
{
    struct stage stage = make_stage(false);

    (void)state;
    spawn(&stage, 1, "shell", 0);
    spawn(&stage, 1, "tool", 100);
    run(&stage, 1, HOME, 0, 0);
    assert_ran(&stage, "ambiguous");
}

static void test_switches_name_the_thread_where_the_trace_does_not(void **state)
{
    struct stage stage = make_stage(true);

    (void)state;
    stage.source->tid_carrier = CST_TID_NOT_TRACED;
    spawn(&stage, 1, "a", 0);
    spawn(&stage, 2, "b", 0);
    CST_APPEND(stage.rec->switches, (struct cst_switch){ 50, 0, 1 });
    CST_APPEND(stage.rec->switches, (struct cst_switch){ 70, 1, 2 });
    CST_APPEND(stage.rec->switches, (struct cst_switch){ 100, 0, 2 });
    run(&stage, 0, HOME, 10, 20);
    run(&stage, 0, HOME, 80, 90);
    run(&stage, 0, HOME, 110, 120);
    assert_ran(&stage, "ambiguous a:a b:b");
}

static void test_without_a_clock_the_stay_on_a_cpu_chooses_if_all_switches_are_known(void **state)
{
    static const struct {
        struct cst_switch switches[3];
        const char *expected;
    } cases[] = {
        { { { 0, 0, 0 }, { 10, 0, 1 }, { 90, 1, 1 } }, "a:a" },
        { { { 0, 0, 0 }, { 10, 1, 1 }, { 110, 0, 1 } }, "b:b" },
        { { { 0, 0, 1 }, { 90, 1, 1 }, { 110, 0, 1 } }, "ambiguous" },  /* it came back */
        { { { 0, 0, 0 }, { 10, 0, -1 }, { 110, 0, 1 } }, "ambiguous" }, /* records were lost */
        { { { 5, 0, 0 }, { 10, 1, 1 }, { 110, 0, 1 } }, "ambiguous" },  /* they began late */
    };

    (void)state;
    for (size_t i = 0; i < CST_LENGTH(cases); i++) {
        struct stage stage = make_stage(false);

        stage.rec->clock.tied = false;
        spawn(&stage, 1, "a", 0);
        spawn(&stage, 1, "b", 100);
        for (size_t n = 0; n < CST_LENGTH(cases[i].switches); n++)
            CST_APPEND(stage.rec->switches, cases[i].switches[n]);
        run(&stage, 1, HOME, 0, 0);
        assert_ran(&stage, cases[i].expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_process_has_its_own_code_and_a_stranger_none),
        cmocka_unit_test(test_timestamps_choose_between_mappings_or_leave_a_gap),
        cmocka_unit_test(test_a_child_keeps_what_its_parent_had_at_the_fork),
        cmocka_unit_test(test_the_entry_point_marks_exec_where_there_is_no_time),
        cmocka_unit_test(test_with_neither_time_nor_entry_point_exec_leaves_a_gap),
        cmocka_unit_test(test_switches_name_the_thread_where_the_trace_does_not),
        cmocka_unit_test(test_without_a_clock_the_stay_on_a_cpu_chooses_if_all_switches_are_known),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
