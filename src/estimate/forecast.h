/* Asks each method, and picks the answer to publish. */
#ifndef GLUEQ_ESTIMATE_FORECAST_H
#define GLUEQ_ESTIMATE_FORECAST_H

#include "estimate/knowledge.h"

/* What each method said, kept so that the real wait can judge them. All are levels. */
struct forecast {
    struct levels rule, model;
    float drain; /* without the queue's drain_offset */
    struct levels chosen;
};

/* The queue must start jobs. Both fill their part of `inputs`, which has room for JOB_INPUTS;
 * the second needs the part of the first. */
struct forecast forecast_for_queue(const struct knowledge *knowledge, const struct survey *survey,
                                   size_t queue, float *inputs);
struct forecast forecast_for_job(const struct knowledge *knowledge, const struct survey *survey,
                                 size_t queue, int64_t cores, int64_t walltime_s,
                                 int64_t planned_wait_s, float *inputs);

struct example example_of(enum question question, const float *inputs);
enum regime forecast_regime(const struct forecast *forecast);
float forecast_typical(const struct forecast *forecast, const struct queue_knowledge *known,
                       enum method method);

#endif
