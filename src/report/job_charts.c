#include "report/job_charts.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "report/page.h"

#define SERIES_MAX JOB_GPUS_MAX

/* A chart in the making. */
struct drawing {
    struct buffer *out;
    const struct job_sum *sum;
    struct chart_series series[SERIES_MAX];
    double values[SERIES_MAX][JOB_WINDOWS];
    size_t count;
};

struct byte_unit {
    double size;
    const char *name;
};

/* The largest unit that is not above the amount. */
static struct byte_unit byte_unit_for(double bytes)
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
    memcpy(values, drawing->sum->curves[curve], sizeof drawing->sum->curves[curve]);
    return values;
}

static void add_booking(struct drawing *drawing, double booked)
{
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
        for (size_t j = 0; j < drawing->sum->window_count; j++) {
            drawing->values[i][j] /= unit;
            known |= !isnan(drawing->values[i][j]);
        }
    }
    if (known)
        page_add_chart_card(drawing->out,
                            &(struct chart){.title = title,
                                            .note = note,
                                            .window_s = drawing->sum->window_s,
                                            .window_count = drawing->sum->window_count,
                                            .series = drawing->series,
                                            .series_count = drawing->count,
                                            .elapsed = true});
    drawing->count = 0;
}

static void draw_bytes(struct drawing *drawing, const char *title, const char *after_unit)
{
    double highest = 0;
    for (size_t i = 0; i < drawing->count; i++)
        for (size_t j = 0; j < drawing->sum->window_count; j++)
            highest = fmax(highest, drawing->values[i][j]);
    struct byte_unit unit = byte_unit_for(highest / 3); /* ticks are whole units */
    char note[64];
    snprintf(note, sizeof note, "%s%s", unit.name, after_unit);
    draw(drawing, title, note, unit.size);
}

static bool is_ever_above_zero(const struct drawing *drawing, size_t curve)
{
    return page_worth_drawing(drawing->sum->curves[curve], drawing->sum->window_count);
}

static void draw_memory(struct drawing *drawing)
{
    double *anonymous = add_curve(drawing, CURVE_ANONYMOUS, "Anonymous", CHART_AREA, CHART_BLUE);
    double *rest = add_curve(drawing, CURVE_MEMORY, "Page cache and other", CHART_AREA, CHART_SKY);
    for (size_t i = 0; i < JOB_WINDOWS; i++)
        if (!isnan(rest[i]) && !isnan(anonymous[i]))
            rest[i] = fmax(rest[i] - anonymous[i], 0);
    if (is_ever_above_zero(drawing, CURVE_SWAP))
        add_curve(drawing, CURVE_SWAP, "Swap", CHART_LINE, CHART_RED);
    add_booking(drawing, drawing->sum->all_memory_bytes);
    draw_bytes(drawing, "Memory", "");
}

/* The curve that goes out follows the one that comes in. */
static void draw_traffic(struct drawing *drawing, const char *title, size_t curve_in,
                         const char *label_in, const char *label_out)
{
    if (!is_ever_above_zero(drawing, curve_in) && !is_ever_above_zero(drawing, curve_in + 1))
        return;
    add_curve(drawing, curve_in, label_in, CHART_LINE, CHART_BLUE);
    add_curve(drawing, curve_in + 1, label_out, CHART_LINE, CHART_ORANGE);
    draw_bytes(drawing, title, "/s");
}

void job_card_add_label(struct buffer *out, const struct job_sum *sum, const struct job_card *card)
{
    const struct job_gpu *gpu = &card->meter->log->gpus[card->at];
    const char *node = job_meter_node(card->meter);
    if (sum->node_count > 1)
        buffer_printf(out, "%.*s ", (int)strcspn(node, "."), node);
    buffer_printf(out, "GPU %" PRId64, gpu->index);
    if (!isnan(card->meter->task) && sum->meter_count > 1) /* each may have a GPU 0 */
        buffer_printf(out, " of task %.0f", card->meter->task);
}

static void add_gpu_curves(struct drawing *drawing, size_t first_curve, const struct buffer *labels)
{
    for (size_t i = 0; i < JOB_GPUS_MAX && labels[i].bytes; i++)
        add_curve(drawing, first_curve + i, labels[i].bytes,
                  i < CHART_INK ? CHART_LINE : CHART_DASHED_LINE,
                  (enum chart_colour)(i % CHART_INK));
}

static void draw_gpus(struct drawing *drawing)
{
    const struct job_sum *sum = drawing->sum;
    struct buffer labels[JOB_GPUS_MAX] = {0};
    for (size_t i = 0; i < JOB_GPUS_MAX && i < sum->card_count; i++)
        job_card_add_label(&labels[i], sum, &sum->cards[i]);
    add_gpu_curves(drawing, CURVE_GPU_USE, labels);
    draw(drawing, "GPU use", sum->use.shared_gpus > 0 ? "per cent, with any other job" : "per cent",
         0.01);
    add_gpu_curves(drawing, CURVE_GPU_MEMORY, labels);
    draw_bytes(drawing, "GPU memory", sum->use.shared_gpus > 0 ? ", with any other job" : "");
    add_gpu_curves(drawing, CURVE_GPU_POWER, labels);
    draw(drawing, "GPU power", "watts", 1);
    add_gpu_curves(drawing, CURVE_GPU_TEMPERATURE, labels);
    draw(drawing, "GPU temperature", "°C", 1);
    for (size_t i = 0; i < JOB_GPUS_MAX; i++)
        buffer_free(&labels[i]);
}

void job_charts_add_section(struct buffer *out, const struct job_sum *sum)
{
    struct drawing drawing = {.out = out, .sum = sum};
    buffer_add_text(out, "<section id=\"charts\"><div class=\"heading\"><h2>Over time</h2></div>\n"
                         "<div class=\"cards two\">\n");
    add_curve(&drawing, CURVE_CPU, "Busy", CHART_AREA, CHART_BLUE);
    add_booking(&drawing, sum->use.cores);
    draw(&drawing, "CPU", "cores", 1);
    draw_memory(&drawing);
    draw_traffic(&drawing, "Disk", CURVE_DISK_READ, "Read", "Written");
    draw_traffic(&drawing,
                 sum->node_count > 1 ? "Network of the whole nodes" : "Network of the whole node",
                 CURVE_NET_IN, "Received", "Sent");
    add_curve(&drawing, CURVE_PROCESSES, "Processes", CHART_AREA, CHART_SKY);
    add_curve(&drawing, CURVE_THREADS, "Threads", CHART_LINE, CHART_BLUE);
    draw(&drawing, "Processes and threads", "", 1);
    add_curve(&drawing, CURVE_DESCRIPTORS, "Open", CHART_LINE, CHART_BLUE);
    draw(&drawing, "File descriptors", "", 1);
    draw_gpus(&drawing);
    buffer_add_text(out, "</div>\n<p class=\"note\">Each point covers ");
    page_add_duration(out, sum->window_s);
    buffer_add_text(out, ": the mean for CPU, disk, network and GPU use, and the highest value for "
                         "the rest.</p></section>\n");
}
