#include "report/history_charts.h"

#include <math.h>

#include "base/number.h"
#include "report/page.h"

#define POINTS_MAX 168

static const struct span {
    const char *id, *label;
    size_t points, windows_per_point;
} spans[] = {
    {"day", "Day", 144, 1},
    {"week", "Week", POINTS_MAX, 6},
    {"month", "Month", 120, 36},
};

/* Cores take two charts, since a backlog can dwarf the capacity. */
static const struct topic {
    const char *title;
    enum category first, last, main; /* the main one is drawn even if it is 0 throughout */
} topics[] = {
    {"Cores in use", CATEGORY_CAPACITY, CATEGORY_RUNNING_CORES, CATEGORY_RUNNING_CORES},
    {"Cores of waiting jobs", CATEGORY_QUEUED_CORES, CATEGORY_OTHER_CORES, CATEGORY_QUEUED_CORES},
    {"Nodes", CATEGORY_BUSY_NODES, CATEGORY_OTHER_NODES, CATEGORY_BUSY_NODES},
    {"Jobs", CATEGORY_RUNNING_JOBS, CATEGORY_ARRAY_PARENTS, CATEGORY_RUNNING_JOBS},
};

/* Over those of the windows that are known, or NAN. */
static double mean_of(const struct trend *trend, enum category category, size_t first, size_t count)
{
    double sum = 0, known = 0;
    for (size_t i = first; i < first + count; i++) {
        double value = trend->values[category][i];
        double within =
            categories[category].without ? trend->values[categories[category].without][i] : 0;
        if (isfinite(value)) {
            sum += fmax(value - (isfinite(within) ? within : 0), 0);
            known++;
        }
    }
    return known > 0 ? sum / known : NAN;
}

static void add_chart(struct buffer *out, const struct trend *trend, const struct span *span,
                      const struct topic *topic)
{
    double values[CATEGORY_COUNT][POINTS_MAX];
    struct chart_series series[CATEGORY_COUNT];
    size_t width = span->windows_per_point, first = TREND_WINDOWS - span->points * width;
    int64_t point_s = (int64_t)width * TREND_WINDOW_S;
    struct buffer note = {0};
    buffer_printf(&note, "means over %s", format_duration(point_s).text);
    struct chart chart = {.title = topic->title,
                          .note = note.bytes,
                          .start = trend->end - (int64_t)span->points * point_s,
                          .window_s = point_s,
                          .window_count = span->points,
                          .series = series};
    for (enum category category = topic->first; category <= topic->last; category++) {
        for (size_t i = 0; i < span->points; i++)
            values[category][i] = mean_of(trend, category, first + i * width, width);
        if (category == topic->main || page_worth_drawing(values[category], span->points))
            series[chart.series_count++] =
                (struct chart_series){categories[category].label, values[category],
                                      categories[category].shape, categories[category].colour};
    }
    page_add_chart_card(out, &chart);
    buffer_free(&note);
}

static void add_spans(struct buffer *out, const struct trend *trend)
{
    for (size_t i = 0; i < COUNT_OF(spans); i++)
        buffer_printf(out, "<input type=\"radio\" name=\"span\" id=\"%s\"%s/>", spans[i].id,
                      i == 0 ? " checked=\"\"" : "");
    buffer_add_text(out, "\n<div class=\"heading\"><h2>History</h2><div class=\"switch\">");
    for (size_t i = 0; i < COUNT_OF(spans); i++)
        buffer_printf(out, "<label for=\"%s\">%s</label>", spans[i].id, spans[i].label);
    buffer_add_text(out, "</div></div>\n");
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        buffer_printf(out, "<div class=\"cards two %s\">\n", spans[i].id);
        for (size_t j = 0; j < COUNT_OF(topics); j++)
            add_chart(out, trend, &spans[i], &topics[j]);
        buffer_add_text(out, "</div>\n");
    }
}

void history_charts_add_section(struct buffer *out, const struct trend *trend)
{
    buffer_add_text(out, "<section id=\"history\">");
    if (trend && !isnan(mean_of(trend, CATEGORY_RUNNING_JOBS, 0, TREND_WINDOWS)))
        add_spans(out, trend);
    else
        buffer_printf(out,
                      "<div class=\"heading\"><h2>History</h2></div>\n<p class=\"card soft\">%s "
                      "The last day, week and month appear here once <b>glueq snapshot</b> has "
                      "run for ten minutes with a state directory.</p>\n",
                      trend ? "There is no history yet." : "No history is kept.");
    buffer_add_text(out, "</section>\n");
}
