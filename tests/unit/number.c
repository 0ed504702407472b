#include "base/number.h"
#include "tests/unit/unit.h"

#define REFUSED (-1)

static bool parse_small_count(const char *text, int64_t *count)
{
    return parse_count(text, 1000, count);
}

static const struct {
    bool (*parse)(const char *, int64_t *);
    const char *text;
    int64_t value;
} cases[] = {
    {parse_small_count, "007", 7},
    {parse_small_count, "1000", 1000},
    {parse_small_count, "1001", REFUSED},
    {parse_small_count, "", REFUSED},
    {parse_small_count, " 1", REFUSED},
    {parse_small_count, "+1", REFUSED},
    {parse_small_count, "1.0", REFUSED},
    {parse_integer, "-12", -12},
    {parse_integer, "9223372036854775807", INT64_MAX},
    {parse_integer, "9223372036854775808", REFUSED},
    {parse_integer, "-", REFUSED},
    {parse_clock_duration, "43200", 43200},
    {parse_clock_duration, "55:00", 3300},
    {parse_clock_duration, "120:00:01", 432001},
    {parse_clock_duration, "3-01:00:00", 262800},
    {parse_clock_duration, "0:00:01.9", 1},
    {parse_clock_duration, "3-01", REFUSED},
    {parse_clock_duration, "1:2:3:4", REFUSED},
    {parse_clock_duration, "1:", REFUSED},
    {parse_clock_duration, "999999999999999999:00:00", REFUSED},
    {parse_duration, "90", 90},
    {parse_duration, "45 min", 2700},
    {parse_duration, "1.5h", 5400},
    {parse_duration, "1d12H", 129600},
    {parse_duration, "2 days 1 s", 172801},
    {parse_duration, "1:30:00", 5400},
    {parse_duration, "1:30", REFUSED},
    {parse_duration, "", REFUSED},
    {parse_duration, "1 month", REFUSED},
    {parse_duration, "1h30", REFUSED},
    {parse_duration, "-5", REFUSED},
    {parse_duration, "1,5h", REFUSED},
    {parse_size, "512", 512},
    {parse_size, "4kb", 4096},
    {parse_size, "1.5 GiB", 1610612736},
    {parse_size, "2T", INT64_C(2199023255552)},
    {parse_size, "4x", REFUSED},
    {parse_size, "99999P", REFUSED},
};

START_TEST(parses_or_refuses)
{
    int64_t value = 0;
    bool accepted = cases[_i].parse(cases[_i].text, &value);
    ck_assert_msg(accepted == (cases[_i].value != REFUSED), "'%s'", cases[_i].text);
    if (accepted)
        ck_assert_int_eq(value, cases[_i].value);
}
END_TEST

START_TEST(reals_are_finite_decimals)
{
    double real;
    ck_assert(parse_real("-1.5e2", &real));
    ck_assert_double_eq(real, -150);
    ck_assert(!parse_real("nan", &real) && !parse_real("0x10", &real) &&
              !parse_real("1e999", &real));
}
END_TEST

static const struct {
    int64_t seconds;
    const char *text;
} durations[] = {{0, "0s"},     {59, "59s"},       {750, "12m 30s"},
                 {10859, "3h"}, {187200, "2d 4h"}, {34560000, "400d"}};

START_TEST(durations_show_two_units)
{
    struct duration_text shown = format_duration(durations[_i].seconds);
    ck_assert_str_eq(shown.text, durations[_i].text);
}
END_TEST

UNIT_SUITE(number)
{
    ADD_TABLE_TEST(tests, parses_or_refuses, cases);
    tcase_add_test(tests, reals_are_finite_decimals);
    ADD_TABLE_TEST(tests, durations_show_two_units, durations);
}
