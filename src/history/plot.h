/* The sink that cuts a stream into windows. Each series' field is reduced over the time that it
 * is known in a window, and the results of all series are added. */
#ifndef GLUEQ_HISTORY_PLOT_H
#define GLUEQ_HISTORY_PLOT_H

#include "history/sink.h"

enum reduction {
    REDUCE_MAX,
    REDUCE_MIN,
    REDUCE_AVG,
    REDUCE_FIRST,
    REDUCE_LAST,
    REDUCE_COUNT,
    REDUCE_INC,
    REDUCE_LIST,
};

struct column {
    enum reduction reduction;
    const char *field;
};

/* Indexed by enum reduction; ends in NULL. */
extern const char *const reduction_names[];

/* Reads SUM.OP@FIELD. The column points into the text. */
int column_parse(const char *text, struct column *column, struct error *err);

struct cell {
    double number;      /* NAN if no series had a value in the window */
    struct buffer list; /* of a LIST: percent-encoded values, joined by commas */
};

typedef int row_handler(void *context, int64_t start, const struct cell *cells, struct error *err);

struct plot_options {
    int64_t window_s;
    const struct column *columns;
    size_t column_count;
    row_handler *handle;
    void *context;
    struct warnings *warnings; /* gets the sums that mislead */
};

/* What the options point to must outlive it. */
struct sink *plot_new(const struct plot_options *options) NEVER_NULL;
void plot_free(struct sink *sink);

#endif
