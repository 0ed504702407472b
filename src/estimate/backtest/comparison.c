#include "estimate/backtest/comparison.h"

#include <stdlib.h>

#include "base/number.h"

#define CREAM_JOBS 1000 /* whose run times it remembers */
#define CREAM_LEAST_S 26

/* What the other providers know of a queue. */
struct queue_record {
    int64_t queued_jobs, running_jobs, running_cores;
    int64_t waits_s, longest_wait_s; /* of the running jobs */
    int64_t slots;                   /* CREAM: the running jobs when any last waited */
    /* CREAM: a ring of the jobs seen running since the queue was last empty. */
    const struct past_job *seen[CREAM_JOBS];
    size_t seen_count;

    size_t arrivals; /* before the next step */
    struct wait_estimate said[RIVAL_COUNT];
};

struct comparison {
    const struct trace_replay *replay;
    struct queue_record *queues;
    int64_t last_time;
    double weight;
    struct scores sums;
};

struct comparison *comparison_new(const struct trace_replay *replay)
{
    struct comparison *comparison = xcalloc(1, sizeof *comparison);
    comparison->replay = replay;
    comparison->queues = xcalloc(replay->cluster->queue_count, sizeof *comparison->queues);
    return comparison;
}

static int64_t wait_of(const struct past_job *past)
{
    return past->job.start_time - past_job_ready_time(past);
}

static void count_job(struct comparison *comparison, const struct job *job,
                      const struct past_job *past)
{
    struct queue_record *queue =
        &comparison->queues[past_job_queue(comparison->replay->trace, past)];
    queue->queued_jobs += job->state == JOB_QUEUED ? job->tasks : 0;
    if (job->state != JOB_RUNNING)
        return;
    queue->running_jobs++;
    queue->running_cores += job->cores;
    queue->waits_s += wait_of(past);
    queue->longest_wait_s = max64(queue->longest_wait_s, wait_of(past));
    if (job->start_time >= comparison->last_time)
        queue->seen[queue->seen_count++ % CREAM_JOBS] = past;
}

void comparison_look(struct comparison *comparison)
{
    const struct trace_replay *replay = comparison->replay;
    const struct cluster *cluster = replay->cluster;
    struct queue_record *queues = comparison->queues, *past = queues + cluster->queue_count;
    for (struct queue_record *queue = queues; queue != past; queue++)
        queue->queued_jobs = queue->running_jobs = queue->running_cores = queue->waits_s =
            queue->longest_wait_s = 0;
    for (size_t i = 0; i < cluster->job_count; i++)
        count_job(comparison, &cluster->jobs[i], &replay->trace->jobs[replay->origins[i]]);
    for (struct queue_record *queue = queues; queue != past; queue++) {
        if (queue->running_jobs == 0)
            queue->seen_count = 0;
        if (queue->running_jobs == 0 || queue->queued_jobs > 0 || queue->slots == 0)
            queue->slots = queue->running_jobs;
    }
    comparison->last_time = cluster->now;
}

static int64_t cream_typical(int64_t wait_s)
{
    return wait_s < CREAM_LEAST_S ? CREAM_LEAST_S / 2 : wait_s;
}

static struct wait_estimate by_cream(const struct queue_record *queue, int64_t now)
{
    if (queue->running_jobs == 0)
        return (struct wait_estimate){0, 0};
    if (queue->running_jobs < queue->slots)
        return (struct wait_estimate){cream_typical(0), CREAM_LEAST_S};
    int64_t count = min64((int64_t)queue->seen_count, CREAM_JOBS), sum_s = 0, longest_s = 0;
    for (int64_t i = 0; i < count; i++) {
        const struct past_job *past = queue->seen[i];
        int64_t last_seen = min64(now, past->end_time / REPLAY_INTERVAL_S * REPLAY_INTERVAL_S);
        sum_s += last_seen - past->job.start_time;
        longest_s = max64(longest_s, last_seen - past->job.start_time);
    }
    int64_t rounds = (queue->queued_jobs + queue->slots - 1) / queue->slots + 1;
    return (struct wait_estimate){cream_typical(capped_product(rounds, sum_s / max64(count, 1))),
                                  max64(capped_product(rounds, longest_s), CREAM_LEAST_S)};
}

static struct wait_estimate by_cream_2012(const struct queue_record *queue, int64_t free_cpus)
{
    if (free_cpus > 0 || queue->running_jobs == 0)
        return (struct wait_estimate){0, 0};
    return (struct wait_estimate){
        queue->waits_s > 0 ? cream_typical(queue->waits_s / queue->running_jobs) : 0,
        max64(queue->longest_wait_s, CREAM_LEAST_S)};
}

static struct wait_estimate by_gip(const struct queue_record *queue)
{
    int64_t running = queue->running_jobs, queued = queue->queued_jobs;
    if (running + queued < 10)
        return (struct wait_estimate){running > 0 && queued > 0 ? HOUR_S : MINUTE_S, DAY_S};
    int64_t typical_s = min64(queued * 4 * HOUR_S / (running + 10), DAY_S);
    int64_t worst_s = min64(queued * DAY_S / (running + 1), INT64_C(30) * DAY_S);
    return (struct wait_estimate){typical_s, max64(worst_s, 2 * typical_s)};
}

static struct wait_estimate by_arc(const struct queue_record *queue, int64_t total_cpus)
{
    int64_t typical_s =
        600 + (HOUR_S * queue->running_cores + 600 * queue->queued_jobs) / max64(total_cpus, 1);
    return (struct wait_estimate){typical_s, typical_s + 2000};
}

/* The answers that are the same for all jobs of the queue. */
static void ask_rivals(struct queue_record *queue, const struct estimator *estimator,
                       const struct trace *trace, const struct past_job *past)
{
    const struct queue *cpus = &trace->cluster->queues[past_job_queue(trace, past)];
    queue->said[RIVAL_GLUEQ] = backtest_ask(estimator, trace, past, TARGET_QUEUE);
    queue->said[RIVAL_CREAM] = by_cream(queue, trace->cluster->now);
    queue->said[RIVAL_CREAM_2012] = by_cream_2012(queue, cpus->free_cpus);
    queue->said[RIVAL_GIP] = by_gip(queue);
    queue->said[RIVAL_ARC] = by_arc(queue, cpus->total_cpus);
}

static void score_job(struct comparison *comparison, const struct queue_record *queue,
                      int64_t wait_s)
{
    for (enum rival rival = 0; rival < RIVAL_COUNT; rival++)
        if (queue->said[rival].typical_s == UNKNOWN)
            return;
    double weight = 1 / (double)queue->arrivals;
    for (enum rival rival = 0; rival < RIVAL_COUNT; rival++) {
        struct score *sum = &comparison->sums.of[rival];
        double error = fabs(
            log(((double)queue->said[rival].typical_s + MINUTE_S) / ((double)wait_s + MINUTE_S)));
        sum->log_error += weight * error;
        sum->within_two += error <= M_LN2 ? weight : 0;
        sum->within_worst += wait_s <= queue->said[rival].worst_s ? weight : 0;
    }
    comparison->weight += weight;
    comparison->sums.jobs++;
}

static bool has_wait(const struct past_job *past)
{
    return past->job.submit_time != UNKNOWN && past->job.start_time != UNKNOWN;
}

void comparison_score(struct comparison *comparison, const struct estimator *estimator,
                      int64_t next_time)
{
    const struct trace *trace = comparison->replay->trace;
    const struct past_job *first = trace->jobs + comparison->replay->submitted, *end = first;
    for (size_t i = 0; i < trace->cluster->queue_count; i++)
        comparison->queues[i].arrivals = 0;
    for (; end != trace->jobs + trace->job_count && past_job_ready_time(end) < next_time; end++) {
        struct queue_record *queue = &comparison->queues[past_job_queue(trace, end)];
        if (has_wait(end) && queue->arrivals++ == 0)
            ask_rivals(queue, estimator, trace, end);
    }
    for (const struct past_job *past = first; past != end; past++) {
        if (!has_wait(past))
            continue;
        struct queue_record *queue = &comparison->queues[past_job_queue(trace, past)];
        queue->said[RIVAL_GLUEQ_OWNER] = backtest_ask(estimator, trace, past, TARGET_USER);
        score_job(comparison, queue, wait_of(past));
    }
}

struct scores comparison_end(struct comparison *comparison)
{
    struct scores scores = comparison->sums;
    for (enum rival rival = 0; scores.jobs > 0 && rival < RIVAL_COUNT; rival++) {
        scores.of[rival].log_error /= comparison->weight;
        scores.of[rival].within_two /= comparison->weight;
        scores.of[rival].within_worst /= comparison->weight;
    }
    free(comparison->queues);
    free(comparison);
    return scores;
}
