/* How long a job submitted now would wait. docs/dev/response-times.md gives the method. */
#ifndef GLUEQ_ESTIMATE_ESTIMATE_H
#define GLUEQ_ESTIMATE_ESTIMATE_H

#include "base/error.h"
#include "capacity/capacity.h"
#include "model/snapshot.h"
#include "state/directory.h"

/* Fills EstimatedResponseTime and WorstResponseTime of every queue and VO of a snapshot whose
 * other figures are complete. `state` may be NULL; its owner also learns from the cluster, and
 * takes the lock for that. Trouble with the state is a warning. */
void estimate_response_times(struct capacity *capacity, struct state_dir *state,
                             struct snapshot *snapshot, struct warnings *warnings);

/* typical_s <= worst_s, or both are UNKNOWN. */
struct wait_estimate {
    int64_t typical_s; /* the median */
    int64_t worst_s;   /* met by 95% of jobs */
};

/* Answers for single jobs. It reads the state, which may be NULL, and never writes it.
 * The capacity must outlive it. */
struct estimator *estimator_open(struct capacity *capacity, const struct state_dir *state,
                                 struct warnings *warnings) NEVER_NULL;

struct submitter {
    uint32_t vo;      /* or NOT_FOUND */
    const char *user; /* or NULL */
};

/* From the verdict on a default job: without a user, these are the published figures. UNKNOWN if
 * the queue would not take or start the job, or no end of its wait is in sight. */
struct wait_estimate estimator_default_wait(const struct estimator *estimator,
                                            const struct verdict *verdict, struct submitter who);
/* The same for a job of the verdict's own shape. `planned_wait_s` is its wait in a plan that knows
 * the priorities, or 0. */
struct wait_estimate estimator_job_wait(const struct estimator *estimator,
                                        const struct verdict *verdict, struct submitter who,
                                        int64_t planned_wait_s);
bool estimator_has_learned(const struct estimator *estimator);
void estimator_close(struct estimator *estimator);

#endif
