#include "report/job_charts.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "report/page.h"

#define SERIES_MAX JOB_GPUS_MAX

/* A chart in the making. */
struct drawing {
    struct buffer *out;
    const struct job_log *log;
    struct chart_series series[SERIES_MAX];
    double values[SERIES_MAX][JOB_WINDOWS];
    size_t count;
};

struct byte_unit byte_unit_for(double bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    struct byte_unit unit = {1, names[0]};
    for (size_t i = 1; i < COUNT_OF(names) && bytes >= 1024 * unit.size; i++)
        unit = (struct byte_unit){1024 * unit.size, names[i]};
    return unit;
}

static double *add_series(struct drawing *drawing, const char *label, enum chart_shape shape,
                          enum chart_colour colour)
{
    double *values = drawing->values[drawing->count];
    drawing->series[drawing->count++] = (struct chart_series){label, values, shape, colour};
    return values;
}

static double *add_curve(struct drawing *drawing, size_t curve, const char *label,
                         enum chart_shape shape, enum chart_colour colour)
{
    double *values = add_series(drawing, label, shape, colour);
    job_log_curve(drawing->log, curve, values);
    return values;
}

static void add_booking(struct drawing *drawing, const char *key)
{
    double booked = job_log_number(drawing->log, key);
    if (isnan(booked))
        return;
    double *values = add_series(drawing, "Booked", CHART_DASHED_LINE, CHART_INK);
    for (size_t i = 0; i < JOB_WINDOWS; i++)
        values[i] = booked;
}

/* Draws the series so far, unless none is known, and starts anew. */
static void draw(struct drawing *drawing, const char *title, const char *note, double unit)
{
    bool known = false;
    for (size_t i = 0; i < drawing->count; i++) {
        for (size_t j = 0; j < drawing->log->window_count; j++) {
            drawing->values[i][j] /= unit;
            known |= !isnan(drawing->values[i][j]);
        }
    }
    if (known)
        page_add_chart_card(drawing->out,
                            &(struct chart){.title = title,
                                            .note = note,
                                            .window_s = drawing->log->window_s,
                                            .window_count = drawing->log->window_count,
                                            .series = drawing->series,
                                            .series_count = drawing->count,
                                            .elapsed = true});
    drawing->count = 0;
}

static void draw_bytes(struct drawing *drawing, const char *title, const char *after_unit)
{
    double highest = 0;
    for (size_t i = 0; i < drawing->count; i++)
        for (size_t j = 0; j < drawing->log->window_count; j++)
            highest = fmax(highest, drawing->values[i][j]);
    struct byte_unit unit = byte_unit_for(highest / 3); /* ticks are whole units */
    char note[64];
    snprintf(note, sizeof note, "%s%s", unit.name, after_unit);
    draw(drawing, title, note, unit.size);
}

static void draw_memory(struct drawing *drawing)
{
    double *anonymous = add_curve(drawing, CURVE_ANONYMOUS, "Anonymous", CHART_AREA, CHART_BLUE);
    double *rest = add_curve(drawing, CURVE_MEMORY, "Page cache and other", CHART_AREA, CHART_SKY);
    for (size_t i = 0; i < JOB_WINDOWS; i++)
        if (!isnan(rest[i]) && !isnan(anonymous[i]))
            rest[i] = fmax(rest[i] - anonymous[i], 0);
    if (job_log_peak(drawing->log, CURVE_SWAP) > 0)
        add_curve(drawing, CURVE_SWAP, "Swap", CHART_LINE, CHART_RED);
    add_booking(drawing, "booked_memory_bytes");
    draw_bytes(drawing, "Memory", "");
}

/* The curve that goes out follows the one that comes in. */
static void draw_traffic(struct drawing *drawing, const char *title, size_t curve_in,
                         const char *label_in, const char *label_out)
{
    if (!(job_log_peak(drawing->log, curve_in) > 0 || job_log_peak(drawing->log, curve_in + 1) > 0))
        return;
    add_curve(drawing, curve_in, label_in, CHART_LINE, CHART_BLUE);
    add_curve(drawing, curve_in + 1, label_out, CHART_LINE, CHART_ORANGE);
    draw_bytes(drawing, title, "/s");
}

static void add_gpu_curves(struct drawing *drawing, size_t first_curve, char (*labels)[32])
{
    for (size_t i = 0; i < drawing->log->gpu_count; i++)
        add_curve(drawing, first_curve + i, labels[i],
                  i < CHART_INK ? CHART_LINE : CHART_DASHED_LINE,
                  (enum chart_colour)(i % CHART_INK));
}

static void draw_gpus(struct drawing *drawing)
{
    char labels[JOB_GPUS_MAX][32];
    for (size_t i = 0; i < drawing->log->gpu_count; i++)
        snprintf(labels[i], sizeof labels[i], "GPU %" PRId64, drawing->log->gpus[i].index);
    add_gpu_curves(drawing, CURVE_GPU_USE, labels);
    draw(drawing, "GPU use", "per cent", 0.01);
    add_gpu_curves(drawing, CURVE_GPU_MEMORY, labels);
    draw_bytes(drawing, "GPU memory", "");
    add_gpu_curves(drawing, CURVE_GPU_POWER, labels);
    draw(drawing, "GPU power", "watts", 1);
    add_gpu_curves(drawing, CURVE_GPU_TEMPERATURE, labels);
    draw(drawing, "GPU temperature", "°C", 1);
}

void job_charts_add_section(struct buffer *out, const struct job_log *log)
{
    struct drawing drawing = {.out = out, .log = log};
    buffer_add_text(out, "<section id=\"charts\"><div class=\"heading\"><h2>Over time</h2></div>\n"
                         "<div class=\"cards two\">\n");
    add_curve(&drawing, CURVE_CPU, "Busy", CHART_AREA, CHART_BLUE);
    add_booking(&drawing, "booked_cores");
    draw(&drawing, "CPU", "cores", 1);
    draw_memory(&drawing);
    draw_traffic(&drawing, "Disk", CURVE_DISK_READ, "Read", "Written");
    draw_traffic(&drawing, "Network of the whole node", CURVE_NET_IN, "Received", "Sent");
    add_curve(&drawing, CURVE_PROCESSES, "Processes", CHART_AREA, CHART_SKY);
    add_curve(&drawing, CURVE_THREADS, "Threads", CHART_LINE, CHART_BLUE);
    draw(&drawing, "Processes and threads", "", 1);
    add_curve(&drawing, CURVE_DESCRIPTORS, "Open", CHART_LINE, CHART_BLUE);
    draw(&drawing, "File descriptors", "", 1);
    draw_gpus(&drawing);
    buffer_add_text(out, "</div>\n<p class=\"note\">Each point covers ");
    page_add_duration(out, log->window_s);
    buffer_add_text(out, ": the mean for CPU, disk, network and GPU use, and the highest value for "
                         "the rest.</p></section>\n");
}
