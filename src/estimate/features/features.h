/* All that one look at the cluster says about waits. It refers to no cluster, so that it can be
 * kept until the next run. */
#ifndef GLUEQ_ESTIMATE_FEATURES_FEATURES_H
#define GLUEQ_ESTIMATE_FEATURES_FEATURES_H

#include "capacity/capacity.h"
#include "capacity/timeline.h"
#include "estimate/features/activity.h"

/* What lies ahead for a pool if every job runs to its walltime. Times count from now. Jobs of other
 * pools count by the share of their CPUs that lie in this one. */
struct pool_forecast {
    int64_t total_cpus, free_cpus;
    struct profile running; /* as the running jobs end */
    struct profile booked;  /* less the queued jobs, oldest first, each in its earliest hole */
    float overflow_s;       /* what queued work that was too much to lay out adds to that */
    float queued_jobs;
    float remaining_s;   /* the running jobs' remaining work for each CPU */
    float since_start_s; /* since the latest start */
    float drain_s;       /* until all queued jobs have started, at the pace at which jobs end */
    float not_overtaken_drain_s; /* the same for those not overtaken */
};

/* When a job would start if it went ahead of the queued jobs, and if it came after them. */
double pool_start_first(const struct pool_forecast *pool, int64_t cores, int64_t walltime_s);
double pool_start_last(const struct pool_forecast *pool, int64_t cores, int64_t walltime_s);

/* One queue's features. Floats are seconds, counts or log waits, as their names say. */
struct queue_features {
    uint64_t key;  /* of the queue's name */
    uint32_t pool; /* index in pools; NOT_FOUND if the queue starts no jobs */
    float running_jobs, queued_jobs, not_overtaken_jobs, not_overtaken_s;
    float newest_wait_s, least_wait_s, log_wait; /* of the running jobs; the last is a mean */
    float since_start_s;
    float own_drain_s; /* for its own jobs that were not overtaken, if they had all its CPUs */
    float limit_s;     /* until the queue's run limits admit one more job */
    struct recent_job recent[RECENT_JOBS];
    size_t recent_count;
};

struct features {
    int64_t time;
    struct queue_features *queues; /* one for each of the cluster's queues */
    size_t queue_count;
    struct pool_forecast *pools;
    size_t pool_count;
    struct activities activities; /* only where there is state */
};

/* `runtimes_s` says for each queue how long its jobs really run. */
void features_take(struct features *features, const struct capacity *capacity,
                   const struct jobs_by_age *by_age, const struct job_stats *stats,
                   const double *runtimes_s);
void features_free(struct features *features);

/* How long jobs run, to judge by those that run now. */
double runtime_at_a_glance(const struct job_totals *totals);
/* Until a limit admits one more, if its jobs must end so many times first. */
double wait_at_limit(double rounds, double runtime_s);

#endif
