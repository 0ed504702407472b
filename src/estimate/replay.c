#include "estimate/replay.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"

struct number_text {
    char text[24];
};

static struct number_text text_of(int64_t number)
{
    struct number_text result;
    snprintf(result.text, sizeof result.text, "%" PRId64, number);
    return result;
}

uint32_t replay_queue(const struct replay *replay, const struct trace_job *job)
{
    return cluster_find_queue(replay->cluster, text_of(job->queue).text);
}

void replay_open(struct replay *replay, const struct trace *trace)
{
    struct cluster *cluster = cluster_new(0);
    *replay = (struct replay){.trace = trace, .cluster = cluster};
    for (size_t i = 0; i < trace->job_count; i++)
        cluster_single_queue_set(cluster, text_of(trace->jobs[i].queue).text);
    uint32_t *all = xcalloc(cluster->queue_count, sizeof *all);
    for (uint32_t i = 0; i < cluster->queue_count; i++) {
        cluster->queues[i].listed = true;
        cluster->queues[i].status = STATUS_PRODUCTION;
        all[i] = i;
    }
    cluster_add_nodes(cluster, &(struct node_group){
                                   .nodes = 1,
                                   .queues = cluster_queue_set(cluster, all, cluster->queue_count),
                                   .memory_mb = UNKNOWN,
                                   .capacity_cpus = trace->capacity_cpus,
                                   .total_cpus = trace->capacity_cpus,
                               });
    free(all);
}

/* Brings a job up to the present. False once it is gone. */
static bool update_job(struct job *job, const struct trace_job *origin, int64_t now)
{
    int64_t start_time = origin->submit_time + origin->wait_s;
    if (now <= start_time)
        return true;
    job->state = JOB_RUNNING;
    job->start_time = start_time;
    return origin->started && now <= start_time + origin->run_s;
}

static void submit_next_job(struct replay *replay)
{
    struct cluster *cluster = replay->cluster;
    if (cluster->job_count == replay->room) {
        replay->room = 2 * replay->room + 64;
        cluster->jobs = xreallocarray(cluster->jobs, replay->room, sizeof *cluster->jobs);
        replay->origins = xreallocarray(replay->origins, replay->room, sizeof *replay->origins);
    }
    const struct trace_job *origin = &replay->trace->jobs[replay->submitted];
    struct job job = job_blank();
    job.id = arena_strdup(&cluster->arena, text_of(origin->id).text);
    job.submit_time = origin->submit_time;
    job.walltime_s = origin->walltime_s;
    job.cores = origin->cores;
    job.queues = cluster_single_queue_set(cluster, text_of(origin->queue).text);
    replay->origins[cluster->job_count] = replay->submitted++;
    cluster->jobs[cluster->job_count++] = job;
}

void replay_advance(struct replay *replay, int64_t now)
{
    const struct trace *trace = replay->trace;
    struct cluster *cluster = replay->cluster;
    cluster->now = now;
    while (replay->submitted < trace->job_count && trace->jobs[replay->submitted].submit_time < now)
        submit_next_job(replay);

    size_t kept = 0;
    int64_t used_cpus = 0;
    for (size_t i = 0; i < cluster->job_count; i++) {
        struct job *job = &cluster->jobs[i];
        if (!update_job(job, &trace->jobs[replay->origins[i]], now))
            continue;
        used_cpus += job_holds_cpus(job) ? job->cores : 0;
        replay->origins[kept] = replay->origins[i];
        cluster->jobs[kept++] = *job;
    }
    cluster->job_count = kept;
    cluster->node_groups[0].free_cpus = max64(0, trace->capacity_cpus - used_cpus);
    cluster->node_groups[0].state = node_state_by_use(used_cpus, trace->capacity_cpus);
    cluster_sum_queue_cpus(cluster);
}

void replay_close(struct replay *replay)
{
    cluster_free(replay->cluster);
    free(replay->origins);
}
