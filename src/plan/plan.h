/* When each waiting job would start if every job ran to its limit and no other came. Jobs are laid
 * out in priority order, each in the first hole that it fits, so none delays a job ahead of it.
 * docs/planner.md gives the method. Times are epoch seconds. */
#ifndef GLUEQ_PLAN_PLAN_H
#define GLUEQ_PLAN_PLAN_H

#include "base/clock.h"
#include "capacity/schedule.h"
#include "plan/priority.h"

/* Nothing is planned to start later than this from now. */
#define PLAN_HORIZON_S (360 * DAY_S)

/* Whether a job has a start, or why not. Where its queues differ, the earliest entry counts. */
enum plan_outcome {
    PLAN_STARTS,
    PLAN_CUT_SHORT, /* the planner's budget of steps was reached */
    PLAN_BEYOND_HORIZON,
    PLAN_CPUS_UNKNOWN,
    PLAN_QUEUE_STOPPED,
    PLAN_NODES_DOWN,
    PLAN_TOO_WIDE,
    PLAN_TOO_LARGE,
    PLAN_TOO_LONG,
    PLAN_NO_QUEUE,
    PLAN_AT_LIMIT,     /* BLOCKED_BY_LIMIT, by a limit that the scheduler does not show */
    PLAN_UNMET,        /* BLOCKED_BY_REQUEST */
    PLAN_NOT_ELIGIBLE, /* held, suspended, or deferred to an unknown time */
    PLAN_OUTCOME_COUNT,
};

struct plan_outcome_text {
    const char *key;    /* for scripts */
    const char *label;  /* for a table's cell */
    const char *reason; /* follows "because" */
};

extern const struct plan_outcome_text plan_outcome_texts[PLAN_OUTCOME_COUNT];

struct planned_job {
    struct ranked_job rank;
    enum plan_outcome outcome; /* of its last task: PLAN_STARTS only if all have a start */
    uint32_t planned_tasks;
    int64_t start;  /* of its first task, or UNKNOWN */
    bool backfills; /* its first task does */
    size_t first_allocation, allocation_count;
};

struct plan {
    const struct cluster *cluster;
    struct capacity *capacity;
    struct ranking ranking;   /* how the order came about */
    struct planned_job *jobs; /* every waiting job, highest priority first */
    size_t job_count;
    struct allocation *running; /* the jobs that hold CPUs, from now until their limits, by end */
    size_t running_count;
    struct allocation *allocations; /* of the waiting jobs; each job's lie together, by start */
    size_t allocation_count;
    int64_t focus_hole_s; /* the longest walltime that would start the focus job now, or 0 */
    struct planner *planner;
};

/* May be all zeros. */
struct plan_options {
    const double *past_use;  /* see ranking_make() */
    const struct job *focus; /* one of the cluster's, for focus_hole_s */
    int64_t step_budget;     /* a bound in steps; 0 for one that takes under a second */
};

/* The capacity and the configuration must outlive the plan. */
struct plan *plan_make(struct capacity *capacity, const struct config *config,
                       struct plan_options options) NEVER_NULL;
void plan_free(struct plan *plan);

/* The start of the job's nth task, from 0, or UNKNOWN. */
int64_t plan_task_start(const struct plan *plan, const struct planned_job *job, uint32_t nth);

struct plan_probe {
    enum plan_outcome outcome;
    int64_t start;  /* or UNKNOWN */
    int64_t hole_s; /* the longest walltime that would start it now, or 0 */
};

/* Where one more job would go, behind all others. `verdict` is the request's. */
struct plan_probe plan_probe(const struct plan *plan, struct request request,
                             const struct verdict *verdict);

/* A stretch of a picture of cores over time. Each is a mean over the stretch. */
struct plan_load {
    double running, planned, backfilled;
};

/* Cuts the time from now to `until` into `count` equal stretches, and fills `loads` for them. */
void plan_loads(const struct plan *plan, int64_t until, struct plan_load *loads, size_t count);

#endif
