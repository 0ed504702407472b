/* The learned distribution of a wait: for each of a ladder of thresholds, a logistic regression
 * gives the chance of a longer wait. A job trains each threshold as it passes it, so that long
 * waits count before they are over. Each input is scaled to about -1 to 1. */
#ifndef GLUEQ_ESTIMATE_LEARN_REGRESSION_H
#define GLUEQ_ESTIMATE_LEARN_REGRESSION_H

#include "estimate/features/heuristic.h"
#include "estimate/learn/moving_averages.h"

#define QUEUE_INPUTS 32
#define JOB_INPUTS 48 /* those of its queue, then its own */

void inputs_of_queue(float *inputs, const struct queue_features *queue,
                     const struct pool_forecast *pool, const struct moving_averages *averages,
                     struct starts usual);
/* Fills the inputs from QUEUE_INPUTS on. */
void inputs_of_job(float *inputs, const struct queue_features *queue,
                   const struct pool_forecast *pool, const struct moving_averages *averages,
                   int64_t cores, int64_t walltime_s);

#define THRESHOLDS 17

/* Starts zeroed. All queues share it. */
struct regression {
    float weights[THRESHOLDS][JOB_INPUTS];
};

struct example {
    const float *inputs;
    size_t input_count; /* a multiple of 8 */
};

int64_t threshold_s(size_t threshold);

/* `biases` are the queue's own, one for each threshold. The typical wait is the one that
 * `typical_share` of the jobs meet. */
struct log_waits regression_predict(const struct regression *regression, const float *biases,
                                    struct example example, float typical_share);
void regression_train(struct regression *regression, float *biases, struct example example,
                      size_t threshold, bool waited_longer, float weight);

#endif
