/* What one record of qstat says about its job. */
#ifndef GLUEQ_BACKENDS_PBS_JOB_H
#define GLUEQ_BACKENDS_PBS_JOB_H

#include "backends/backend.h"
#include "backends/pbs/record.h"
#include "backends/pbs/values.h"

extern const char *const pbs_job_fields[];

struct pbs_job {
    struct job job; /* its strings, like those here, last as long as the record */
    enum {
        PBS_PLAIN_JOB,
        PBS_ARRAY_PARENT,
        PBS_ARRAY_TASK
    } kind;
    size_t array_id_length; /* of the start of job.id that an array's records share */
    int64_t index;          /* of a task */
    const char *submitter;
    bool moved;         /* to another server, which answers for it now */
    bool is_stand_in;   /* a task that OpenPBS has not made yet, and prints from its parent */
    bool shown_in_full; /* with what only managers and operators see */
    bool held_by_limit; /* Torque holds the tasks beyond an array's slot limit */

    /* Of an array's parent: */
    const char *indices;     /* OpenPBS: those that have not started. Torque: all. Or NULL */
    int64_t idle_task_limit; /* Torque: how many it creates ahead; or UNKNOWN */
};

/* Changes the record. Adds the job's queue, owner and reason to the cluster, but not the job. */
int pbs_read_job(struct pbs_record *record, enum pbs_dialect dialect, const struct query *query,
                 struct cluster *cluster, struct pbs_job *out, struct error *err);

#endif
