/* The estimator apart from where its memory is kept: in a state directory, or in a backtest. */
#ifndef GLUEQ_ESTIMATE_ESTIMATOR_H
#define GLUEQ_ESTIMATE_ESTIMATOR_H

#include "estimate/estimate.h"
#include "estimate/learn/tracked_jobs.h"

/* Starts zeroed. */
struct estimator {
    struct learned_state learned;
    struct tracked_jobs tracked; /* after a look, its features are of the cluster */
    struct periods skipped;      /* whose jobs a replay must not learn from again */

    /* Of the last look: */
    bool has_state;
    const struct cluster *cluster;
    struct capacity *capacity;
    struct job_stats stats;
    double *runtimes_s; /* for each queue */
};

/* False for a cluster that is no news: the same one again, or that of an overlapping run. */
bool estimator_can_learn(const struct estimator *estimator, const struct cluster *cluster);
/* Takes in a cluster, whose capacity must last while the estimator is asked about it. */
void estimator_look(struct estimator *estimator, struct capacity *capacity, bool learn);
/* Fills in the response times of that cluster's snapshot. */
void estimator_publish(const struct estimator *estimator, struct snapshot *snapshot);

/* One that has what the state has learned but no memory of its last run, so that it can be shown
 * any time. */
struct estimator *estimator_for_replay(const struct state_dir *state) NEVER_NULL;
/* Makes what it has learned the state, which stays as it was on failure. Takes the lock. */
int estimator_save_replay(struct estimator *estimator, struct state_dir *state,
                          struct warnings *warnings, struct error *err);

#endif
