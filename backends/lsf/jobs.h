/* Puts jobs into the model, in whichever form bjobs printed them. */
#ifndef GLUEQ_BACKENDS_LSF_JOBS_H
#define GLUEQ_BACKENDS_LSF_JOBS_H

#include "backends/backend.h"

/* What the lists of one query add up to. Set up by lsf_jobs_begin. */
struct lsf_jobs {
    const struct query *query;
    struct cluster *cluster;
    struct tm today;
    struct intern_table arrays;
    bool said_none;     /* "No unfinished job found" came on stdout */
    bool ambiguous;     /* a job's name or command reads like the rest of its record */
    int64_t unstarted;  /* jobs */
    int64_t most_slots; /* as bqueues counts: the upper end of a pending job's range */
};

/* One job or array element, as printed. */
struct lsf_job {
    int64_t id, index; /* the index of a plain job is 0 */
    const char *status, *queue, *user;
    const char *reason; /* why it is pending, or "" */
    int64_t slots, most_slots;
    int64_t submitted, started, not_before, run_limit_s; /* or UNKNOWN */
};

void lsf_jobs_begin(struct lsf_jobs *jobs, const struct query *query, struct cluster *cluster);
int lsf_add_job(struct lsf_jobs *jobs, const struct lsf_job *printed, struct error *err);
/* Completes the cluster's jobs, once its queues have their CPUs. */
void lsf_jobs_finish(const struct lsf_jobs *jobs);
void lsf_jobs_free(struct lsf_jobs *jobs);

/* Reads 12 or 12[3], and moves past it. */
bool lsf_scan_job_id(const char **cursor, struct lsf_job *job);
/* Reads a time that has passed, and moves past it. UNKNOWN if there is none. */
int64_t lsf_scan_past_time(const struct lsf_jobs *jobs, const char **cursor);
/* A time that was planned at `submitted`, and may have passed. UNKNOWN if there is none. */
int64_t lsf_planned_time(const struct lsf_jobs *jobs, const char *text, int64_t submitted);

/* Whether the text is bjobs's way to say that there is nothing to list. */
bool lsf_says_no_jobs(const char *text);

#endif
