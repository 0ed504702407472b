/* squeue's rows. */
#ifndef GLUEQ_BACKENDS_SLURM_JOBS_H
#define GLUEQ_BACKENDS_SLURM_JOBS_H

#include "backends/backend.h"

/* Each has one field more than the one before. */
enum slurm_row_form {
    ROWS_PLAIN,
    ROWS_WITH_USERS,
    ROWS_WITH_ARRAYS,
    ROW_FORM_COUNT,
};

struct slurm_jobs {
    struct cluster *cluster;
    struct warnings *warnings;
    enum slurm_row_form form;
    bool names_tasks;
    bool in_long_reason; /* the last row's ends in a burst buffer's message, of any number of lines
                          */
    const char *argv[10];
    int64_t occupying_cores; /* of the jobs that may have CPUs allocated */
    struct intern_table partition_lists;
    uint32_t *queue_sets; /* by number in partition_lists */
};

/* The command that fills `jobs`, in the form that the query wants and the runner can answer. */
struct command slurm_jobs_command(struct slurm_jobs *jobs, const struct query *query,
                                  struct cluster *cluster);
void slurm_jobs_free(struct slurm_jobs *jobs);

#endif
