/* Lays out each pool's running and queued jobs, and describes each queue. */
#include "estimate/features/features.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "estimate/features/log_wait.h"

/* A booking costs time in proportion to those before it, so they are rationed. */
#define BOOKINGS_PER_POOL 256
#define BOOKINGS_IN_ALL 4096
#define BOOKINGS_AT_LEAST 16

/* Queued jobs, taken together. */
struct job_sums {
    double jobs, cores, work;
};

/* What waits for one queue. A job that may run in several is split by their CPUs. */
struct load {
    double cpus; /* 0 if its waiting jobs would not take a CPU that came free */
    struct job_sums queued;
    double not_overtaken_cores;
};

/* What is needed of a job to book it. */
struct front_job {
    uint32_t set, tasks, cores, walltime_s;
};

struct set_share {
    const struct pool_forecast *of;
    double share;
};

struct workload {
    const struct capacity *capacity;
    const struct cluster *cluster;
    const struct job_stats *stats;
    const double *runtimes_s;
    struct load *loads;      /* for each queue */
    struct front_job *front; /* the oldest queued jobs of each queue set, oldest first */
    size_t front_count;
    size_t bookings;              /* for each pool */
    double *queue_shares;         /* of the pool at hand */
    struct set_share *set_shares; /* as last worked out */
};

static void spread_load(struct load *loads, const struct queue_set *set,
                        const struct job_totals *totals)
{
    double cpus = 0;
    for (size_t i = 0; i < set->count; i++)
        cpus += loads[set->members[i]].cpus;
    for (size_t i = 0; i < set->count && cpus > 0; i++) {
        struct load *load = &loads[set->members[i]];
        double share = load->cpus / cpus;
        load->queued.jobs += share * totals->queued_jobs;
        load->queued.cores += share * totals->queued_cores;
        load->queued.work += share * totals->queued_work;
        load->not_overtaken_cores += share * totals->not_overtaken_cores;
    }
}

static void find_loads(struct workload *workload)
{
    const struct cluster *cluster = workload->cluster;
    for (size_t i = 0; i < cluster->queue_count; i++)
        if (status_starts(cluster->queues[i].status) &&
            !capacity_queue_limits(workload->capacity, (uint32_t)i).reached)
            workload->loads[i].cpus = (double)max64(0, cluster->queues[i].total_cpus);
    for (size_t i = 0; i < cluster->queue_set_count; i++)
        if (workload->stats->groups[i].totals.queued_jobs > 0)
            spread_load(workload->loads, &cluster->queue_sets[i],
                        &workload->stats->groups[i].totals);
}

static void find_front(struct workload *workload, const struct jobs_by_age *by_age)
{
    const struct cluster *cluster = workload->cluster;
    double wanted = 0;
    for (size_t i = 0; i < cluster->queue_set_count; i++)
        wanted += fmin(workload->stats->groups[i].totals.queued_jobs, (double)workload->bookings);
    size_t limit = (size_t)fmin(wanted, BOOKINGS_IN_ALL);
    uint32_t *taken = xcalloc(cluster->queue_set_count, sizeof *taken);
    for (size_t i = by_age->count; i-- > 0 && workload->front_count < limit;) {
        const struct job *job = &cluster->jobs[by_age->entries[i].job];
        if (job->state == JOB_QUEUED && job->blocked_by != BLOCKED_BY_LIMIT &&
            taken[job->queues]++ < workload->bookings)
            *APPEND(workload->front, workload->front_count) = (struct front_job){
                job->queues, job->tasks, job->cores, (uint32_t)job_assumed_walltime(cluster, job)};
    }
    free(taken);
}

static void end_running_jobs(struct pool_forecast *pool, const struct workload *workload)
{
    struct ending endings[ENDING_BINS] = {0};
    double cores = 0;
    pool->since_start_s = HORIZON_S;
    for (size_t i = 0; i < workload->cluster->queue_count; i++) {
        const struct queue_stats *queue = &workload->stats->queues[i];
        float share = (float)workload->queue_shares[i];
        if (share > 0)
            pool->since_start_s = fminf(pool->since_start_s, (float)queue->since_start_s);
        if (share == 0 || queue->all.running_cores == 0)
            continue;
        for (size_t bin = 0; bin < ENDING_BINS; bin++) {
            endings[bin].cores += share * queue->endings[bin].cores;
            endings[bin].work += share * queue->endings[bin].work;
        }
        cores += share * queue->all.running_cores;
        pool->remaining_s += (float)(share * queue->all.remaining_work / (double)pool->total_cpus);
    }

    /* Jobs may block more CPUs than they ask for, or share them: all come back in the end. */
    int64_t busy = pool->total_cpus - pool->free_cpus;
    int64_t released = 0, time = HOUR_S;
    double ended = 0;
    profile_reset(&pool->running, 0, pool->free_cpus);
    for (size_t bin = 0; bin < ENDING_BINS; bin++) {
        if (endings[bin].cores <= 0)
            continue;
        ended += endings[bin].cores;
        time = (int64_t)(endings[bin].work / endings[bin].cores);
        int64_t due = min64(busy, llround((double)busy * ended / cores));
        profile_release(&pool->running, time, due - released);
        released = due;
    }
    profile_release(&pool->running, time, busy - released);
}

static struct job_sums sum_queued_jobs(struct pool_forecast *pool, const struct workload *workload)
{
    struct job_sums all = {0};
    for (size_t i = 0; i < workload->cluster->queue_count; i++) {
        const struct load *load = &workload->loads[i];
        double share = workload->queue_shares[i];
        all.jobs += share * load->queued.jobs;
        all.cores += share * load->queued.cores;
        all.work += share * load->queued.work;
        double core_s = share * workload->runtimes_s[i] / (double)pool->total_cpus;
        pool->drain_s += (float)(core_s * load->queued.cores);
        pool->not_overtaken_drain_s += (float)(core_s * load->not_overtaken_cores);
    }
    pool->queued_jobs = (float)all.jobs;
    return all;
}

/* The share of a queue set's waiting jobs that falls to the pool. */
static double share_of_set(const struct pool_forecast *pool, const struct workload *workload,
                           uint32_t index)
{
    struct set_share *known = &workload->set_shares[index];
    if (known->of == pool)
        return known->share;
    const struct queue_set *set = &workload->cluster->queue_sets[index];
    double cpus = 0, cpus_here = 0;
    for (size_t i = 0; i < set->count; i++) {
        cpus += workload->loads[set->members[i]].cpus;
        cpus_here +=
            workload->loads[set->members[i]].cpus * workload->queue_shares[set->members[i]];
    }
    *known = (struct set_share){pool, cpus > 0 ? cpus_here / cpus : 0};
    return known->share;
}

/* Books like jobs in waves, as many at a time as fit, and takes them off what is `left`. */
static void book(struct pool_forecast *pool, int64_t jobs, int64_t cores, int64_t walltime_s,
                 size_t *bookings, struct job_sums *left)
{
    cores = min64(max64(1, cores), pool->total_cpus);
    for (int64_t start = 0; jobs > 0 && *bookings > 0; --*bookings) {
        start = profile_earliest(&pool->booked, start, walltime_s, cores);
        int64_t wave = 1;
        if (jobs > 1)
            wave = min64(jobs, profile_fewest_free(&pool->booked, start, walltime_s) / cores);
        profile_reserve(&pool->booked, start, walltime_s, wave * cores);
        jobs -= wave;
        left->jobs -= (double)wave;
        left->cores -= (double)(wave * cores);
        left->work -= (double)(wave * cores) * (double)walltime_s;
    }
}

static void book_queued_jobs(struct pool_forecast *pool, const struct workload *workload)
{
    struct job_sums left = sum_queued_jobs(pool, workload);
    profile_copy(&pool->booked, &pool->running);
    size_t bookings = workload->bookings;
    double due = 0.5; /* a share of 1/3 books every third job */
    for (size_t i = 0; i < workload->front_count && bookings > 0 && left.jobs >= 0.5; i++) {
        const struct front_job *job = &workload->front[i];
        due += share_of_set(pool, workload, job->set) * job->tasks;
        if (due < 1)
            continue;
        book(pool, (int64_t)due, job->cores, job->walltime_s, &bookings, &left);
        due -= floor(due);
    }
    if (left.jobs < 1 || left.cores < 1 || left.work < 1)
        return;
    bookings = workload->bookings;
    book(pool, llround(left.jobs), llround(left.cores / left.jobs),
         (int64_t)fmin(1 + left.work / left.cores, HORIZON_S), &bookings, &left);
    if (left.jobs >= 1)
        pool->overflow_s = (float)fmax(0, left.work / (double)pool->total_cpus);
}

/* For each queue, the share of its CPUs that it has in common with the given one: 0 to 1. */
static void find_shares(const struct workload *workload, const struct features *features,
                        uint32_t queue)
{
    const struct cluster *cluster = workload->cluster;
    int64_t *cpus = xcalloc(cluster->queue_count, sizeof *cpus);
    pools_shared_cpus(&workload->capacity->pools, queue, cpus);
    for (size_t i = 0; i < cluster->queue_count; i++)
        workload->queue_shares[i] =
            features->queues[i].pool == features->queues[queue].pool
                ? 1
                : fmin(1, (double)cpus[i] / (double)max64(1, cluster->queues[i].total_cpus));
    free(cpus);
}

static int64_t priority_of(const struct queue *queue)
{
    return queue->priority == UNKNOWN ? 0 : queue->priority;
}

/* As in the plan, the jobs that wait in queues of a lower priority come after a new one. */
static void drop_lower_queues(const struct workload *workload, const struct queue *queue)
{
    for (size_t i = 0; i < workload->cluster->queue_count; i++)
        if (priority_of(&workload->cluster->queues[i]) < priority_of(queue))
            workload->queue_shares[i] = 0;
}

/* Queues with the same nodes and priority share a forecast. Gives the first queue of each, for the
 * caller to free. */
static uint32_t *assign_forecasts(struct features *features, const struct capacity *capacity)
{
    const struct queue *queues = capacity->cluster->queues;
    uint32_t *firsts = xcalloc(features->queue_count, sizeof *firsts);
    for (uint32_t i = 0; i < features->queue_count; i++) {
        uint32_t pool = 0;
        while (pool < features->pool_count &&
               (queues[i].total_cpus != queues[firsts[pool]].total_cpus ||
                queues[i].free_cpus != queues[firsts[pool]].free_cpus ||
                priority_of(&queues[i]) != priority_of(&queues[firsts[pool]]) ||
                !pools_are_the_same(&capacity->pools, i, firsts[pool])))
            pool++;
        features->queues[i].pool = queues[i].total_cpus <= 0 || queues[i].routes ? NOT_FOUND : pool;
        if (features->queues[i].pool == features->pool_count)
            firsts[features->pool_count++] = i;
    }
    return firsts;
}

static void forecast_pools(struct features *features, const struct capacity *capacity,
                           const struct jobs_by_age *by_age, const struct job_stats *stats,
                           const double *runtimes_s)
{
    const struct cluster *cluster = capacity->cluster;
    uint32_t *firsts = assign_forecasts(features, capacity);
    int64_t bookings =
        min64(BOOKINGS_IN_ALL / (int64_t)(features->pool_count + 1), BOOKINGS_PER_POOL);
    struct workload workload = {
        .capacity = capacity,
        .cluster = cluster,
        .stats = stats,
        .runtimes_s = runtimes_s,
        .bookings = (size_t)max64(bookings, BOOKINGS_AT_LEAST),
        .queue_shares = xcalloc(cluster->queue_count, sizeof(double)),
        .set_shares = xcalloc(cluster->queue_set_count, sizeof(struct set_share)),
        .loads = xcalloc(cluster->queue_count, sizeof(struct load)),
    };
    find_loads(&workload);
    find_front(&workload, by_age);
    struct pool_forecast *forecasts = features->pools =
        xcalloc(features->pool_count, sizeof *forecasts);
    for (size_t i = 0; i < features->pool_count; i++) {
        const struct queue *queue = &cluster->queues[firsts[i]];
        int64_t free_cpus = queue->free_cpus;
        if (free_cpus == UNKNOWN)
            free_cpus = queue->total_cpus - (int64_t)stats->queues[firsts[i]].all.running_cores;
        forecasts[i].total_cpus = queue->total_cpus;
        forecasts[i].free_cpus = min64(max64(0, free_cpus), queue->total_cpus);
        find_shares(&workload, features, firsts[i]);
        end_running_jobs(&forecasts[i], &workload);
        drop_lower_queues(&workload, queue);
        book_queued_jobs(&forecasts[i], &workload);
    }
    free(workload.loads);
    free(workload.front);
    free(workload.queue_shares);
    free(workload.set_shares);
    free(firsts);
}

static void pool_forecasts_free(struct pool_forecast *forecasts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        profile_free(&forecasts[i].running);
        profile_free(&forecasts[i].booked);
    }
    free(forecasts);
}

double pool_start_first(const struct pool_forecast *pool, int64_t cores, int64_t walltime_s)
{
    cores = min64(cores, pool->total_cpus);
    return (double)profile_earliest(&pool->running, 0, walltime_s, cores);
}

double pool_start_last(const struct pool_forecast *pool, int64_t cores, int64_t walltime_s)
{
    cores = min64(cores, pool->total_cpus);
    return (double)profile_earliest(&pool->booked, 0, walltime_s, cores) + pool->overflow_s;
}

/* Jobs of equal length run twice their mean age, and jobs of random length once. But a cluster
 * that has just filled looks like one of very short jobs, so what they ask for counts too. */
double runtime_at_a_glance(const struct job_totals *totals)
{
    if (totals->running_cores == 0)
        return totals->queued_cores > 0 ? totals->queued_work / totals->queued_cores / 2 : HOUR_S;
    double requested_s = (totals->elapsed_work + totals->remaining_work) / totals->running_cores;
    double seen_s = M_SQRT2 * totals->elapsed_work / totals->running_cores;
    return fmin(requested_s, fmax(seen_s, fmin(requested_s / 10, HOUR_S)));
}

double wait_at_limit(double rounds, double runtime_s)
{
    return rounds > 0 ? fmax(MINUTE_S, runtime_s * rounds) : 0;
}

static void describe_queue(struct queue_features *described, const struct queue *queue,
                           const struct queue_stats *stats, double runtime_s)
{
    const struct job_totals *all = &stats->all;
    described->running_jobs = (float)all->running_jobs;
    described->queued_jobs = (float)all->queued_jobs;
    described->not_overtaken_jobs = (float)all->not_overtaken_jobs;
    described->not_overtaken_s = (float)all->not_overtaken_s;
    described->newest_wait_s = (float)stats->newest_wait_s;
    described->least_wait_s = (float)stats->least_wait_s;
    described->log_wait = (float)(all->log_waits / fmax(1, all->running_jobs));
    described->since_start_s = (float)stats->since_start_s;
    described->own_drain_s =
        (float)(all->not_overtaken_cores * runtime_s / fmax(1, (double)queue->total_cpus));
    described->recent_count = stats->recent_count;
    memcpy(described->recent, stats->recent, stats->recent_count * sizeof *stats->recent);
}

void features_take(struct features *features, const struct capacity *capacity,
                   const struct jobs_by_age *by_age, const struct job_stats *stats,
                   const double *runtimes_s)
{
    const struct cluster *cluster = capacity->cluster;
    *features = (struct features){
        .time = cluster->now,
        .queues = xcalloc(cluster->queue_count, sizeof *features->queues),
        .queue_count = cluster->queue_count,
    };
    forecast_pools(features, capacity, by_age, stats, runtimes_s);
    for (uint32_t i = 0; i < cluster->queue_count; i++) {
        const struct queue *queue = &cluster->queues[i];
        struct queue_features *described = &features->queues[i];
        described->key = key_of_name(queue->name);
        if (queue->status != STATUS_PRODUCTION)
            described->pool = NOT_FOUND;
        describe_queue(described, queue, &stats->queues[i], runtimes_s[i]);
        /* A limit that queues share may be held by the jobs of others. */
        double runtime_s = stats->queues[i].all.running_jobs > 0 ? runtimes_s[i]
                                                                 : runtime_at_a_glance(&stats->all);
        described->limit_s = (float)fmin(
            wait_at_limit(capacity_queue_limits(capacity, i).rounds, runtime_s), HORIZON_S);
    }
}

void features_free(struct features *features)
{
    free(features->queues);
    activities_free(&features->activities);
    pool_forecasts_free(features->pools, features->pool_count);
    *features = (struct features){0};
}
