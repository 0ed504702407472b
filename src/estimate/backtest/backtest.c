#include "estimate/backtest/backtest.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/number.h"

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
    for (uint32_t i = 0; i < cluster->queue_count; i++)
        snapshot_add_queue(snapshot, cluster->queues[i].name)->queue = i;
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

struct wait_estimate backtest_ask(const struct estimator *estimator, const struct trace *trace,
                                  const struct past_job *past, enum target target)
{
    const struct cluster *cluster = trace->cluster;
    const struct owner *owner = &cluster->owners[past->job.owner];
    uint32_t queue = past_job_queue(trace, past);
    struct submitter who = {target >= TARGET_VO ? owner->vo : NOT_FOUND,
                            target == TARGET_USER ? owner->user : NULL};
    struct job_size size = DEFAULT_JOB;
    if (target_uses(target, TARGET_JOB)) {
        size.cores = min64(past->job.cores, cluster->queues[queue].total_cpus);
        size.walltime_s = past->job.walltime_s;
    }
    /* A replay has no policy, so the verdict is the same for all. */
    struct verdict verdict =
        capacity_judge(estimator->capacity, (struct request){cluster->owners, queue, size, NULL});
    return target_uses(target, TARGET_JOB) ? estimator_job_wait(estimator, &verdict, who, 0)
                                           : estimator_default_wait(estimator, &verdict, who);
}

/* Answers the jobs that are submitted from now until the next run. */
static void print_jobs(struct backtest *test, enum target target, int64_t next_run)
{
    const struct trace *trace = test->replay.trace;
    for (size_t i = test->replay.submitted;
         i < trace->job_count && past_job_ready_time(&trace->jobs[i]) < next_run; i++) {
        struct wait_estimate wait = backtest_ask(test->estimator, trace, &trace->jobs[i], target);
        buffer_printf(test->out, "%s\t%" PRId64 "\t%" PRId64 "\n", trace->jobs[i].job.id,
                      wait.typical_s, wait.worst_s);
    }
}

void backtest_run(const struct trace *trace, const struct backtest_options *options,
                  struct buffer *out)
{
    struct backtest test = {.estimator = xcalloc(1, sizeof *test.estimator), .out = out};
    trace_replay_open(&test.replay, trace, options->finished);
    const struct cluster *cluster = trace->cluster;
    test.snapshot = snapshot_of(cluster);
    test.printed = xcalloc(cluster->queue_count, sizeof *test.printed);
    for (size_t i = 0; i < cluster->queue_count; i++)
        test.printed[i].typical_s = UNKNOWN;

    /* It goes on until the last job has left, so that a trace that is cut gives the same lines up
     * to the cut. */
    int64_t now = past_job_ready_time(trace->jobs) / options->interval_s * options->interval_s;
    do {
        trace_replay_advance(&test.replay, now);
        estimator_look(test.estimator, test.replay.capacity, !options->stateless);
        now += options->interval_s;
        if (options->target == TARGET_QUEUE)
            print_queues(&test);
        else
            print_jobs(&test, options->target, now);
        if (options->progress)
            options->progress(test.replay.submitted, trace->job_count);
    } while (!trace_replay_is_over(&test.replay));

    free(test.printed);
    snapshot_free(test.snapshot);
    estimator_close(test.estimator);
    trace_replay_close(&test.replay);
}
