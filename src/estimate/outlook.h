/* What lies ahead for a pool if every job runs to its walltime. Times count from now. */
#ifndef GLUEQ_ESTIMATE_OUTLOOK_H
#define GLUEQ_ESTIMATE_OUTLOOK_H

#include "estimate/census.h"
#include "estimate/pools.h"
#include "estimate/profile.h"

/* Jobs of other pools count by the share of their CPUs that lie in this one. */
struct outlook {
    int64_t total_cpus, free_cpus;
    struct profile running; /* as the running jobs end */
    struct profile booked;  /* less the queued jobs, oldest first, each in its earliest hole */
    float overflow_s;       /* what queued work that was too much to lay out adds to that */
    float queued_jobs;
    float remaining_s;      /* the running jobs' remaining work for each CPU */
    float since_start_s;    /* since the latest start */
    float drain_s;          /* until all queued jobs have started, at the pace at which jobs end */
    float unpassed_drain_s; /* the same for the unpassed ones alone */
};

/* One for each pool. `runtimes_s` says for each queue how long its jobs really run. */
struct outlook *outlooks_new(const struct cluster *cluster, const struct lineup *lineup,
                             const struct census *census, const struct pools *pools,
                             const double *runtimes_s) NEVER_NULL;
void outlooks_free(struct outlook *outlooks, size_t count);

/* When a job would start if it went ahead of the queued jobs, and if it came after them. */
double outlook_start_first(const struct outlook *outlook, int64_t cores, int64_t walltime_s);
double outlook_start_last(const struct outlook *outlook, int64_t cores, int64_t walltime_s);

#endif
