/* The list of jobs, with the array tasks that it leaves out. */
#ifndef GLUEQ_BACKENDS_PBS_JOBS_H
#define GLUEQ_BACKENDS_PBS_JOBS_H

#include "backends/pbs/job.h"
#include "backends/pbs/listing.h"

/* Set the first three members and zero the rest. */
struct pbs_jobs {
    const struct query *query;
    struct cluster *cluster;
    enum pbs_dialect dialect;

    int64_t counted;       /* live records that the queues' own totals include */
    bool several_owners;   /* so this account is not confined to its own jobs */
    bool shown_in_full;    /* so this account is a manager or an operator */
    char *first_submitter; /* NULL if no job was listed */

    struct pbs_listing listing, summaries;
    struct intern_table array_ids;
    struct pbs_array *arrays;
    size_t array_count;
    uint32_t last_array;     /* 1 + the index of the array of the cluster's last job, or 0 */
    int64_t idle_task_limit; /* the server's */
    struct {
        struct job job;
        struct buffer id;
        uint32_t array, unstarted;
    } parent; /* the last one listed, if `id` is not empty; its tasks follow it */
};

/* With `history`, OpenPBS lists its finished jobs too. Torque always does. */
const char *const *pbs_jobs_argv(enum pbs_dialect dialect, bool history);
struct command pbs_jobs_command(struct pbs_jobs *jobs, bool history);
/* Call after that command. `idle_task_limit` is the server's idle_slot_limit, or UNKNOWN. */
int pbs_add_unlisted_tasks(struct pbs_jobs *jobs, int64_t idle_task_limit, struct error *err);
void pbs_jobs_free(struct pbs_jobs *jobs);

#endif
