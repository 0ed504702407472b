/* Writes a plot's rows: as a table while they come, or as a chart at the end. */
#ifndef GLUEQ_HISTORY_ROWS_H
#define GLUEQ_HISTORY_ROWS_H

#include "history/plot.h"

enum rows_format {
    ROWS_GNUPLOT,
    ROWS_CSV,
    ROWS_SVG
};

/* Set the first five members and zero the rest. */
struct rows {
    enum rows_format format;
    int fd;
    int64_t window_s;
    const struct column *columns;
    size_t column_count;

    int64_t start;
    size_t count;
    double *kept; /* for the chart, row by row */
    struct buffer pending;
};

/* A row_handler. */
int rows_add(void *context, int64_t start, const struct cell *cells, struct error *err);
int rows_finish(struct rows *rows, struct error *err);
void rows_free(struct rows *rows);

#endif
