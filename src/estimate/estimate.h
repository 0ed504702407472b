/* How long a job submitted now would wait. docs/response-times.md gives the method. */
#ifndef GLUEQ_ESTIMATE_ESTIMATE_H
#define GLUEQ_ESTIMATE_ESTIMATE_H

#include "base/error.h"
#include "model/cluster.h"
#include "model/snapshot.h"
#include "state/directory.h"

/* Fills EstimatedResponseTime and WorstResponseTime of every queue and VO of a snapshot whose
 * other figures are complete. `state` may be NULL; its owner also learns from the cluster, and
 * takes the lock for that. Trouble with the state is a warning. */
void estimate_response_times(const struct cluster *cluster, struct state_dir *state,
                             struct snapshot *snapshot, struct warnings *warnings);

struct job_shape {
    uint32_t queue; /* index in the cluster's queues */
    uint32_t vo;    /* index in its vos, or NOT_FOUND */
    int64_t cores;
    int64_t walltime_s; /* may be UNKNOWN or UNLIMITED */
    /* Its wait in a plan that knows priorities and limits, or 0. The heuristic counts on no less.
     */
    int64_t planned_wait_s;
};

/* False where either is not known or unlimited. */
static inline bool exceeds(int64_t wanted, int64_t limit)
{
    return is_finite(wanted) && is_finite(limit) && wanted > limit;
}

/* typical_s <= worst_s, or both are UNKNOWN. */
struct wait_estimate {
    int64_t typical_s; /* the median */
    int64_t worst_s;   /* met by 95% of jobs */
};

/* Answers for jobs of known shape. It reads the state, which may be NULL, and never writes it.
 * The cluster and its aggregated snapshot must outlive it. */
struct estimator *estimator_open(const struct cluster *cluster, const struct state_dir *state,
                                 const struct snapshot *snapshot,
                                 struct warnings *warnings) NEVER_NULL;
/* UNKNOWN unless the queue is in Production, has that many CPUs up, and allows a job of that size
 * and length. A routing queue gives the best of its destinations that do. */
struct wait_estimate estimator_job_wait(struct estimator *estimator, const struct job_shape *shape);
void estimator_close(struct estimator *estimator);

#endif
