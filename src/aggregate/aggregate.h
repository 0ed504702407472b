/* From the model to the figures. */
#ifndef GLUEQ_AGGREGATE_AGGREGATE_H
#define GLUEQ_AGGREGATE_AGGREGATE_H

#include "capacity/capacity.h"
#include "config/config.h"
#include "model/snapshot.h"

/* Every figure but the response times, for the cluster, each published queue and its VOs.
 * The cluster has the configuration's settings: see settings_apply_to_model(). */
struct snapshot *aggregate(struct capacity *capacity, const struct config *config) NEVER_NULL;

/* The figures that show a queue's limits. */
struct limit_figure {
    enum figure figure;
    enum limit_kind kind;
    enum resource resource;
};

#define LIMIT_FIGURE_COUNT 6
extern const struct limit_figure limit_figures[LIMIT_FIGURE_COUNT];

#endif
