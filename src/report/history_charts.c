#include "report/history_charts.h"

#include <math.h>

#include "base/number.h"
#include "report/categories.h"
#include "report/page.h"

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

static void read_category(const struct trend *trend, enum category category, size_t span,
                          double *values)
{
    double within[TREND_WINDOWS_MAX] = {0};
    trend_means(trend, NULL, categories[category].figure, span, values);
    if (categories[category].without)
        trend_means(trend, NULL, categories[categories[category].without].figure, span, within);
    for (size_t i = 0; i < trend_spans[span].window_count; i++)
        values[i] =
            isfinite(values[i]) ? fmax(values[i] - (isfinite(within[i]) ? within[i] : 0), 0) : NAN;
}

static void add_chart(struct buffer *out, const struct trend *trend, size_t span,
                      const struct topic *topic)
{
    double values[CATEGORY_COUNT][TREND_WINDOWS_MAX], missing_s[TREND_WINDOWS_MAX];
    struct chart_series series[CATEGORY_COUNT];
    struct buffer note = {0};
    buffer_printf(&note, "means over %s", format_duration(trend_spans[span].window_s).text);
    trend_missing(trend, span, missing_s);
    struct chart chart = {.title = topic->title,
                          .note = note.bytes,
                          .start = trend_start(trend, span),
                          .window_s = trend_spans[span].window_s,
                          .window_count = trend_spans[span].window_count,
                          .series = series,
                          .missing_s = missing_s,
                          .lists_values = true};
    for (enum category category = topic->first; category <= topic->last; category++) {
        read_category(trend, category, span, values[category]);
        if (category == topic->main || page_worth_drawing(values[category], chart.window_count))
            series[chart.series_count++] =
                (struct chart_series){categories[category].label, values[category],
                                      categories[category].shape, categories[category].colour};
    }
    page_add_chart_card(out, &chart);
    buffer_free(&note);
}

/* Drawn, each queue would take 100 kB. So the script draws the chosen one, from an attribute for
 * each span that reads FIGURE=VALUES&FIGURE=VALUES. */
static void add_queue(struct buffer *out, const struct trend *trend, const char *queue)
{
    buffer_add_text(out, "<option value=\"");
    chart_add_text(out, queue);
    for (size_t span = 0; span < TREND_SPAN_COUNT; span++) {
        size_t count = trend_spans[span].window_count;
        buffer_printf(out, "\" data-%s=\"", trend_spans[span].id);
        for (size_t i = 0; i < TREND_QUEUE_FIGURE_COUNT; i++) {
            enum figure figure = trend_queue_figures[i];
            double values[TREND_WINDOWS_MAX];
            if (!trend_means(trend, queue, figure, span, values) ||
                (figure == FIGURE_RUNNING_GPUS && !page_worth_drawing(values, count)))
                continue;
            buffer_printf(out, "%s=", figure_table[figure].name);
            chart_add_values(out, values, count);
            buffer_add_text(out, "&amp;");
        }
    }
    buffer_add_text(out, "\">");
    chart_add_text(out, queue);
    buffer_add_text(out, "</option>\n");
}

static void add_spans(struct buffer *out, const struct trend *trend,
                      const struct snapshot *snapshot)
{
    for (size_t i = 0; i < TREND_SPAN_COUNT; i++)
        buffer_printf(out, "<input type=\"radio\" name=\"span\" id=\"%s\"%s/>", trend_spans[i].id,
                      i == 0 ? " checked=\"\"" : "");
    buffer_add_text(out, "\n<div class=\"heading\"><h2>History</h2><div class=\"controls\">"
                         "<select id=\"queue\" aria-label=\"Queue\" hidden=\"\">"
                         "<option value=\"\">The whole cluster</option>\n");
    for (size_t i = 0; snapshot && i < snapshot->queue_count; i++)
        add_queue(out, trend, snapshot->queues[i].name);
    buffer_add_text(out, "</select><div class=\"switch\">");
    for (size_t i = 0; i < TREND_SPAN_COUNT; i++)
        buffer_printf(out, "<label for=\"%s\">%s</label>", trend_spans[i].id, trend_spans[i].label);
    buffer_add_text(out, "</div></div></div>\n");
    for (size_t i = 0; i < TREND_SPAN_COUNT; i++) {
        buffer_printf(out, "<div class=\"cards two %s\">\n", trend_spans[i].id);
        for (size_t j = 0; j < COUNT_OF(topics); j++)
            add_chart(out, trend, i, &topics[j]);
        buffer_add_text(out, "</div>\n");
    }
}

void history_charts_add_section(struct buffer *out, const struct trend *trend,
                                const struct snapshot *snapshot)
{
    double month[TREND_WINDOWS_MAX];
    buffer_add_text(out, "<section id=\"history\">");
    if (trend && trend_means(trend, NULL, FIGURE_RUNNING_JOBS, TREND_SPAN_COUNT - 1, month))
        add_spans(out, trend, snapshot);
    else
        buffer_printf(out,
                      "<div class=\"heading\"><h2>History</h2></div>\n<p class=\"card soft\">%s "
                      "The last day, week and month appear here once <b>glueq snapshot</b> has "
                      "run twice with a state directory.</p>\n",
                      trend ? "There is no history yet." : "No history is kept.");
    buffer_add_text(out, "</section>\n");
}
