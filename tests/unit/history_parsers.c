#include "history/filter.h"
#include "history/series_map.h"
#include "history/series_table.h"
#include "history/time_args.h"
#include "unit.h"

#define MARCH INT64_C(1740787200) /* 2025-03-01 */
#define REFUSED (-1)

static const struct {
    const char *text;
    int64_t time;
} ends[] = {
    {"1740787260", MARCH + 60},
    {"2025-03-02", MARCH + 86400},
    {"2025-03-01-01", MARCH + 3600},
    {"2025-03-01-01-43", MARCH + 6180},
    {"2025-3-1-1-43-5", MARCH + 6185},
    {"2025-03-01T01:43", MARCH + 6180},
    {"2025-03-01 01:43:05.75Z", MARCH + 6185},
    {"2025-03-01T24:00:00", MARCH + 86400},
    {"2025-03-01T06:00:00+05:30", MARCH + 1800},
    {"2025-03-01T00:00-0800", MARCH + 28800},
    {"2025-03-01T01-02", MARCH + 10800},
    {"20250301T014305Z", MARCH + 6185},
    {"+180", MARCH + 180},
    {"s180", MARCH + 180},
    {"m45", MARCH + 2700},
    {"h8", MARCH + 28800},
    {"d16", MARCH + 1382400},
    {"w3", MARCH + 1814400},
    {"y2", MARCH + 63115200},
    {"", REFUSED},
    {"d0", REFUSED},
    {"d-1", REFUSED},
    {"y999999999", REFUSED},
    {"99999999999999999999", REFUSED},
    {"2025-03-01", REFUSED},
    {"2026-02-29", REFUSED},
    {"2025-13-01", REFUSED},
    {"2026-00-10", REFUSED},
    {"2025-03-01-25", REFUSED},
    {"2025-03-01T10:60", REFUSED},
    {"2025-03-01T10:00 CET", REFUSED},
};

START_TEST(reads_times_and_durations)
{
    int64_t end;
    struct error err;
    int result = time_arg_parse_end(ends[_i].text, MARCH, &end, &err);
    ck_assert_int_eq(result < 0 ? REFUSED : end, ends[_i].time);
}
END_TEST

static const struct {
    const char *line;
    int field_count;
} lines[] = {
    {"C k {}", 0},
    {"C k { \"a\" : -1.5e+3 , \"b\":\"x\\\"}\",\"c\":[1,{\"d\":\"]\"}],\"e\":null}", 4},
    {"U k a \"two words\"", 1},
    {"R k a", 1},
    {"D k", 0},
    {"C k", REFUSED},
    {"M k {\"a\":1", REFUSED},
    {"M k {\"a\":1,}", REFUSED},
    {"M k {\"a\":1T 1740787200", REFUSED},
    {"M k {\"a\":\"ProM j {\"b\":1}", REFUSED},
    {"M k {\"a\":1}}", REFUSED},
    {"M k {\"a\":[1}", REFUSED},
    {"U k a 12U j a 7", REFUSED},
    {"U k a", REFUSED},
    {"D kT 1740787200", REFUSED},
    {"X k", REFUSED},
};

START_TEST(reads_whole_records_only)
{
    struct record record;
    struct members members = {0};
    bool valid =
        record_parse(slice_of(lines[_i].line), &record) && record_members(&record, &members);
    ck_assert_int_eq(valid ? (int)members.count : REFUSED, lines[_i].field_count);
    members_free(&members);
}
END_TEST

static const struct {
    const char *text;
    bool holds;
} conditions[] = {
    {"n=9", true},        {"n == 9.0", true},   {"n<10", true},
    {"n<9", false},       {"n<=9", true},       {"n>=10", false},
    {"n>-1", true},       {"n!=9", false},      {"n!=x", true},
    {"n<x", false},       {"s=a \"é\"", true},  {"s=a", false},
    {"s>a", true},        {"limit>1000", true}, {"limit=unlimited", true},
    {"digits=01", true},  {"digits=1", false},  {"digits=\"01\"", true},
    {"absent!=1", false}, {"none!=1", false},
};

START_TEST(compares_numbers_and_texts)
{
    struct members fields = {0};
    struct condition condition;
    struct error err;
    ck_assert(object_members(slice_of("{\"n\":9,\"s\":\"a \\\"\\u00e9\\\"\",\"digits\":\"01\","
                                      "\"limit\":\"unlimited\",\"none\":null}"),
                             &fields));
    ck_assert_int_eq(condition_parse(conditions[_i].text, &condition, &err), 0);
    ck_assert_int_eq(condition_holds(&condition, &fields), conditions[_i].holds);
    members_free(&fields);
}
END_TEST

START_TEST(refuses_every_cut_of_a_checkpoint)
{
    const char text[] = "{\n\"a\":\n{\"x\":1},\n\"b\":{\"y\":[1,\n2]}}";
    struct series_table table = {0};
    for (size_t length = 0; length < strlen(text); length++)
        ck_assert(!series_table_load_checkpoint(&table, (struct slice){text, length}));
    ck_assert(series_table_load_checkpoint(&table, slice_of(text)));
    ck_assert(
        slice_equal(series_table_value(&table, slice_of("b"), slice_of("y")), slice_of("[1, 2]")));
    series_table_free(&table);
}
END_TEST

START_TEST(series_that_come_and_go_are_forgotten)
{
    struct series_map series_map = {0};
    series_map_add(&series_map, slice_of("stays"), &series_map);
    for (int i = 0; i < 10000; i++) {
        struct slice key = {(const char *)&i, sizeof i};
        series_map_add(&series_map, key, &i);
        series_map_remove(&series_map, key);
    }
    ck_assert_uint_lt(series_map.keys.count, 2000);
    ck_assert_ptr_eq(series_map_find(&series_map, slice_of("stays")), &series_map);
    series_map_free(&series_map);
}
END_TEST

UNIT_SUITE(history_parsers)
{
    ADD_TABLE_TEST(tests, reads_times_and_durations, ends);
    ADD_TABLE_TEST(tests, reads_whole_records_only, lines);
    ADD_TABLE_TEST(tests, compares_numbers_and_texts, conditions);
    tcase_add_test(tests, refuses_every_cut_of_a_checkpoint);
    tcase_add_test(tests, series_that_come_and_go_are_forgotten);
}
