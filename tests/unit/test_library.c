/* libcstrace, through its public header alone, on the example snapshot. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "decode/library/cstrace.h"

enum {
    INSTRUCTIONS = 1291 /* in examples/snapshot */
};

static struct cstrace_error err;

static struct cstrace *open_example(const struct cstrace_options *options)
{
    struct cstrace_error own;

    return cstrace_open("examples/snapshot", options, &own);
}

/* Closes the cursor. */
static uint64_t count_instructions(struct cstrace_cursor *cursor)
{
    const struct cstrace_batch *batch;
    struct cstrace_error own;
    uint64_t count = 0;

    while (cstrace_next_events(cursor, &batch, &own) > 0)
        for (size_t i = 0; i < batch->count; i++)
            count += batch->events[i].type == CSTRACE_RANGE ? batch->events[i].count : 0;
    cstrace_cursor_close(cursor);
    return count;
}

static void test_a_selection_outlives_its_options_and_a_cursor_may_replace_it(void **state)
{
    struct cstrace_options *options = cstrace_options_new();

    (void)state;
    assert_int_equal(cstrace_options_set(options, "last", "7", &err), 0);

    struct cstrace *trace = open_example(options);

    cstrace_options_free(options);
    assert_int_equal(count_instructions(cstrace_cursor_open(trace, NULL, &err)), 7);
    options = cstrace_options_new();
    assert_int_equal(count_instructions(cstrace_cursor_open(trace, options, &err)), INSTRUCTIONS);
    assert_null(cstrace_problem(trace, 0));
    cstrace_options_free(options);
    cstrace_close(trace);
}

static void test_calls_account_for_every_instruction(void **state)
{
    struct cstrace *trace = open_example(NULL);
    struct cstrace_cursor *cursor = cstrace_cursor_open(trace, NULL, &err);
    const struct cstrace_call *call;
    struct cstrace_call last = { 0 };
    uint64_t own = 0;

    (void)state;
    while (cstrace_next_call(cursor, &call, &err) > 0) {
        own += call->own_instructions;
        last = *call;
    }
    assert_int_equal(own, INSTRUCTIONS);
    assert_string_equal(last.function, "_start");
    assert_int_equal(last.instructions, INSTRUCTIONS);
    assert_false(last.returned);
    assert_int_equal(cstrace_next_call(cursor, &call, &err), 0);
    assert_int_equal(cstrace_totals(cursor)->instructions, INSTRUCTIONS);
    cstrace_close(trace);
}

static void test_an_event_leads_to_its_symbol_line_and_disassembly(void **state)
{
    struct cstrace_options *options = cstrace_options_new();
    const struct cstrace_batch *batch;
    const struct cstrace_event *range = NULL;

    (void)state;
    cstrace_options_set(options, "function", "main", &err);

    struct cstrace *trace = open_example(options);
    struct cstrace_cursor *cursor = cstrace_cursor_open(trace, NULL, &err);

    while (!range && cstrace_next_events(cursor, &batch, &err) > 0)
        for (size_t i = batch->count; i--;)
            range = batch->events[i].type == CSTRACE_RANGE ? &batch->events[i] : range;
    if (!range) {
        fail();
        return;
    }
    assert_string_equal(batch->context->comm, "sort");
    assert_string_equal(cstrace_symbol(trace, range->mapping, range->address + 4)->function,
                        "main");
    assert_int_equal(cstrace_symbol(trace, range->mapping, range->address + 4)->offset, 4);
    assert_non_null(strstr(cstrace_line(trace, range->mapping, range->address)->path, "sort.c"));
    assert_non_null(
        strstr(cstrace_disassemble(trace, range->mapping, range->end - 4, range->isa)->text,
               "quick_sort"));
    assert_int_equal(range->flags, CSTRACE_HAS_ADDRESS | CSTRACE_BRANCH | CSTRACE_TAKEN);
    assert_null(cstrace_symbol(trace, range->mapping, 0));
    assert_null(cstrace_line(trace, NULL, range->address));
    assert_null(cstrace_disassemble(trace, range->mapping, UINT64_MAX, range->isa));
    cstrace_close(trace);
    cstrace_options_free(options);
}

static void assert_failed(bool failed, enum cstrace_error_code code, const char *words)
{
    assert_true(failed);
    assert_int_equal(err.code, code);
    assert_non_null(strstr(err.message, words));
}

static void test_errors_have_a_code_and_a_message(void **state)
{
    struct cstrace_options *options = cstrace_options_new();
    struct cstrace *trace = open_example(NULL);
    const struct cstrace_batch *batch;
    const struct cstrace_call *call;

    (void)state;
    assert_failed(!cstrace_open("/nonexistent", NULL, &err), CSTRACE_CANNOT_OPEN, "/nonexistent");
    assert_failed(cstrace_options_set(options, "json", NULL, &err), CSTRACE_MISUSED, "no option");
    assert_failed(cstrace_options_set(options, "pid", NULL, &err), CSTRACE_MISUSED, "a value");
    assert_failed(cstrace_options_set(options, "pid", "1,x", &err), CSTRACE_MISUSED, "'x'");

    struct cstrace_cursor *cursor = cstrace_cursor_open(trace, options, &err);

    assert_failed(cstrace_seek_instruction(cursor, 0, &err) < 0, CSTRACE_MISUSED, "from 1");
    assert_int_equal(cstrace_next_events(cursor, &batch, &err), 1);
    assert_failed(cstrace_next_call(cursor, &call, &err) < 0, CSTRACE_MISUSED, "or calls");
    cstrace_cursor_close(cursor);
    cstrace_options_set(options, "until", "nowhere", &err);
    assert_failed(!cstrace_cursor_open(trace, options, &err), CSTRACE_CANNOT_DECODE, "nowhere");
    cstrace_options_set(options, "elf", "a.out", &err);
    assert_failed(!cstrace_cursor_open(trace, options, &err), CSTRACE_MISUSED, "cstrace_open");
    cstrace_options_free(options);
    cstrace_close(trace);
}

/* Fills in the address of each instruction that is left, and returns how many there are. */
static size_t read_addresses(struct cstrace_cursor *cursor, uint64_t *addresses)
{
    struct cstrace_event ranges[7];
    struct cstrace_error own;
    size_t count = 0;

    for (ptrdiff_t got;
         (got = cstrace_read_events(cursor, 1 << CSTRACE_RANGE, ranges, 7, &own)) > 0;)
        for (ptrdiff_t i = 0; i < got; i++)
            for (uint64_t at = ranges[i].address; at < ranges[i].end; at += 4)
                addresses[count++] = at;
    return count;
}

static void test_columns_give_every_range_and_keep_the_position(void **state)
{
    static uint64_t whole[INSTRUCTIONS];
    struct cstrace *trace = open_example(NULL);
    struct cstrace_cursor *cursor = cstrace_cursor_open(trace, NULL, &err);
    uint64_t addresses[7];
    uint16_t counts[7];
    struct cstrace_columns columns = { .address = addresses, .count = counts };
    size_t count = 0;

    (void)state;
    read_addresses(cursor, whole);
    cursor = cstrace_cursor_open(trace, NULL, &err);
    for (ptrdiff_t got; (got = cstrace_read_columns(cursor, &columns, 7, &err)) > 0;) {
        for (ptrdiff_t i = 0; i < got; count += counts[i++])
            assert_int_equal(addresses[i], whole[count]);
        assert_int_equal(cstrace_tell(cursor).instruction, count + 1);
    }
    assert_int_equal(count, INSTRUCTIONS);
    assert_int_equal(cstrace_next_events(cursor, &(const struct cstrace_batch *){ 0 }, &err), -1);
    assert_int_equal(cstrace_seek_instruction(cursor, 1, &err), 1);
    assert_int_equal(read_addresses(cursor, whole), INSTRUCTIONS);
    cstrace_close(trace);
}

static void test_a_cursor_seeks_to_any_instruction_and_back_to_a_saved_one(void **state)
{
    static uint64_t whole[INSTRUCTIONS], rest[INSTRUCTIONS];
    struct cstrace *trace = open_example(NULL);
    struct cstrace_cursor *cursor = cstrace_cursor_open(trace, NULL, &err);
    struct cstrace_cursor *other = cstrace_cursor_open(trace, NULL, &err);

    (void)state;
    assert_int_equal(read_addresses(cursor, whole), INSTRUCTIONS);
    for (size_t i = 0; i < 40; i++) {
        size_t ahead = i * 643 % INSTRUCTIONS, left = INSTRUCTIONS - ahead;

        assert_int_equal(cstrace_seek_instruction(cursor, 1 + ahead / 2, &err), 1);
        assert_int_equal(cstrace_seek_instruction(cursor, 1 + ahead, &err), 1);

        struct cstrace_position saved = cstrace_tell(cursor);

        assert_int_equal(saved.instruction, 1 + ahead);
        assert_int_equal(cstrace_seek(other, saved, &err), 1);
        assert_int_equal(read_addresses(i % 2 ? cursor : other, rest), left);
        assert_memory_equal(rest, whole + ahead, left * sizeof *rest);
    }
    assert_int_equal(cstrace_seek_instruction(cursor, INSTRUCTIONS + 1, &err), 0);
    assert_null(cstrace_problem(trace, 0));
    cstrace_close(trace);
}

/* Each thread decodes, and looks up all that can be looked up. */
static void *decode(void *count)
{
    struct cstrace_error own;
    struct cstrace *trace = open_example(NULL);
    struct cstrace_cursor *cursor = cstrace_cursor_open(trace, NULL, &own);
    const struct cstrace_call *call;
    struct cstrace_event range;

    *(uint64_t *)count = 0;
    while (cstrace_next_call(cursor, &call, &own) > 0)
        *(uint64_t *)count += call->own_instructions;
    cstrace_seek_instruction(cursor, 1, &own);
    while (cstrace_read_events(cursor, 1 << CSTRACE_RANGE, &range, 1, &own) > 0)
        if (cstrace_symbol(trace, range.mapping, range.address) &&
            cstrace_line(trace, range.mapping, range.address) &&
            cstrace_disassemble(trace, range.mapping, range.address, range.isa))
            *(uint64_t *)count += range.count;
    cstrace_close(trace);
    return NULL;
}

static void test_recordings_are_open_on_several_threads(void **state)
{
    pthread_t threads[4];
    uint64_t counts[4];

    (void)state;
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, decode, &counts[i]), 0);
    for (size_t i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(counts[i], 2 * INSTRUCTIONS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_recordings_are_open_on_several_threads),
        cmocka_unit_test(test_a_selection_outlives_its_options_and_a_cursor_may_replace_it),
        cmocka_unit_test(test_calls_account_for_every_instruction),
        cmocka_unit_test(test_an_event_leads_to_its_symbol_line_and_disassembly),
        cmocka_unit_test(test_columns_give_every_range_and_keep_the_position),
        cmocka_unit_test(test_a_cursor_seeks_to_any_instruction_and_back_to_a_saved_one),
        cmocka_unit_test(test_errors_have_a_code_and_a_message),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
