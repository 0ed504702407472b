/* The learned distribution of a wait: for each of a ladder of thresholds, a logistic regression
 * gives the chance that a job waits longer. A job teaches each threshold as it passes it, so that
 * long waits count before they are over. */
#ifndef GLUEQ_ESTIMATE_MODEL_H
#define GLUEQ_ESTIMATE_MODEL_H

#include "estimate/inputs.h"

#define THRESHOLDS 17

/* Starts zeroed. All queues share it. */
struct model {
    float weights[THRESHOLDS][JOB_INPUTS];
};

struct example {
    const float *inputs;
    size_t input_count; /* a multiple of 8 */
};

int64_t threshold_s(size_t threshold);

/* `biases` are the queue's own, one for each threshold. The typical wait is the one that
 * `typical_share` of the jobs meet. */
struct levels model_predict(const struct model *model, const float *biases, struct example example,
                            float typical_share);
void model_teach(struct model *model, float *biases, struct example example, size_t threshold,
                 bool waited_longer, float weight);

#endif
