/* What a scheduler's folder exports. A backend fills the cluster model and knows nothing of GLUE.
 */
#ifndef GLUEQ_BACKENDS_BACKEND_H
#define GLUEQ_BACKENDS_BACKEND_H

#include "config/config.h"
#include "model/trace.h"
#include "runner/runner.h"

/* Facts that may cost further fields or commands, and are asked for only while in use.
 * Where a recording lacks those (runner_can_answer), the facts stay unknown. */
enum want {
    WANT_GROUPS = 1, /* owners' groups by name: the survey looks them up after the backend */
    WANT_USERS = 2,  /* owners' user names */
    WANT_VO_LABELS = 4,
    WANT_FINISHED = 8,   /* finished_jobs, and JOB_FINISHED records */
    WANT_DETAILS = 16,   /* for people: reasons, priorities, the scheduler's own estimates */
    WANT_DIAGNOSIS = 32, /* for `check`: warn of settings that could hide jobs */
    /* For a run that learns waits: user names, and JOB_FINISHED records of the last minutes, as far
     * as they are cheap. FinishedJobs stays as it is, and their lack is no cause for a warning. */
    WANT_WAITS = 64,
};

struct query {
    struct runner *runner;
    const struct config *config;
    const void *settings; /* the struct of the backend's own section */
    unsigned wants;       /* enum want */
    struct warnings *warnings;
};

/* The answers contradict each other. Jobs and queues come and go between commands, so this fails
 * the run only if a second query agrees. */
#define COLLECT_ASK_AGAIN (-2)
/* For `return fail_hidden(err, ...)`, where the totals show jobs that the list lacks, and a setting
 * may hide them. The message names that setting. */
#define fail_hidden(err, ...)                                                                      \
    (error_set(err, __VA_ARGS__), (err)->kind = ERROR_JOBS_HIDDEN, COLLECT_ASK_AGAIN)

/* Adds the jobs that have ended since a time, or more, to a trace whose cluster the backend has
 * just filled. With WANT_WAITS it may stop after the newest few hundred. */
typedef int past_jobs_reader(const struct query *query, int64_t since, struct trace *trace,
                             struct error *err);

/* For its command's limit_s: what only improves the learning must not hold up the figures. */
static inline int64_t past_jobs_limit_s(const struct query *query)
{
    return query->wants & WANT_WAITS ? 1 + query->config->scheduler.timeout_s / 10 : 0;
}

struct backend {
    const char *name;
    /* Lists end in NULL. */
    const char *const *programs;   /* all of which mark a host or recording as this scheduler's */
    const char *const *scrubbed;   /* patterns of inherited variables that change the output */
    const struct section *section; /* its own part of the configuration, or NULL */
    /* Fills an empty cluster: product, version, queues with their CPUs, node groups, jobs.
     * Returns 0, -1 or COLLECT_ASK_AGAIN. May be called twice, so it keeps no state. */
    int (*collect)(const struct query *query, struct cluster *cluster, struct error *err);
    past_jobs_reader *read_past_jobs; /* may be NULL */
    bool past_jobs_are_cheap;         /* so every run that learns waits asks for the latest */
};

#endif
