/* A site's past jobs: from its scheduler's accounting, or from a file. */
#ifndef GLUEQ_MODEL_TRACE_H
#define GLUEQ_MODEL_TRACE_H

#include "model/cluster.h"

struct past_job {
    /* Its start time is UNKNOWN if it never started. It has that, or a submit time. */
    struct job job;
    int64_t end_time; /* when it left, started or not; UNLIMITED while it is live */
};

/* Set the cluster, which the trace then owns, and zero the rest. */
struct trace {
    struct cluster *cluster; /* has the jobs' queues and owners, and the nodes */
    struct past_job *jobs;   /* grown by APPEND */
    size_t job_count;
};

/* When it could first have started; its start, if that is all that is known. */
int64_t past_job_ready_time(const struct past_job *past);

/* The set of just that queue; NO_QUEUES if the scheduler has no such queue any more. */
uint32_t trace_queue_set(struct trace *trace, const char *name);
/* Copies the job and its id. One that has no queue, or whose times make no sense, is left out. */
int trace_add_job(struct trace *trace, const struct job *job, int64_t end_time, struct error *err);
/* Sorts the jobs by ready time. Of several records of one job, the one that ended first stays. */
void trace_sort(struct trace *trace);
void trace_free(struct trace *trace);

#endif
