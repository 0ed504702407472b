/* The past of one series as numbers, for a chart. */
#ifndef GLUEQ_HISTORY_AVERAGES_H
#define GLUEQ_HISTORY_AVERAGES_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "state/directory.h"

struct averages_query {
    const char *key; /* HISTORY_CLUSTER_KEY, or from history_key(); see history/series_table.h */
    const char *const *fields;
    size_t field_count;
    int64_t start, end; /* the end is exclusive, and may cut the last window short */
    int64_t window_s;
    int64_t gap_s; /* the configuration's */
};

struct averages {
    double *values; /* for the caller to free: window W of field F is at F * window_count + W */
    size_t window_count;
};

/* Averages weighted by time, and NAN for a window in which the field was never known.
 * Needs no lock. Without a history all is NAN; damage gives NAN and a warning. */
int history_averages(const struct state_dir *state, const struct averages_query *query,
                     struct averages *averages, struct warnings *warnings, struct error *err);

#endif
