/* Turns a trace into the clusters that a scheduler would have shown, moment by moment, and prints
 * what the estimator says of each. A cluster holds only what happened before its time. All queues
 * share all CPUs. */
#include "estimate/backtest/backtest.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "estimate/backtest/trace.h"
#include "estimate/estimator.h"
#include "model/cluster.h"

struct trace_replay {
    const struct trace *trace;
    struct cluster *cluster; /* its queues are named by their numbers */
    size_t submitted;        /* the trace's jobs before this one were submitted before now */
    size_t *origins;         /* for each of the cluster's jobs, its index in the trace */
    size_t room;             /* in both of those arrays */
};

struct number_text {
    char text[24];
};

static struct number_text text_of(int64_t number)
{
    struct number_text result;
    snprintf(result.text, sizeof result.text, "%" PRId64, number);
    return result;
}

static uint32_t trace_replay_queue(const struct trace_replay *replay, const struct trace_job *job)
{
    return cluster_find_queue(replay->cluster, text_of(job->queue).text);
}

static void trace_replay_open(struct trace_replay *replay, const struct trace *trace)
{
    struct cluster *cluster = cluster_new(0);
    *replay = (struct trace_replay){.trace = trace, .cluster = cluster};
    for (size_t i = 0; i < trace->job_count; i++)
        cluster_single_queue_set(cluster, text_of(trace->jobs[i].queue).text);
    uint32_t *all = xcalloc(cluster->queue_count, sizeof *all);
    for (uint32_t i = 0; i < cluster->queue_count; i++) {
        cluster->queues[i].listed = true;
        cluster->queues[i].status = STATUS_PRODUCTION;
        all[i] = i;
    }
    struct node node = node_of_cpus("", trace->capacity_cpus, trace->capacity_cpus);
    node.queues = cluster_queue_set(cluster, all, cluster->queue_count);
    cluster_add_node(cluster, &node);
    *APPEND(cluster->outsiders.owners, cluster->outsiders.count) = 0;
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

static void submit_next_job(struct trace_replay *replay)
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

/* Time only goes forward. */
static void trace_replay_advance(struct trace_replay *replay, int64_t now)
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
    cluster->nodes[0].free.of[RESOURCE_CORES] = max64(0, trace->capacity_cpus - used_cpus);
    cluster->nodes[0].state = node_state_by_use(used_cpus, trace->capacity_cpus);
    cluster_sum_queue_cpus(cluster);
}

static void trace_replay_close(struct trace_replay *replay)
{
    cluster_free(replay->cluster);
    free(replay->origins);
}

struct backtest {
    struct trace_replay replay;
    struct estimator *estimator;
    struct snapshot *snapshot;
    struct wait_estimate *printed; /* for each queue */
    struct buffer *out;
};

static struct snapshot *snapshot_of(const struct cluster *cluster)
{
    struct snapshot *snapshot = snapshot_new(0, "", "", NULL);
    for (uint32_t i = 0; i < cluster->queue_count; i++) {
        struct queue_view *view = snapshot_add_queue(snapshot, cluster->queues[i].name);
        view->queue = i;
        view->figures.of[FIGURE_STATUS] = STATUS_PRODUCTION;
    }
    return snapshot;
}

static void print_queues(struct backtest *test)
{
    estimator_publish(test->estimator, test->snapshot);
    for (size_t i = 0; i < test->snapshot->queue_count; i++) {
        const struct queue_view *view = &test->snapshot->queues[i];
        struct wait_estimate wait = {view->figures.of[FIGURE_ESTIMATED_RESPONSE_TIME],
                                     view->figures.of[FIGURE_WORST_RESPONSE_TIME]};
        if (wait.typical_s != test->printed[i].typical_s ||
            wait.worst_s != test->printed[i].worst_s)
            buffer_printf(test->out, "%" PRId64 "\t%s\t%" PRId64 "\t%" PRId64 "\n",
                          test->replay.cluster->now, view->name, wait.typical_s, wait.worst_s);
        test->printed[i] = wait;
    }
}

/* Answers the jobs that are submitted from now until the next run. */
static void print_jobs(struct backtest *test, int64_t next_run)
{
    const struct trace *trace = test->replay.trace;
    for (size_t i = test->replay.submitted;
         i < trace->job_count && trace->jobs[i].submit_time < next_run; i++) {
        const struct trace_job *job = &trace->jobs[i];
        struct job_size size = DEFAULT_JOB;
        size.cores = min64(job->cores, trace->capacity_cpus);
        size.walltime_s = job->walltime_s;
        struct verdict verdict = capacity_judge_vo(
            test->estimator->capacity, trace_replay_queue(&test->replay, job), NOT_FOUND, size);
        struct wait_estimate wait = estimator_job_wait(test->estimator, &verdict, NOT_FOUND, 0);
        buffer_printf(test->out, "%" PRId64 "\t%" PRId64 "\t%" PRId64 "\n", job->id, wait.typical_s,
                      wait.worst_s);
    }
}

void backtest_run(const struct trace *trace, const struct backtest_options *options,
                  struct buffer *out)
{
    struct backtest test = {.estimator = xcalloc(1, sizeof *test.estimator), .out = out};
    trace_replay_open(&test.replay, trace);
    const struct cluster *cluster = test.replay.cluster;
    test.snapshot = snapshot_of(cluster);
    test.printed = xcalloc(cluster->queue_count, sizeof *test.printed);
    for (size_t i = 0; i < cluster->queue_count; i++)
        test.printed[i].typical_s = UNKNOWN;

    /* It goes on until the last job has left, so that a trace that is cut gives the same lines up
     * to the cut. */
    int64_t now = trace->jobs[0].submit_time / options->interval_s * options->interval_s;
    int64_t latest = trace->jobs[trace->job_count - 1].submit_time + HORIZON_S;
    do {
        trace_replay_advance(&test.replay, now);
        struct capacity *capacity = capacity_open(test.replay.cluster);
        estimator_look(test.estimator, capacity, !options->stateless);
        now += options->interval_s;
        if (options->jobs)
            print_jobs(&test, now);
        else
            print_queues(&test);
        capacity_close(capacity);
        if (options->progress)
            options->progress(test.replay.submitted, trace->job_count);
    } while (test.replay.submitted < trace->job_count || (cluster->job_count > 0 && now < latest));

    free(test.printed);
    snapshot_free(test.snapshot);
    estimator_close(test.estimator);
    trace_replay_close(&test.replay);
}
