#include "model/trace.h"

#include <stdlib.h>

#include "base/number.h"

#define ID_LENGTH_LIMIT 40

int64_t past_job_ready_time(const struct past_job *past)
{
    int64_t ready_time = max64(past->job.submit_time, past->job.eligible_time);
    return ready_time == UNKNOWN ? past->job.start_time : ready_time;
}

uint32_t trace_queue_set(struct trace *trace, const char *name)
{
    uint32_t queue = cluster_find_queue(trace->cluster, name);
    return queue == NOT_FOUND ? NO_QUEUES : cluster_queue_set(trace->cluster, &queue, 1);
}

int trace_add_job(struct trace *trace, const struct job *job, int64_t end_time, struct error *err)
{
    if (trace->job_count == JOB_RECORD_LIMIT)
        return fail(err, "more than the limit of %d million jobs", JOB_RECORD_LIMIT / 1000000);
    if (job->cores > CORES_LIMIT)
        return fail(err, "a job has more than the limit of %d cores", CORES_LIMIT);
    struct past_job past = {*job, end_time};
    int64_t ready_time = past_job_ready_time(&past);
    if (ready_time < 0 || ready_time > TIME_LIMIT || job->queues == NO_QUEUES ||
        end_time < max64(ready_time, job->start_time) ||
        (job->start_time != UNKNOWN && job->start_time < ready_time))
        return 0;
    past.job.id = arena_strndup(&trace->cluster->arena, job->id, strnlen(job->id, ID_LENGTH_LIMIT));
    *APPEND(trace->jobs, trace->job_count) = past;
    return 0;
}

static int compare_numbers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_identities(const struct past_job *a, const struct past_job *b)
{
    int order = compare_numbers(past_job_ready_time(a), past_job_ready_time(b));
    return order ? order : strverscmp(a->job.id, b->job.id);
}

static int compare_jobs(const void *left, const void *right)
{
    const struct past_job *a = left, *b = right;
    int order = compare_identities(a, b);
    return order ? order : compare_numbers(a->end_time, b->end_time);
}

void trace_sort(struct trace *trace)
{
    if (trace->job_count > 0)
        qsort(trace->jobs, trace->job_count, sizeof *trace->jobs, compare_jobs);
    size_t kept = 0;
    for (size_t i = 0; i < trace->job_count; i++)
        if (kept == 0 || compare_identities(&trace->jobs[kept - 1], &trace->jobs[i]) != 0)
            trace->jobs[kept++] = trace->jobs[i];
    trace->job_count = kept;
}

void trace_free(struct trace *trace)
{
    cluster_free(trace->cluster);
    free(trace->jobs);
    *trace = (struct trace){0};
}
