/* What the charts of cores, nodes and jobs are made of, now and in the past. */
#ifndef GLUEQ_REPORT_PARTS_H
#define GLUEQ_REPORT_PARTS_H

#include "chart/chart.h"
#include "model/figure.h"

/* A chart shows a run of these. */
enum part {
    PART_CAPACITY,
    PART_CPUS_UP,
    PART_RUNNING_CORES,
    PART_QUEUED_CORES,
    PART_HELD_CORES,
    PART_DEFERRED_CORES,
    PART_SUSPENDED_CORES,
    PART_OTHER_CORES,

    PART_BUSY_NODES,
    PART_FREE_NODES,
    PART_IDLE_NODES,
    PART_DOWN_NODES,
    PART_OFFLINE_NODES,
    PART_OTHER_NODES,

    PART_RUNNING_JOBS,
    PART_EXITING_JOBS,
    PART_QUEUED_JOBS,
    PART_HELD_JOBS,
    PART_DEFERRED_JOBS,
    PART_SUSPENDED_JOBS,
    PART_TRANSITIONING_JOBS,
    PART_OTHER_JOBS,
    PART_FINISHED_JOBS,
    PART_ARRAY_PARENTS,
    PART_COUNT,
};

struct part_info {
    const char *label;
    enum figure figure;
    enum chart_colour colour;
    enum chart_shape shape; /* over time */
    enum part without;      /* a part that the figure includes and this one does not; or 0 */
};

extern const struct part_info parts[PART_COUNT];

/* May be UNKNOWN. */
int64_t part_value(enum part part, const struct figures *cluster);

#endif
