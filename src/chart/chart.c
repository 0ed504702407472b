#include "chart/chart.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/utf8.h"
#include "chart/axis.h"

/* The drawing inside a chart's axes. */

struct canvas {
    const struct chart *chart;
    struct axis values;
    int width, height;
};

/* The height of the areas among the first `count` series. */
static double stack_top(const struct chart *chart, size_t count, size_t window)
{
    double top = 0;
    for (size_t i = 0; i < count; i++)
        if (chart->series[i].shape == CHART_AREA && isfinite(chart->series[i].values[window]))
            top += chart->series[i].values[window];
    return top;
}

/* Where the series is drawn; for an area, its upper edge. */
static double level_of(const struct chart *chart, size_t series, size_t window)
{
    return chart->series[series].shape == CHART_AREA ? stack_top(chart, series + 1, window)
                                                     : chart->series[series].values[window];
}

static struct canvas canvas_for(const struct chart *chart, int width, int height)
{
    double low = 0, high = 0;
    for (size_t i = 0; i < chart->series_count; i++) {
        for (size_t window = 0; window < chart->window_count; window++) {
            if (!isfinite(chart->series[i].values[window]))
                continue;
            low = fmin(low, level_of(chart, i, window));
            high = fmax(high, level_of(chart, i, window));
        }
    }
    return (struct canvas){chart, axis_of_values(low, high, chart->in_seconds), width, height};
}

static bool is_blank(const struct chart *chart, size_t window)
{
    for (size_t i = 0; i < chart->series_count; i++)
        if (!isnan(chart->series[i].values[window]))
            return false;
    return true;
}

/* How many windows have no value in any series. */
static size_t count_blank_windows(const struct chart *chart)
{
    size_t count = 0;
    for (size_t window = 0; window < chart->window_count; window++)
        count += is_blank(chart, window);
    return count;
}

static double x_of(const struct canvas *canvas, double window)
{
    return window * canvas->width / (double)canvas->chart->window_count;
}

static double y_of(const struct canvas *canvas, double value)
{
    return canvas->height * (1 - fmin(fmax(axis_position(&canvas->values, value), 0), 1));
}

/* Draws a path, and leaves out the points in the middle of a level stretch. */
struct pen {
    struct buffer *out;
    const struct canvas *canvas;
    bool is_down, is_level;
    double y;
    size_t last_point; /* where it starts in the buffer */
};

static void pen_to(struct pen *pen, double window, double value)
{
    double y = round(10 * y_of(pen->canvas, value)) / 10;
    bool is_level = pen->is_down && y == pen->y;
    if (is_level && pen->is_level)
        buffer_truncate(pen->out, pen->last_point);
    *pen = (struct pen){pen->out, pen->canvas, pen->is_down, is_level, y, pen->out->length};
    /* Whole units keep the path short, where they still tell the windows apart. */
    double x = x_of(pen->canvas, window), precision = x_of(pen->canvas, 1) >= 4 ? 1 : 10;
    buffer_printf(pen->out, "%c%g,%g", pen->is_down ? ' ' : 'M', round(precision * x) / precision,
                  y);
    pen->is_down = true;
}

/* Windows `first` to `last`, which all have a value. */
struct run {
    size_t series, first, last;
};

/* Through the middle of each window and out to the run's ends, so that a lone window shows.
 * The lower edge of an area goes from right to left. */
static void trace(struct pen *pen, struct run run, bool lower_edge)
{
    const struct chart *chart = pen->canvas->chart;
    double half = lower_edge ? -0.5 : 0.5;
    for (size_t step = 0; step <= run.last - run.first; step++) {
        size_t window = lower_edge ? run.last - step : run.first + step;
        double middle = (double)window + 0.5;
        double value = (lower_edge ? stack_top : level_of)(chart, run.series, window);
        if (step == 0 || chart->in_steps)
            pen_to(pen, middle - half, value);
        pen_to(pen, middle, value);
        if (step == run.last - run.first || chart->in_steps)
            pen_to(pen, middle + half, value);
    }
}

static void add_series(struct buffer *out, const struct canvas *canvas, size_t index)
{
    static const char *const classes[] = {"chart-line", "chart-line chart-dashed", "chart-area"};
    const struct chart_series *series = &canvas->chart->series[index];
    size_t count = canvas->chart->window_count;
    buffer_printf(out, "<path class=\"%s chart-c%d\" d=\"", classes[series->shape], series->colour);
    for (size_t window = 0; window < count; window++) {
        if (!isfinite(series->values[window]))
            continue;
        struct run run = {index, window, window};
        while (run.last + 1 < count && isfinite(series->values[run.last + 1]))
            window = ++run.last;
        struct pen pen = {.out = out, .canvas = canvas};
        trace(&pen, run, false);
        if (series->shape == CHART_AREA) {
            pen.y = NAN; /* the turn is a corner, even where the area has no height */
            trace(&pen, run, true);
            buffer_add_char(out, 'Z');
        }
    }
    buffer_add_text(out, "\"><title>");
    chart_add_text(out, series->label);
    buffer_add_text(out, "</title></path>\n");
}

static void add_blanks(struct buffer *out, const struct canvas *canvas)
{
    for (size_t window = 0; window < canvas->chart->window_count; window++) {
        size_t first = window;
        while (window < canvas->chart->window_count && is_blank(canvas->chart, window))
            window++;
        if (window > first)
            buffer_printf(out,
                          "<rect class=\"chart-blank\" x=\"%.1f\" width=\"%.2f\" height=\"%d\"/>\n",
                          x_of(canvas, (double)first), x_of(canvas, (double)(window - first)),
                          canvas->height);
    }
}

static bool has_gap(const struct chart *chart, size_t window)
{
    return chart->missing_s && window < chart->window_count && chart->missing_s[window] > 0;
}

/* A strip above the drawing, since a gap may be far shorter than its window. */
static void add_gaps(struct buffer *out, const struct canvas *canvas)
{
    for (size_t window = 0; window < canvas->chart->window_count; window++) {
        size_t first = window;
        while (has_gap(canvas->chart, window))
            window++;
        if (window > first)
            buffer_printf(
                out,
                "<rect class=\"chart-gap\" x=\"%.1f\" y=\"-11\" width=\"%.2f\" height=\"7\"/>\n",
                x_of(canvas, (double)first), x_of(canvas, (double)(window - first)));
    }
}

/* The shading of blank windows, the marks of gaps, the grid, the areas and the lines. */
static void canvas_add_shapes(struct buffer *out, const struct canvas *canvas)
{
    add_blanks(out, canvas);
    add_gaps(out, canvas);
    for (size_t i = 0; i < canvas->values.count; i++) {
        double value = canvas->values.ticks[i].value;
        buffer_printf(out, "<path class=\"%s\" d=\"M0,%.1fH%d\"/>\n",
                      value == 0 ? "chart-axis" : "chart-grid", y_of(canvas, value), canvas->width);
    }
    for (int lines = 0; lines < 2; lines++)
        for (size_t i = 0; i < canvas->chart->series_count; i++)
            if ((canvas->chart->series[i].shape != CHART_AREA) == lines)
                add_series(out, canvas, i);
}

/* In pixels. A figure's width is the page's; its drawing is stretched to fit. */
#define DOCUMENT_WIDTH 760
#define DOCUMENT_PLOT_HEIGHT 280
#define FIGURE_PLOT_HEIGHT 180
#define FIGURE_DRAWING_WIDTH 1000
#define EDGE 20
#define MARGIN_LEFT 64
#define MARGIN_RIGHT 30
#define MARGIN_TOP 92
#define TIME_AXIS_HEIGHT 30
#define LEGEND_ROW 22
#define KEY_WIDTH 24
#define CHARACTER_WIDTH 9 /* generous, as the reader's font is unknown */

#define NO_DATA "no data"

static const char *const light_colours[CHART_COLOUR_COUNT] = {
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9",
    "#d55e00", "#d9c72e", "#8c959f", "#1f2328",
};

static const char base_style[] =
    ".chart{font:13px system-ui,-apple-system,'Segoe UI',Helvetica,Arial,sans-serif;"
    "color:#1f2328;margin:0}\n"
    ".chart text{fill:currentColor}\n"
    ".chart-paper{fill:#fff}\n"
    ".chart-title{font-size:16px;font-weight:600}\n"
    ".chart-note{color:#59636e;font-size:12px}\n"
    ".chart-line,.chart-grid,.chart-axis{fill:none;vector-effect:non-scaling-stroke}\n"
    ".chart-line{stroke:currentColor;stroke-width:1.75;stroke-linejoin:round}\n"
    ".chart-dashed{stroke-dasharray:5 4;stroke-width:1.25}\n"
    ".chart-area{fill:currentColor;fill-opacity:.85}\n"
    ".chart-grid{stroke:#8c959f;stroke-opacity:.25}\n"
    ".chart-axis{stroke:#8c959f}\n"
    ".chart-blank{fill:#8c959f;fill-opacity:.16}\n";

static const char dark_style[] =
    "@media (prefers-color-scheme:dark){.chart,.chart-c8{color:#e6edf3}.chart-paper{fill:#0d1117}"
    ".chart-note{color:#9198a1}.chart-c0{color:#2384c6}.chart-c4{color:#7fcbf5}}\n";

static const char figure_style[] =
    "figure.chart{container-type:inline-size}\n"
    ".chart figcaption{display:flex;flex-wrap:wrap;justify-content:space-between;"
    "align-items:baseline;gap:0 12px;overflow-wrap:anywhere}\n"
    ".chart-frame{padding:16px 20px 28px 44px}\n"
    ".chart-gap{fill:#d55e00}\n"
    ".chart-frame>svg{display:block}\n"
    ".chart-legend{display:flex;flex-wrap:wrap;gap:4px 16px;margin:0;padding:0;list-style:none;"
    "overflow-wrap:anywhere}\n"
    ".chart-legend svg{margin-right:6px;vertical-align:-1px}\n"
    "@container (max-width:480px){.chart-minor{display:none}}\n";

static void add_shared_style(struct buffer *out)
{
    buffer_add_text(out, base_style);
    for (int i = 0; i < CHART_COLOUR_COUNT; i++)
        buffer_printf(out, ".chart-c%d{color:%s}\n", i, light_colours[i]);
    buffer_add_text(out, dark_style);
}

void chart_add_style(struct buffer *out)
{
    add_shared_style(out);
    buffer_add_text(out, figure_style);
}

void chart_add_text(struct buffer *out, const char *text)
{
    char *printable = utf8_printable(text);
    for (const char *next = printable; *next; next++) {
        if (strchr("&<>\"'", *next))
            buffer_printf(out, "&#%d;", *next);
        else
            buffer_add_char(out, *next);
    }
    free(printable);
}

/* Without printf, as a large site's page has a hundred thousand of them. */
void chart_add_values(struct buffer *out, const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char text[32], *end = text + sizeof text, *first = end;
        if (i + 1 < count)
            *--first = ',';
        if (values[i] >= 0 && values[i] < 1e15) {
            int64_t tenths = values[i] < 100 ? llround(10 * values[i]) : 10 * llround(values[i]);
            if (tenths % 10) {
                *--first = (char)('0' + tenths % 10);
                *--first = '.';
            }
            int64_t whole = tenths / 10;
            do
                *--first = (char)('0' + whole % 10);
            while (whole /= 10);
        }
        buffer_add(out, first, (size_t)(end - first));
    }
}

static int64_t end_of(const struct chart *chart)
{
    return chart->start + chart->window_s * (int64_t)chart->window_count;
}

static void add_note(struct buffer *out, const struct chart *chart)
{
    if (chart->note) {
        chart_add_text(out, chart->note);
        return;
    }
    const time_t ends[] = {chart->start, end_of(chart)};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        struct tm date = {0};
        char text[32];
        strftime(text, sizeof text, "%Y-%m-%d %H:%M", gmtime_r(&ends[i], &date));
        buffer_printf(out, "%s %s", text, i == 0 ? "to " : "UTC");
    }
}

/* Labels hang outside the drawing, placed by percentages, so they are never stretched. */
static void add_labels(struct buffer *out, const struct canvas *canvas)
{
    buffer_add_text(out, "<g class=\"chart-note\" text-anchor=\"end\">\n");
    for (size_t i = 0; i < canvas->values.count; i++) {
        const struct tick *tick = &canvas->values.ticks[i];
        buffer_printf(out, "<text x=\"-8\" y=\"%.1f\">%s</text>\n",
                      canvas->height * (1 - axis_position(&canvas->values, tick->value)) + 4,
                      tick->label);
    }
    buffer_add_text(out, "</g>\n<g class=\"chart-note\" text-anchor=\"middle\">\n");
    const struct chart *chart = canvas->chart;
    struct axis times = chart->elapsed ? axis_of_elapsed(end_of(chart) - chart->start)
                                       : axis_of_times(chart->start, end_of(chart));
    for (size_t i = 0; i < times.count; i++) {
        double x = 100 * axis_position(&times, times.ticks[i].value);
        buffer_printf(out,
                      "<line class=\"chart-axis\" x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"%d\" y2=\"%d\"/>"
                      "<text%s x=\"%.2f%%\" y=\"%d\">%s</text>\n",
                      x, x, canvas->height, canvas->height + 5,
                      i % 2 && times.count > 4 ? " class=\"chart-minor\"" : "", x,
                      canvas->height + 19, times.ticks[i].label);
    }
    if (count_blank_windows(chart) == chart->window_count)
        buffer_add_text(out, "<text x=\"50%\" y=\"50%\">" NO_DATA "</text>\n");
    buffer_add_text(out, "</g>\n");
}

/* `place` gives the attributes that set its position and width. */
static void add_plot(struct buffer *out, const struct canvas *canvas, const char *place)
{
    buffer_printf(out, "<svg %s height=\"%d\" overflow=\"visible\" role=\"img\" aria-label=\"",
                  place, canvas->height);
    chart_add_text(out, canvas->chart->title);
    buffer_printf(out,
                  "\">\n<svg width=\"100%%\" height=\"100%%\" viewBox=\"0 0 %d %d\" "
                  "preserveAspectRatio=\"none\" overflow=\"visible\">\n",
                  canvas->width, canvas->height);
    canvas_add_shapes(out, canvas);
    buffer_add_text(out, "</svg>\n");
    add_labels(out, canvas);
    buffer_add_text(out, "</svg>\n");
}

/* The legend has the series, and then the shading if there is any. */
static size_t legend_count(const struct chart *chart)
{
    return chart->series_count + (count_blank_windows(chart) > 0);
}

static const char *legend_label(const struct chart *chart, size_t index)
{
    return index < chart->series_count ? chart->series[index].label : NO_DATA;
}

/* In a box of 18 by 12. */
static void add_key(struct buffer *out, const struct chart *chart, size_t index)
{
    const struct chart_series *series = index < chart->series_count ? &chart->series[index] : NULL;
    if (!series)
        buffer_add_text(out, "<rect class=\"chart-blank\" width=\"18\" height=\"12\" rx=\"2\"/>");
    else if (series->shape == CHART_AREA)
        buffer_printf(out,
                      "<rect class=\"chart-area chart-c%d\" width=\"18\" height=\"12\" rx=\"2\"/>",
                      series->colour);
    else
        buffer_printf(out, "<path class=\"chart-line %schart-c%d\" d=\"M0,6H18\"/>",
                      series->shape == CHART_DASHED_LINE ? "chart-dashed " : "", series->colour);
}

static void open_legend_item(struct buffer *out, const struct chart *chart, const char *attributes,
                             const double *values)
{
    buffer_printf(out, "<li%s", attributes);
    if (chart->lists_values && values) {
        buffer_add_text(out, " data-values=\"");
        chart_add_values(out, values, chart->window_count);
        buffer_add_char(out, '"');
    }
    buffer_add_text(out, "><svg width=\"18\" height=\"12\" aria-hidden=\"true\">");
}

static void add_gaps_to_legend(struct buffer *out, const struct chart *chart)
{
    size_t window = 0;
    while (window < chart->window_count && !has_gap(chart, window))
        window++;
    if (window == chart->window_count)
        return;
    open_legend_item(out, chart, " class=\"chart-gaps\" data-seconds=\"\"", chart->missing_s);
    buffer_add_text(out, "<rect class=\"chart-gap\" y=\"3\" width=\"18\" height=\"6\"/></svg>Runs "
                         "failed or missed</li>\n");
}

void chart_add_figure(struct buffer *out, const struct chart *chart)
{
    struct canvas canvas = canvas_for(chart, FIGURE_DRAWING_WIDTH, FIGURE_PLOT_HEIGHT);
    buffer_add_text(out, "<figure class=\"chart\"");
    if (chart->lists_values)
        buffer_printf(out,
                      " data-start=\"%" PRId64 "\" data-step=\"%" PRId64 "\" data-count=\"%zu\"",
                      chart->start, chart->window_s, chart->window_count);
    buffer_add_text(out, ">\n<figcaption><span class=\"chart-title\">");
    chart_add_text(out, chart->title);
    buffer_add_text(out, "</span> <span class=\"chart-note\">");
    add_note(out, chart);
    buffer_add_text(out, "</span></figcaption>\n<div class=\"chart-frame\">");
    add_plot(out, &canvas, "width=\"100%\"");
    buffer_add_text(out, "</div>\n<ul class=\"chart-legend\">\n");
    for (size_t i = 0, count = legend_count(chart); i < count; i++) {
        open_legend_item(out, chart, "", i < chart->series_count ? chart->series[i].values : NULL);
        add_key(out, chart, i);
        buffer_add_text(out, "</svg>");
        chart_add_text(out, legend_label(chart, i));
        buffer_add_text(out, "</li>\n");
    }
    add_gaps_to_legend(out, chart);
    buffer_add_text(out, "</ul>\n</figure>\n");
}

/* SVG does not wrap text, so we do. Returns the y below the last row. */
static size_t add_document_legend(struct buffer *out, const struct chart *chart, size_t y)
{
    for (size_t i = 0, count = legend_count(chart), x = MARGIN_LEFT; i < count; i++) {
        size_t width = KEY_WIDTH + CHARACTER_WIDTH * strlen(legend_label(chart, i));
        if (x > MARGIN_LEFT && x + width > DOCUMENT_WIDTH - EDGE) {
            x = MARGIN_LEFT;
            y += LEGEND_ROW;
        }
        buffer_printf(out, "<g transform=\"translate(%zu,%zu)\">", x, y);
        add_key(out, chart, i);
        buffer_printf(out, "<text x=\"%d\" y=\"11\">", KEY_WIDTH);
        chart_add_text(out, legend_label(chart, i));
        buffer_add_text(out, "</text></g>\n");
        x += width + EDGE;
    }
    return y + LEGEND_ROW;
}

void chart_add_document(struct buffer *out, const struct chart *chart)
{
    struct canvas canvas =
        canvas_for(chart, DOCUMENT_WIDTH - MARGIN_LEFT - MARGIN_RIGHT, DOCUMENT_PLOT_HEIGHT);
    struct buffer legend = {0};
    size_t height = EDGE / 2 + add_document_legend(&legend, chart,
                                                   MARGIN_TOP + DOCUMENT_PLOT_HEIGHT +
                                                       TIME_AXIS_HEIGHT + EDGE / 2);
    buffer_printf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"chart\" "
                  "viewBox=\"0 0 %d %zu\">\n<title>",
                  DOCUMENT_WIDTH, height);
    chart_add_text(out, chart->title);
    buffer_add_text(out, "</title>\n<style>\n");
    add_shared_style(out);
    buffer_printf(out,
                  "</style>\n<rect class=\"chart-paper\" width=\"100%%\" height=\"100%%\"/>\n"
                  "<text class=\"chart-title\" x=\"%d\" y=\"32\">",
                  EDGE);
    chart_add_text(out, chart->title);
    buffer_printf(out, "</text>\n<text class=\"chart-note\" x=\"%d\" y=\"51\">", EDGE);
    add_note(out, chart);
    buffer_add_text(out, "</text>\n");
    if (chart->unit) {
        buffer_printf(out, "<text class=\"chart-note\" x=\"%d\" y=\"%d\">", EDGE, MARGIN_TOP - 14);
        chart_add_text(out, chart->unit);
        buffer_add_text(out, "</text>\n");
    }

    char *place =
        xasprintf("x=\"%d\" y=\"%d\" width=\"%d\"", MARGIN_LEFT, MARGIN_TOP, canvas.width);
    add_plot(out, &canvas, place);
    buffer_printf(out, "%s</svg>\n", buffer_text(&legend));
    free(place);
    buffer_free(&legend);
}
