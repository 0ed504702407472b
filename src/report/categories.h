/* What the charts of cores, nodes and jobs are made of, now and in the past. */
#ifndef GLUEQ_REPORT_CATEGORIES_H
#define GLUEQ_REPORT_CATEGORIES_H

#include "chart/chart.h"
#include "model/figure.h"

/* A chart shows a run of these. */
enum category {
    CATEGORY_CAPACITY,
    CATEGORY_CPUS_UP,
    CATEGORY_RUNNING_CORES,
    CATEGORY_QUEUED_CORES,
    CATEGORY_HELD_CORES,
    CATEGORY_DEFERRED_CORES,
    CATEGORY_SUSPENDED_CORES,
    CATEGORY_OTHER_CORES,

    CATEGORY_BUSY_NODES,
    CATEGORY_FREE_NODES,
    CATEGORY_IDLE_NODES,
    CATEGORY_DOWN_NODES,
    CATEGORY_OFFLINE_NODES,
    CATEGORY_OTHER_NODES,

    CATEGORY_RUNNING_JOBS,
    CATEGORY_EXITING_JOBS,
    CATEGORY_QUEUED_JOBS,
    CATEGORY_HELD_JOBS,
    CATEGORY_DEFERRED_JOBS,
    CATEGORY_SUSPENDED_JOBS,
    CATEGORY_TRANSITIONING_JOBS,
    CATEGORY_OTHER_JOBS,
    CATEGORY_FINISHED_JOBS,
    CATEGORY_ARRAY_PARENTS,
    CATEGORY_COUNT,
};

struct category_info {
    const char *label;
    enum figure figure;
    enum chart_colour colour;
    enum chart_shape shape; /* over time */
    enum category without;  /* a category that the figure includes and this one does not; or 0 */
};

extern const struct category_info categories[CATEGORY_COUNT];

/* May be UNKNOWN. */
int64_t category_value(enum category category, const struct figures *cluster);

#endif
