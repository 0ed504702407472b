#include "backends/common/dates.h"

#include "unit.h"

static const struct {
    const char *text, *rest;
    int year, month, day, hour, minute, second; /* year 0: none */
} dates[] = {
    {"Fri Dec 25 02:13:30 2026", "", 2026, 12, 25, 2, 13, 30},
    {"Mon Jan  5 23:59:59 2015", "", 2015, 1, 5, 23, 59, 59},
    {"Mar  3 16:46", "", 0, 3, 3, 16, 46, 0},
    {"Mar  3 16:46 L", " L", 0, 3, 3, 16, 46, 0},
    {"Mar 13 16:46:07 2025 E", " E", 2025, 3, 13, 16, 46, 7},
    {"Tue Sep  1 08:00:01: Submitted", ": Submitted", 0, 9, 1, 8, 0, 1},
    {"Tue Sep  1 08:00: Started", ": Started", 0, 9, 1, 8, 0, 0},
    {"May 1 00:00 12", " 12", 0, 5, 1, 0, 0, 0},
};

START_TEST(reads_dates)
{
    const char *cursor = dates[_i].text;
    struct tm date;
    ck_assert(scan_date(&cursor, &date));
    ck_assert_str_eq(cursor, dates[_i].rest);
    ck_assert_int_eq(date.tm_year, dates[_i].year ? dates[_i].year - 1900 : DATE_NO_YEAR);
    ck_assert_int_eq(date.tm_mon + 1, dates[_i].month);
    ck_assert_int_eq(date.tm_mday, dates[_i].day);
    ck_assert_int_eq(date.tm_hour, dates[_i].hour);
    ck_assert_int_eq(date.tm_min, dates[_i].minute);
    ck_assert_int_eq(date.tm_sec, dates[_i].second);
}

static const char *const not_dates[] = {
    "", "-", "Ma", "Fri", "Mar 3", "Mar 0 10:00", "Mar 32 10:00", "Mar 3 24:00", "Mar 3 10:00:61",
};

START_TEST(refuses_other_text)
{
    const char *cursor = not_dates[_i];
    struct tm date;
    ck_assert(!scan_date(&cursor, &date));
    ck_assert_ptr_eq(cursor, not_dates[_i]);
}

static const struct {
    const char *date, *today;
    int days_ahead, year;
} guesses[] = {
    {"Mar  3 16:46", "Jun 1 12:00 2026", 1, 2026},
    {"Dec 31 23:59", "Jan 1 00:01 2026", 1, 2025},
    {"Jan  1 00:01", "Dec 31 23:59 2026", 1, 2027},
    {"Jan 20 00:00", "Dec 25 12:00 2026", 1, 2026},
    {"Jan 20 00:00", "Dec 25 12:00 2026", 182, 2027},
    {"Feb 29 10:00", "Mar 1 12:00 2026", 1, 2024},
    {"Mar  3 16:46 2020", "Jun 1 12:00 2026", 1, 2020},
};

START_TEST(guesses_the_year)
{
    const char *date_text = guesses[_i].date;
    const char *today_text = guesses[_i].today;
    struct tm date;
    struct tm today;
    ck_assert(scan_date(&date_text, &date));
    ck_assert(scan_date(&today_text, &today));
    date_guess_year(&date, &today, guesses[_i].days_ahead);
    ck_assert_int_eq(date.tm_year + 1900, guesses[_i].year);
}

UNIT_SUITE(dates)
{
    ADD_TABLE_TEST(tests, reads_dates, dates);
    ADD_TABLE_TEST(tests, refuses_other_text, not_dates);
    ADD_TABLE_TEST(tests, guesses_the_year, guesses);
}
