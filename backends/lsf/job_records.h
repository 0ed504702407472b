/* Reads bjobs -UF, which all dialects have: a record of several lines for each job. */
#ifndef GLUEQ_BACKENDS_LSF_JOB_RECORDS_H
#define GLUEQ_BACKENDS_LSF_JOB_RECORDS_H

#include "backends/lsf/jobs.h"
#include "backends/lsf/limits.h"

/* Set `jobs` and zero the rest. */
struct lsf_job_records {
    struct lsf_jobs *jobs;
    size_t count;
    bool end_in_parameters; /* an earlier record had SCHEDULING PARAMETERS, its last part */

    /* The record that is being read: */
    bool in_record, in_reasons, has_submission, has_parameters;
    struct lsf_job job;
    int64_t allocated_slots;
    struct lsf_headings headings;
    int64_t limits[LSF_LIMIT_COUNT];
    struct buffer user, status, queue, reason;
};

/* Leaves the exit status, and an answer without a record, to the caller. */
struct command lsf_job_records_command(struct lsf_job_records *records);
void lsf_job_records_free(struct lsf_job_records *records);

#endif
