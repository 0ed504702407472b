#include "chart/shapes.h"

#include <math.h>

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

struct canvas canvas_for(const struct chart *chart, int width, int height)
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

size_t count_blank_windows(const struct chart *chart)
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

void canvas_add_shapes(struct buffer *out, const struct canvas *canvas)
{
    add_blanks(out, canvas);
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
