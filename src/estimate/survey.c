#include "estimate/survey.h"

#include <stdlib.h>
#include <string.h>

#include "estimate/scale.h"

uint64_t key_of_name(const char *name)
{
    return hash_bytes(name, strlen(name));
}

/* Jobs of equal length run twice their mean age, and jobs of random length once. But a cluster
 * that has just filled looks like one of very short jobs, so what they ask for counts too. */
double runtime_at_a_glance(const struct tally *tally)
{
    if (tally->running_cores == 0)
        return tally->queued_cores > 0 ? tally->queued_work / tally->queued_cores / 2 : HOUR_S;
    double requested_s = (tally->elapsed_work + tally->remaining_work) / tally->running_cores;
    double seen_s = M_SQRT2 * tally->elapsed_work / tally->running_cores;
    return fmin(requested_s, fmax(seen_s, fmin(requested_s / 10, HOUR_S)));
}

double wait_at_limit(double wanted, int64_t limit, double runtime_s)
{
    if (!is_finite(limit) || wanted < (double)limit)
        return 0;
    if (limit == 0)
        return HORIZON_S;
    return fmax(MINUTE_S, runtime_s * (wanted + 1 - (double)limit) / (double)limit);
}

static double wait_at_limits(const struct queue *limits, const struct tally *jobs, double runtime_s)
{
    if (!limits)
        return 0;
    return fmax(
        wait_at_limit(jobs->running_jobs + jobs->queued_jobs, limits->max_running_jobs, runtime_s),
        wait_at_limit(jobs->running_cores + jobs->queued_cores, limits->max_running_cores,
                      runtime_s));
}

static double mean_runtime(const struct census *census, const double *runtimes_s)
{
    if (census->all.running_jobs == 0)
        return runtime_at_a_glance(&census->all);
    double sum_s = 0;
    for (size_t i = 0; i < census->queue_count; i++)
        sum_s += census->queues[i].all.running_jobs * runtimes_s[i];
    return sum_s / census->all.running_jobs;
}

static void describe_queue(struct situation *situation, const struct queue *queue,
                           const struct queue_census *census, double runtime_s)
{
    const struct tally *all = &census->all;
    situation->running_jobs = (float)all->running_jobs;
    situation->queued_jobs = (float)all->queued_jobs;
    situation->unpassed_jobs = (float)all->unpassed_jobs;
    situation->unpassed_s = (float)all->unpassed_s;
    situation->newest_wait_s = (float)census->newest_wait_s;
    situation->least_wait_s = (float)census->least_wait_s;
    situation->wait_level = (float)(all->wait_levels / fmax(1, all->running_jobs));
    situation->since_start_s = (float)census->since_start_s;
    situation->own_drain_s =
        (float)(all->unpassed_cores * runtime_s / fmax(1, (double)queue->total_cpus));
    situation->limit_s = (float)wait_at_limits(queue, all, runtime_s);
    situation->recent_count = census->recent_count;
    memcpy(situation->recent, census->recent, census->recent_count * sizeof *census->recent);
}

void survey_take(struct survey *survey, const struct cluster *cluster, const struct lineup *lineup,
                 const struct census *census, const double *runtimes_s)
{
    struct pools pools;
    pools_find(&pools, cluster);
    *survey = (struct survey){
        .time = cluster->now,
        .situations = xcalloc(cluster->queue_count, sizeof *survey->situations),
        .situation_count = cluster->queue_count,
        .outlooks = outlooks_new(cluster, lineup, census, &pools, runtimes_s),
        .outlook_count = pools.count,
    };
    double shared_limit_s =
        wait_at_limits(cluster->shared_limits, &census->all, mean_runtime(census, runtimes_s));
    for (size_t i = 0; i < cluster->queue_count; i++) {
        const struct queue *queue = &cluster->queues[i];
        struct situation *situation = &survey->situations[i];
        situation->key = key_of_name(queue->name);
        situation->pool = queue->status == STATUS_PRODUCTION ? pools.of_queue[i] : NOT_FOUND;
        describe_queue(situation, queue, &census->queues[i], runtimes_s[i]);
        situation->limit_s = fmaxf(situation->limit_s, (float)shared_limit_s);
    }
    pools_free(&pools);
}

void survey_free(struct survey *survey)
{
    free(survey->situations);
    outlooks_free(survey->outlooks, survey->outlook_count);
    *survey = (struct survey){0};
}
