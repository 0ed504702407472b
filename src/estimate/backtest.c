#include "estimate/backtest.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/number.h"
#include "estimate/estimator.h"
#include "estimate/replay.h"

struct backtest {
    struct replay replay;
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
        const struct job_shape shape = {replay_queue(&test->replay, job), NOT_FOUND,
                                        min64(job->cores, trace->capacity_cpus), job->walltime_s,
                                        0};
        struct wait_estimate wait = estimator_job_wait(test->estimator, &shape);
        buffer_printf(test->out, "%" PRId64 "\t%" PRId64 "\t%" PRId64 "\n", job->id, wait.typical_s,
                      wait.worst_s);
    }
}

void backtest_run(const struct trace *trace, const struct backtest_options *options,
                  struct buffer *out)
{
    struct backtest test = {.estimator = xcalloc(1, sizeof *test.estimator), .out = out};
    replay_open(&test.replay, trace);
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
        replay_advance(&test.replay, now);
        estimator_look(test.estimator, cluster, test.snapshot, !options->stateless);
        now += options->interval_s;
        if (options->jobs)
            print_jobs(&test, now);
        else
            print_queues(&test);
        if (options->progress)
            options->progress(test.replay.submitted, trace->job_count);
    } while (test.replay.submitted < trace->job_count || (cluster->job_count > 0 && now < latest));

    free(test.printed);
    snapshot_free(test.snapshot);
    estimator_close(test.estimator);
    replay_close(&test.replay);
}
