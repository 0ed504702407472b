/* The learned distribution of a wait: for each of a ladder of thresholds, a logistic regression
 * gives the chance of a longer wait. A job trains each threshold as it passes it, so that long
 * waits count before they are over. */
#ifndef GLUEQ_ESTIMATE_LEARN_REGRESSION_H
#define GLUEQ_ESTIMATE_LEARN_REGRESSION_H

#include "estimate/learn/inputs.h"

#define THRESHOLDS 20
#define TEN_SECONDS 3 /* that threshold's index */

/* All queues share it. It starts zeroed, like the next. */
struct regression {
    float weights[INPUT_COUNT][THRESHOLDS];
    /* For whether an input lies above the threshold, alike for all of them. So a past wait can
     * stand for the next, which no straight line does. */
    float above[INPUT_COUNT];
    float samples; /* that it has seen: it learns faster while they are few */
};

/* What one queue adds to a regression. */
struct queue_weights {
    float biases[THRESHOLDS];
    float slopes[INPUT_COUNT]; /* alike for all thresholds */
};

struct example {
    enum target target;
    const float *inputs;
};

int64_t threshold_s(size_t threshold);

/* A value for each threshold. */
struct ladder {
    float of[THRESHOLDS];
};

/* The logits as far as the queue's inputs go: a start for all its jobs and owners. */
struct ladder regression_begin(const struct regression *regression,
                               const struct queue_weights *queue, const float *inputs);
/* Adds the example's other inputs to those. The typical wait is the one that `typical_share` of the
 * jobs meet. */
struct log_waits regression_predict(const struct regression *regression,
                                    const struct queue_weights *queue, struct example example,
                                    struct ladder logits, float typical_share);

/* A job has waited longer than the thresholds before `passed`, and no longer than the others. */
struct wait_label {
    size_t passed;
    size_t first, past; /* the thresholds to train */
    float weight;
};

void regression_train(struct regression *regression, struct queue_weights *queue,
                      struct example example, struct wait_label label);

#endif
