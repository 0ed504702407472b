#include <stdlib.h>

#include "tests/unit/unit.h"

/* Only there to end a hang: sanitizers on a loaded machine are slow. */
#define TIMEOUT_S 300

static SRunner *runner;

TCase *unit_add_suite(const char *name)
{
    if (!runner)
        runner = srunner_create(NULL);
    Suite *suite = suite_create(name);
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, TIMEOUT_S);
    suite_add_tcase(suite, tests);
    srunner_add_suite(runner, suite);
    return tests;
}

int main(void)
{
    srunner_run_all(runner, CK_ENV);
    int passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
