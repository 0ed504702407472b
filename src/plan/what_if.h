/* Where to send a job that is not submitted yet, and what a job that waits can expect. */
#ifndef GLUEQ_PLAN_WHAT_IF_H
#define GLUEQ_PLAN_WHAT_IF_H

#include "estimate/estimate.h"
#include "plan/plan.h"

struct new_job {
    struct job_size size;
    uint32_t queue, vo; /* indices in the cluster; NOT_FOUND for any */
    const char *user;   /* or NULL */
};

struct queue_answer {
    const struct queue_view *queue;
    struct verdict verdict;
    struct wait_estimate wait;
    struct plan_probe probe;
};

struct what_if {
    struct new_job job;
    struct queue_answer *queues; /* for the caller to free: the takers, best first, then the rest */
    size_t queue_count, taker_count;
    bool can_run; /* some queue takes it, or will once it is open and has room */
};

/* Those who would submit as that user, and for that VO unless it is NOT_FOUND. The caller frees the
 * list. */
struct submitters what_if_submitters(const struct cluster *cluster, const char *user, uint32_t vo);
struct what_if what_if_submitted(const struct plan *plan, const struct snapshot *snapshot,
                                 struct estimator *estimator, struct new_job job);

/* A live job, or one task of it. */
struct job_answer {
    const char *typed;
    uint32_t job; /* index in the cluster's jobs */
    uint32_t nth; /* the task's place in that record */
    bool vague;   /* the record does not tell whether it holds the task, or where */
    /* The rest is for a job that waits. */
    const struct planned_job *planned; /* NULL if it runs */
    enum plan_outcome outcome;
    const struct allocation *allocation; /* that holds the task, or NULL */
    int64_t start;                       /* or UNKNOWN */
    int64_t hole_s;                      /* a shorter walltime that would start it now, or 0 */
    bool can_run;
    struct wait_estimate like_it;
};

/* Of such a job if its owner submitted it now, in the best of its queues. */
struct wait_estimate wait_of_like_job(const struct plan *plan, const struct job *job,
                                      const struct estimator *estimator);

/* Sets the first four members. Of a whole array it finds the tasks that are next in line. */
bool job_answer_find(const struct cluster *cluster, const char *typed, struct job_answer *answer);
/* Sets the others, from a plan that had the job as its focus. */
void job_answer_fill(const struct plan *plan, struct estimator *estimator,
                     struct job_answer *answer);

#endif
