/* Charts of values over time, in SVG: lines and stacked areas, for light and dark pages. */
#ifndef GLUEQ_CHART_CHART_H
#define GLUEQ_CHART_CHART_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* Okabe and Ito's colours, which colour-blind readers can tell apart.
 * The style sheet's class chart-cN sets `color` to number N. */
enum chart_colour {
    CHART_BLUE,
    CHART_ORANGE,
    CHART_GREEN,
    CHART_PINK,
    CHART_SKY,
    CHART_RED,
    CHART_YELLOW,
    CHART_GREY,
    CHART_INK, /* that of the text */
    CHART_COLOUR_COUNT,
};

enum chart_shape {
    CHART_LINE,
    CHART_DASHED_LINE, /* for a limit */
    CHART_AREA,        /* stacked on the areas before it; not negative */
};

struct chart_series {
    const char *label;
    const double *values; /* one for each window; NAN or an infinity leaves a gap */
    enum chart_shape shape;
    enum chart_colour colour;
};

struct chart {
    const char *title;
    int64_t start, window_s; /* the time axis is in UTC */
    size_t window_count;     /* at least 1 */
    const struct chart_series *series;
    size_t series_count;
    bool in_seconds;  /* the values are durations */
    bool in_steps;    /* each holds for its whole window, where otherwise they are joined */
    bool elapsed;     /* the time axis counts from 0, and ignores `start` */
    const char *note; /* beside the title; NULL for the span of time */
    const char *unit; /* above the axis of a document's values; or NULL */
    /* Of a figure: */
    const double
        *missing_s;    /* for each window, how long there was no sample, to be marked; or NULL */
    bool lists_values; /* in attributes, for a script to show */
};

/* A whole SVG file. */
void chart_add_document(struct buffer *out, const struct chart *chart);
/* An HTML figure that fills the width it is given, while its text keeps its size.
 * The page needs chart_add_style() once, inside a style element. */
void chart_add_figure(struct buffer *out, const struct chart *chart);
void chart_add_style(struct buffer *out);
/* Adds values with commas between them, to a tenth below 100. An unknown or negative one is empty.
 */
void chart_add_values(struct buffer *out, const double *values, size_t count);

/* Adds any bytes as text that is safe in XML and HTML, between tags or in a quoted attribute. */
void chart_add_text(struct buffer *out, const char *text);

#endif
