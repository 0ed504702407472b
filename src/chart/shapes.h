/* The drawing inside a chart's axes. */
#ifndef GLUEQ_CHART_SHAPES_H
#define GLUEQ_CHART_SHAPES_H

#include "chart/axis.h"
#include "chart/chart.h"

struct canvas {
    const struct chart *chart;
    struct axis values;
    int width, height;
};

struct canvas canvas_for(const struct chart *chart, int width, int height);
/* How many windows have no value in any series. */
size_t count_blank_windows(const struct chart *chart);
/* The shading of those windows, the grid, the areas and the lines. */
void canvas_add_shapes(struct buffer *out, const struct canvas *canvas);

#endif
