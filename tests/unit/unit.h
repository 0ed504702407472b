/* Each file of unit tests opens one suite, and tests/unit/run runs them all.
 * CK_RUN_SUITE=NAME picks one. TEST_DATA is the path of tests/data. */
#ifndef GLUEQ_TESTS_UNIT_H
#define GLUEQ_TESTS_UNIT_H

#include "base/memory.h"

/* Check has a deprecated macro of the same name as ours. */
#pragma push_macro("fail")
#undef fail
#include <check.h>
#pragma pop_macro("fail")

/* Adds a suite and returns its only case. */
TCase *unit_add_suite(const char *name);

/* UNIT_SUITE(number) { tcase_add_test(tests, reads_counts); } */
#define UNIT_SUITE(name)                                                                           \
    static void add_##name##_tests(TCase *tests);                                                  \
    __attribute__((constructor)) static void add_##name##_suite(void)                              \
    {                                                                                              \
        add_##name##_tests(unit_add_suite(#name));                                                 \
    }                                                                                              \
    static void add_##name##_tests(TCase *tests)

/* Runs the test once for each row of an array, with the row's index in _i. */
#define ADD_TABLE_TEST(tests, test, table) tcase_add_loop_test(tests, test, 0, (int)COUNT_OF(table))

#endif
