#include "estimate/backtest/trace_replay.h"

#include <stdlib.h>

#include "base/number.h"
#include "estimate/features/log_wait.h"

uint32_t past_job_queue(const struct trace *trace, const struct past_job *past)
{
    return trace->cluster->queue_sets[past->job.queues].members[0];
}

/* A trace does not tell where a job ran, so the nodes of the same queues become one. Those of the
 * fewest queues come first, and are filled first. */
static void merge_nodes(struct cluster *cluster)
{
    int64_t *cpus = xcalloc(cluster->queue_set_count, sizeof *cpus);
    for (size_t i = 0; i < cluster->node_count; i++)
        cpus[cluster->nodes[i].queues] += max64(0, cluster->nodes[i].total_cpus);
    cluster->node_count = 0;
    for (size_t members = 1; members <= cluster->queue_count; members++)
        for (uint32_t set = 0; set < cluster->queue_set_count; set++) {
            if (cpus[set] == 0 || cluster->queue_sets[set].count != members)
                continue;
            struct node *node = &cluster->nodes[cluster->node_count++];
            *node = node_of_cpus("", cpus[set], cpus[set]);
            node->queues = set;
        }
    free(cpus);
}

void trace_replay_open(struct trace_replay *replay, const struct trace *trace, bool lists_finished)
{
    struct cluster *cluster = trace->cluster;
    *replay = (struct trace_replay){
        .trace = trace,
        .lists_finished = lists_finished,
        .cluster = cluster,
        .used_cores = xcalloc(cluster->queue_count, sizeof *replay->used_cores),
    };
    cluster->now = 0;
    cluster->job_count = cluster->detail_count = cluster->limit_count = 0;
    cluster->node_rule_count = cluster->node_rule_count > 0; /* the first is none */
    cluster->holders = 0;
    cluster->knows &= KNOWS_ORDER;
    for (size_t i = 0; i < cluster->queue_count; i++) {
        struct queue *queue = &cluster->queues[i];
        queue->status = queue->listed ? STATUS_PRODUCTION : STATUS_CLOSED;
        queue->default_job = (struct shape){.need.of[RESOURCE_CORES] = 1};
        queue->job_size = DEFAULT_JOB;
    }
    for (size_t i = 0; i < cluster->vo_count; i++)
        cluster->vos[i].job_size = DEFAULT_JOB;
    merge_nodes(cluster);
}

static void submit_next_job(struct trace_replay *replay)
{
    struct cluster *cluster = replay->cluster;
    if (cluster->job_count == replay->room) {
        replay->room = 2 * replay->room + 64;
        cluster->jobs = xreallocarray(cluster->jobs, replay->room, sizeof *cluster->jobs);
        replay->origins = xreallocarray(replay->origins, replay->room, sizeof *replay->origins);
    }
    struct job job = replay->trace->jobs[replay->submitted].job;
    job.state = JOB_QUEUED;
    job.start_time = UNKNOWN;
    job.shape = 0;
    replay->origins[cluster->job_count] = replay->submitted++;
    cluster->jobs[cluster->job_count++] = job;
}

/* Brings a job up to the present. False once it is gone. */
static bool update_job(const struct trace_replay *replay, struct job *job,
                       const struct past_job *origin, int64_t last_time)
{
    int64_t now = replay->cluster->now;
    bool has_started = origin->job.start_time != UNKNOWN && origin->job.start_time < now;
    job->blocked_by = BLOCKED_BY_NOTHING;
    if (has_started) {
        job->state = JOB_RUNNING;
        job->start_time = origin->job.start_time;
    }
    /* One that was cancelled as it waited is listed too, without a start. */
    if (origin->end_time < now)
        job->state = JOB_FINISHED;
    return origin->end_time >= (replay->lists_finished ? last_time : now);
}

static void fill_nodes(struct trace_replay *replay)
{
    struct cluster *cluster = replay->cluster;
    for (struct node *node = cluster->nodes; node != END_OF(cluster->nodes, cluster->node_count);
         node++) {
        const struct queue_set *set = &cluster->queue_sets[node->queues];
        int64_t free_cpus = node->total_cpus;
        for (size_t i = 0; i < set->count; i++) {
            int64_t taken = min64(free_cpus, replay->used_cores[set->members[i]]);
            replay->used_cores[set->members[i]] -= taken;
            free_cpus -= taken;
        }
        node->free.of[RESOURCE_CORES] = free_cpus;
        node->state = node_state_by_use(node->total_cpus - free_cpus, node->total_cpus);
    }
    cluster_sum_queue_cpus(cluster);
}

void trace_replay_advance(struct trace_replay *replay, int64_t now)
{
    const struct trace *trace = replay->trace;
    struct cluster *cluster = replay->cluster;
    int64_t last_time = cluster->now;
    capacity_close(replay->capacity);
    cluster->now = now;
    while (replay->submitted < trace->job_count &&
           past_job_ready_time(&trace->jobs[replay->submitted]) < now)
        submit_next_job(replay);

    size_t kept = 0;
    memset(replay->used_cores, 0, cluster->queue_count * sizeof *replay->used_cores);
    for (size_t i = 0; i < cluster->job_count; i++) {
        struct job *job = &cluster->jobs[i];
        const struct past_job *origin = &trace->jobs[replay->origins[i]];
        if (!update_job(replay, job, origin, last_time))
            continue;
        if (job_holds_cpus(job))
            replay->used_cores[past_job_queue(trace, origin)] += (int64_t)job->cores * job->tasks;
        replay->origins[kept] = replay->origins[i];
        cluster->jobs[kept++] = *job;
    }
    cluster->job_count = kept;
    fill_nodes(replay);
    replay->capacity = capacity_open(cluster);
}

bool trace_replay_is_over(const struct trace_replay *replay)
{
    const struct trace *trace = replay->trace;
    return replay->submitted == trace->job_count &&
           (replay->cluster->job_count == 0 ||
            replay->cluster->now >
                past_job_ready_time(&trace->jobs[trace->job_count - 1]) + HORIZON_S);
}

void trace_replay_close(struct trace_replay *replay)
{
    capacity_close(replay->capacity);
    free(replay->origins);
    free(replay->used_cores);
}
