#include <libxml/parser.h>
#include <math.h>
#include <string.h>

#include "chart/axis.h"
#include "chart/chart.h"
#include "unit.h"

#define MARCH 1740787200 /* 2025-03-01, a Saturday */
#define DAY INT64_C(86400)

static void assert_labels(struct axis axis, const char *expected)
{
    struct buffer labels = {0};
    for (size_t i = 0; i < axis.count; i++)
        buffer_printf(&labels, "%s%s", i ? "|" : "", axis.ticks[i].label);
    ck_assert_str_eq(buffer_text(&labels), expected);
    buffer_free(&labels);
}

START_TEST(values_get_round_ticks)
{
    assert_labels(axis_of_values(0, 0, false), "0|1");
    assert_labels(axis_of_values(0, 2, false), "0|1|2");
    assert_labels(axis_of_values(0, 0.25, false), "0|0.05|0.1|0.15|0.2|0.25");
    assert_labels(axis_of_values(40, 730, false), "0|200|400|600|800");
    assert_labels(axis_of_values(-3, 11, false), "-5|0|5|10|15");
    assert_labels(axis_of_values(0, 17000, false), "0|5k|10k|15k|20k");
    assert_labels(axis_of_values(0, 4000, true), "0|15m|30m|45m|60m|75m");
    assert_labels(axis_of_values(0, 13 * DAY, true), "0|5d|10d|15d");
}
END_TEST

START_TEST(times_get_round_ticks)
{
    assert_labels(axis_of_times(MARCH - 5000, MARCH + 9000),
                  "23:00|23:30|1 Mar|00:30|01:00|01:30|02:00");
    assert_labels(axis_of_times(MARCH, MARCH + 30 * DAY), "3 Mar|10 Mar|17 Mar|24 Mar");
    assert_labels(axis_of_times(MARCH, MARCH + 365 * DAY), "Mar|May|Jul|Sep|Nov|2026");
    assert_labels(axis_of_times(MARCH, MARCH + 3650 * DAY), "2026|2028|2030|2032|2034");
    assert_labels(axis_of_elapsed(1), "0|1s");
    assert_labels(axis_of_elapsed(27), "0|5s|10s|15s|20s|25s");
    assert_labels(axis_of_elapsed(7 * DAY), "0|2d|4d|6d");
}
END_TEST

START_TEST(areas_stack_and_break_at_gaps)
{
    const struct chart_series series[] = {
        {"low", (const double[]){1, 1, NAN, 2}, CHART_AREA, CHART_BLUE},
        {"<b>\x1b\xff&", (const double[]){3, 3, NAN, 0}, CHART_AREA, CHART_ORANGE},
    };
    struct chart chart = {"\"><script>", MARCH, 60, 4, series, 2, .in_steps = false};
    struct buffer html = {0};
    chart_add_figure(&html, &chart);
    /* 1000 wide, and 180 high for 0 to 4. */
    ck_assert_ptr_nonnull(strstr(html.bytes, "chart-c1\" d=\"M0,0 500,0 500,135 0,135ZM750,90 "));
    ck_assert_ptr_nonnull(strstr(html.bytes, "chart-blank\" x=\"500.0\" width=\"250.00\""));
    ck_assert(!strstr(html.bytes, "<script") && !strstr(html.bytes, "<b>"));
    xmlDoc *parsed = xmlReadMemory(html.bytes, (int)html.length, NULL, NULL, XML_PARSE_NONET);
    ck_assert_ptr_nonnull(parsed);
    xmlFreeDoc(parsed);
    buffer_free(&html);
}
END_TEST

UNIT_SUITE(chart)
{
    tcase_add_test(tests, values_get_round_ticks);
    tcase_add_test(tests, times_get_round_ticks);
    tcase_add_test(tests, areas_stack_and_break_at_gaps);
}
