#include "estimate/features/heuristic.h"

#include "base/number.h"

#define USUAL_JOBS 15
#define WORST_MARGIN 1.0F /* in log waits */

static float midway(float a, float b)
{
    return (a + b) / 2;
}

static float median(float *values, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        float value = values[i];
        size_t place = i;
        for (; place > 0 && values[place - 1] > value; place--)
            values[place] = values[place - 1];
        values[place] = value;
    }
    return values[count / 2];
}

struct starts starts_of_job(const struct pool_forecast *pool, int64_t cores, int64_t walltime_s)
{
    return (struct starts){log_wait_of(pool_start_first(pool, cores, walltime_s)),
                           log_wait_of(pool_start_last(pool, cores, walltime_s))};
}

struct starts starts_of_usual_job(const struct queue_features *queue,
                                  const struct pool_forecast *pool)
{
    size_t count = (size_t)min64((int64_t)queue->recent_count, USUAL_JOBS);
    if (count == 0)
        return starts_of_job(pool, 1, HOUR_S);
    float first[USUAL_JOBS], last[USUAL_JOBS];
    for (size_t i = 0; i < count; i++) {
        const struct recent_job *job = &queue->recent[i];
        first[i] = (float)pool_start_first(pool, job->cores, job->walltime_s);
        last[i] = (float)pool_start_last(pool, job->cores, job->walltime_s);
    }
    return (struct starts){log_wait_of(median(first, count)), log_wait_of(median(last, count))};
}

float start_of_small_job(const struct pool_forecast *pool)
{
    return log_wait_of(pool_start_last(pool, 1, HOUR_S));
}

/* The wait behind a backlog that leaves no hole before `last`. Priorities may let a queue pass
 * the jobs of others, so those count in full only as far as its own have really waited. */
static float behind_backlog(const struct queue_features *queue, const struct pool_forecast *pool,
                            float first, float last)
{
    float seen = log_wait_of(fmaxf(queue->not_overtaken_s, queue->newest_wait_s));
    if (pool->free_cpus > 0)
        return fminf(fminf(last, log_wait_of(pool->not_overtaken_drain_s)), seen);
    float backlog = fminf(last, log_wait_of(seconds_of(first) + pool->not_overtaken_drain_s));
    float own = fminf(backlog, log_wait_of(queue->own_drain_s));
    return fmaxf(own, midway(backlog, fminf(backlog, seen)));
}

float least_log_wait(const struct queue_features *queue, const struct pool_forecast *pool)
{
    return pool->free_cpus == 0 || queue->limit_s > 0 ? log_wait_of(MINUTE_S) : 0;
}

static struct log_waits with_worst(const struct queue_features *queue,
                                   const struct pool_forecast *pool, float typical, float bad)
{
    typical = fmaxf(fmaxf(typical, least_log_wait(queue, pool)), log_wait_of(queue->limit_s));
    bad = fmaxf(fmaxf(typical, bad), log_wait_of(queue->not_overtaken_s));
    return (struct log_waits){typical, bad + WORST_MARGIN};
}

/* Walltimes overstate a wait, and the age of the jobs in line understates it. */
struct log_waits heuristic_by_line(const struct queue_features *queue,
                                   const struct pool_forecast *pool, struct starts usual)
{
    float small = start_of_small_job(pool);
    float typical = fmaxf(fminf(midway(log_wait_of(queue->not_overtaken_s), usual.first), small),
                          behind_backlog(queue, pool, usual.first, small));
    float bad = fmaxf(midway(usual.last, log_wait_of(pool->drain_s)), queue->log_wait);
    return with_worst(queue, pool, typical, bad);
}

float newest_log_wait(const struct queue_features *queue, size_t newest)
{
    float sum = 0;
    size_t count = 0;
    for (; count < newest && count < queue->recent_count; count++)
        sum += log_wait_of(queue->recent[count].wait_s);
    return count ? sum / (float)count : 0;
}

/* A hole for a small job is of no use to a queue of wide ones: they wait as the newest have, unless
 * a usual one would start sooner. Even then, the scheduler takes its time to start a job. */
struct log_waits heuristic_for_queue(const struct queue_features *queue,
                                     const struct pool_forecast *pool, struct starts usual)
{
    float newest = newest_log_wait(queue, 1), least = log_wait_of(queue->least_wait_s);
    float seen =
        fminf(fminf(newest_log_wait(queue, NEWEST_FEW), queue->log_wait), fmaxf(newest, least));
    float delay = fminf(fminf(newest, least), log_wait_of(MINUTE_S - 1));
    struct log_waits line = heuristic_by_line(queue, pool, usual);
    float typical = fmaxf(line.typical, fmaxf(fminf(seen, usual.last), delay));
    float worst = fmaxf(line.worst, log_wait_of(pool_start_first(pool, 1, 1)));
    return (struct log_waits){typical, fmaxf(worst, typical + WORST_MARGIN)};
}

struct log_waits heuristic_for_job(const struct queue_features *queue,
                                   const struct pool_forecast *pool, struct starts own)
{
    float typical = fmaxf(midway(fminf(log_wait_of(queue->not_overtaken_s), own.last), own.first),
                          behind_backlog(queue, pool, own.first, own.last));
    return with_worst(queue, pool, typical, fmaxf(own.last, queue->log_wait));
}
