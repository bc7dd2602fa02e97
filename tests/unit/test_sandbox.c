#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>

#include "decode/engine/sandbox.h"

#include <cmocka.h>

static void obey(void *context, const uint8_t *request, size_t size, cst_elements *answer)
{
    (void)context;
    if (*request == 'c')
        raise(SIGKILL);
    for (volatile bool hang = *request == 'h'; hang;)
        continue;
    CST_APPEND(*answer, (struct cst_element){ .value = size });
}

static void test_a_crash_or_a_hang_costs_one_answer(void **state)
{
    static const struct {
        const char *request;
        bool answered;
    } cases[] = { { "first", true },
                  { "crash", false },
                  { "second", true },
                  { "hang", false },
                  { "after all", true } };
    struct cst_sandbox sandbox;
    struct cst_error err;

    (void)state;
    assert_int_equal(cst_sandbox_start(&sandbox, obey, NULL, &err), 0);
    for (size_t i = 0; i < CST_LENGTH(cases); i++) {
        cst_elements answer = { 0 };
        size_t size = strlen(cases[i].request);

        assert_int_equal(cst_sandbox_ask(&sandbox, cases[i].request, size, 1, &answer),
                         cases[i].answered);
        assert_int_equal(answer.count, cases[i].answered);
        CST_EACH (element, answer)
            assert_int_equal(element->value, size);
        free(answer.at);
    }
    cst_sandbox_stop(&sandbox);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(test_a_crash_or_a_hang_costs_one_answer) };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
