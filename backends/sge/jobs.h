/* The jobs of qstat's listing: first those that have a place on a host, then those that wait. */
#ifndef GLUEQ_BACKENDS_SGE_JOBS_H
#define GLUEQ_BACKENDS_SGE_JOBS_H

#include "backends/backend.h"
#include "backends/common/xml_stream.h"
#include "backends/sge/requests.h"

/* Set the first two members and zero the rest. */
struct sge_jobs {
    const struct query *query;
    struct cluster *cluster;
    struct sge_requests requests;
    size_t placed_count;  /* the cluster's first jobs */
    int64_t placed_slots; /* that those hold */
    uint64_t *arrays;     /* for records with tasks: twice the job number, plus 1 if placed */
    size_t array_count;

    /* The <job_list> that is being read: */
    struct job job;
    uint32_t queue; /* NOT_FOUND if it waits */
    struct buffer id;
    int64_t number, slots;
    bool has_state, has_tasks, has_predecessor;
};

void sge_begin_job(struct sge_jobs *jobs, uint32_t queue);
/* Takes a child of the <job_list>. */
int sge_read_job_field(struct sge_jobs *jobs, const struct xml_element *field, struct error *err);
int sge_end_job(struct sge_jobs *jobs, struct error *err);

/* Call it after the last placed job: a parallel job is listed under each instance that it uses. */
void sge_merge_placed_jobs(struct sge_jobs *jobs);
/* Gives the waiting jobs their queues and obstacles, and counts the arrays.
 * The queues must have their CPUs. */
void sge_finish_jobs(struct sge_jobs *jobs, const struct sge_hosts *hosts,
                     const struct sge_groups *groups);
void sge_jobs_free(struct sge_jobs *jobs);

/* The number in a job's id, which is NUMBER or NUMBER.TASKS. */
int64_t sge_job_number(const struct job *job);

#endif
