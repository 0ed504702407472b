/* Reads bjobs -o of IBM LSF 10: a row for each job, without any text of its owner's. */
#ifndef GLUEQ_BACKENDS_LSF_JOB_ROWS_H
#define GLUEQ_BACKENDS_LSF_JOB_ROWS_H

#include "backends/lsf/jobs.h"

/* Set `jobs` and zero the rest. */
struct lsf_job_rows {
    struct lsf_jobs *jobs;
    bool has_header;
};

/* Leaves the exit status, and an answer without a header, to the caller. */
struct command lsf_job_rows_command(struct lsf_job_rows *rows);

#endif
