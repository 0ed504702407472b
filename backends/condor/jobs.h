/* Reads condor_q's jobs, and the factories that hold jobs not yet materialized. */
#ifndef GLUEQ_BACKENDS_CONDOR_JOBS_H
#define GLUEQ_BACKENDS_CONDOR_JOBS_H

#include "backends/condor/groups.h"
#include "backends/condor/request.h"
#include "backends/condor/rows.h"

/* The answer to one condor_q. */
struct condor_list {
    struct condor_jobs *jobs;
    struct condor_request request;
    struct condor_rows rows;
    size_t line;
};

/* One reading of the jobs, which it appends to the cluster's. */
struct condor_jobs {
    const struct query *query;
    struct cluster *cluster;
    const struct condor_groups *groups;
    struct condor_list materialized, factories;
    bool recorded; /* the runner can answer both commands */

    struct intern_table arrays;
    int64_t live_rows;      /* as the schedd's ad counts: in any universe */
    int64_t scheduler_rows; /* which -totals leaves out */
    int64_t on_slots;       /* jobs that hold a slot */
    int64_t finished, unmaterialized;
    /* A row that cannot be read may be an owner's work, so it does not stop the command. */
    bool unreadable;
    struct error problem;
};

#define CONDOR_JOB_COMMANDS 2

/* Sets up `jobs` and its commands. */
void condor_jobs_begin(struct condor_jobs *jobs, const struct query *query, struct cluster *cluster,
                       const struct condor_groups *groups, bool guarded,
                       struct command commands[CONDOR_JOB_COMMANDS]);
/* With -global, condor_q exits 0 although a schedd did not answer. */
int condor_check_fetched(const struct command *command, struct error *err);
/* Completes the cluster's jobs, once the CPUs of the largest machine are known. */
void condor_jobs_finish(const struct condor_jobs *jobs, int64_t largest_machine);
void condor_jobs_free(struct condor_jobs *jobs);

#endif
