#include "estimate/outlook.h"

#include <stdlib.h>

#include "base/number.h"
#include "estimate/scale.h"

/* A booking costs time in proportion to those before it, so they are rationed. */
#define BOOKINGS_PER_POOL 256
#define BOOKINGS_IN_ALL 4096
#define BOOKINGS_AT_LEAST 16

struct scene {
    const struct cluster *cluster;
    const struct census *census;
    const double *runtimes_s;
    uint32_t *front; /* the oldest queued jobs of each queue set, oldest first */
    size_t front_count;
    size_t bookings;      /* for each pool */
    double *queue_shares; /* of the pool at hand, like the next */
    double *set_shares;
};

/* Queued jobs of like shape, or an average of many. */
struct batch {
    double jobs, cores, work;
};

static void find_front(struct scene *scene, const struct lineup *lineup)
{
    const struct cluster *cluster = scene->cluster;
    uint32_t *taken = xcalloc(cluster->queue_set_count, sizeof *taken);
    for (size_t i = lineup->count; i-- > 0 && scene->front_count < BOOKINGS_IN_ALL;) {
        const struct job *job = &cluster->jobs[lineup->entries[i].job];
        if (job->state == JOB_QUEUED && job->obstacle != OBSTACLE_LIMIT &&
            taken[job->queues]++ < scene->bookings)
            *APPEND(scene->front, scene->front_count) = lineup->entries[i].job;
    }
    free(taken);
}

static void end_running_jobs(struct outlook *outlook, const struct scene *scene)
{
    struct ending endings[ENDING_BINS] = {0};
    double cores = 0;
    outlook->since_start_s = HORIZON_S;
    for (size_t i = 0; i < scene->cluster->queue_count; i++) {
        const struct queue_census *queue = &scene->census->queues[i];
        float share = (float)scene->queue_shares[i];
        if (share > 0)
            outlook->since_start_s = fminf(outlook->since_start_s, (float)queue->since_start_s);
        if (share == 0 || queue->all.running_cores == 0)
            continue;
        for (size_t bin = 0; bin < ENDING_BINS; bin++) {
            endings[bin].cores += share * queue->endings[bin].cores;
            endings[bin].work += share * queue->endings[bin].work;
        }
        cores += share * queue->all.running_cores;
        outlook->remaining_s +=
            (float)(share * queue->all.remaining_work / (double)outlook->total_cpus);
    }

    /* Jobs may block more CPUs than they ask for, or share them: all come back in the end. */
    int64_t busy = outlook->total_cpus - outlook->free_cpus;
    int64_t released = 0, time = HOUR_S;
    double ended = 0;
    profile_reset(&outlook->running, 0, outlook->free_cpus);
    for (size_t bin = 0; bin < ENDING_BINS; bin++) {
        if (endings[bin].cores <= 0)
            continue;
        ended += endings[bin].cores;
        time = (int64_t)(endings[bin].work / endings[bin].cores);
        int64_t due = min64(busy, llround((double)busy * ended / cores));
        profile_release(&outlook->running, time, due - released);
        released = due;
    }
    profile_release(&outlook->running, time, busy - released);
}

/* Whether the queue's waiting jobs would take a CPU that came free. */
static bool competes(const struct queue *queue, const struct tally *tally)
{
    if (queue->status != STATUS_PRODUCTION && queue->status != STATUS_DRAINING)
        return false;
    return !(is_finite(queue->max_running_jobs) &&
             tally->running_jobs >= (double)queue->max_running_jobs) &&
           !(is_finite(queue->max_running_cores) &&
             tally->running_cores >= (double)queue->max_running_cores);
}

/* Sets the share of each queue set's waiting jobs that falls to the pool, and sums them. */
static struct batch sum_queued_jobs(struct outlook *outlook, const struct scene *scene)
{
    const struct cluster *cluster = scene->cluster;
    struct batch all = {0};
    for (size_t i = 0; i < cluster->queue_set_count; i++) {
        const struct tally *tally = &scene->census->groups[i].tally;
        if (tally->queued_jobs == 0)
            continue;
        double cpus = 0, cpus_here = 0, runtime_s = 0;
        for (size_t member = 0; member < cluster->queue_sets[i].count; member++) {
            uint32_t index = cluster->queue_sets[i].members[member];
            const struct queue *queue = &cluster->queues[index];
            if (queue->total_cpus <= 0 || !competes(queue, &scene->census->queues[index].all))
                continue;
            double here = scene->queue_shares[index] * (double)queue->total_cpus;
            cpus += (double)queue->total_cpus;
            cpus_here += here;
            runtime_s += here * scene->runtimes_s[index];
        }
        double share = scene->set_shares[i] = cpus_here > 0 ? cpus_here / cpus : 0;
        if (share == 0)
            continue;
        all.jobs += share * tally->queued_jobs;
        all.cores += share * tally->queued_cores;
        all.work += share * tally->queued_work;
        double core_s = runtime_s / cpus / (double)outlook->total_cpus;
        outlook->drain_s += (float)(core_s * tally->queued_cores);
        outlook->unpassed_drain_s += (float)(core_s * tally->unpassed_cores);
    }
    outlook->queued_jobs = (float)all.jobs;
    return all;
}

/* Books like jobs in waves, as many at a time as fit, and takes them off what is `left`. */
static void book(struct outlook *outlook, int64_t jobs, int64_t cores, int64_t walltime_s,
                 size_t *bookings, struct batch *left)
{
    cores = min64(max64(1, cores), outlook->total_cpus);
    for (int64_t start = 0; jobs > 0 && *bookings > 0; --*bookings) {
        start = profile_earliest(&outlook->booked, start, walltime_s, cores);
        int64_t wave = 1;
        if (jobs > 1)
            wave = min64(jobs, profile_fewest_free(&outlook->booked, start, walltime_s) / cores);
        profile_reserve(&outlook->booked, start, walltime_s, wave * cores);
        jobs -= wave;
        left->jobs -= (double)wave;
        left->cores -= (double)(wave * cores);
        left->work -= (double)(wave * cores) * (double)walltime_s;
    }
}

static void book_queued_jobs(struct outlook *outlook, const struct scene *scene)
{
    struct batch left = sum_queued_jobs(outlook, scene);
    profile_copy(&outlook->booked, &outlook->running);
    size_t bookings = scene->bookings;
    double due = 0.5; /* a share of 1/3 books every third job */
    for (size_t i = 0; i < scene->front_count && bookings > 0 && left.jobs >= 0.5; i++) {
        const struct job *job = &scene->cluster->jobs[scene->front[i]];
        due += scene->set_shares[job->queues] * job->tasks;
        if (due < 1)
            continue;
        book(outlook, (int64_t)due, job->cores, census_walltime(scene->cluster, job), &bookings,
             &left);
        due -= floor(due);
    }
    if (left.jobs < 1 || left.cores < 1 || left.work < 1)
        return;
    bookings = scene->bookings;
    book(outlook, llround(left.jobs), llround(left.cores / left.jobs),
         (int64_t)fmin(1 + left.work / left.cores, HORIZON_S), &bookings, &left);
    if (left.jobs >= 1)
        outlook->overflow_s = (float)fmax(0, left.work / (double)outlook->total_cpus);
}

struct outlook *outlooks_new(const struct cluster *cluster, const struct lineup *lineup,
                             const struct census *census, const struct pools *pools,
                             const double *runtimes_s)
{
    int64_t bookings = min64(BOOKINGS_IN_ALL / (int64_t)(pools->count + 1), BOOKINGS_PER_POOL);
    struct scene scene = {
        .cluster = cluster,
        .census = census,
        .runtimes_s = runtimes_s,
        .bookings = (size_t)max64(bookings, BOOKINGS_AT_LEAST),
        .queue_shares = xcalloc(cluster->queue_count, sizeof(double)),
        .set_shares = xcalloc(cluster->queue_set_count, sizeof(double)),
    };
    find_front(&scene, lineup);
    struct outlook *outlooks = xcalloc(pools->count, sizeof *outlooks);
    for (size_t i = 0; i < pools->count; i++) {
        const struct queue *queue = &cluster->queues[pools->items[i].queue];
        int64_t free_cpus = queue->free_cpus;
        if (free_cpus == UNKNOWN)
            free_cpus = queue->total_cpus -
                        (int64_t)census->queues[pools->items[i].queue].all.running_cores;
        outlooks[i].total_cpus = queue->total_cpus;
        outlooks[i].free_cpus = min64(max64(0, free_cpus), queue->total_cpus);
        pools_overlap(pools, cluster, i, scene.queue_shares);
        end_running_jobs(&outlooks[i], &scene);
        book_queued_jobs(&outlooks[i], &scene);
    }
    free(scene.front);
    free(scene.queue_shares);
    free(scene.set_shares);
    return outlooks;
}

void outlooks_free(struct outlook *outlooks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        profile_free(&outlooks[i].running);
        profile_free(&outlooks[i].booked);
    }
    free(outlooks);
}

double outlook_start_first(const struct outlook *outlook, int64_t cores, int64_t walltime_s)
{
    cores = min64(cores, outlook->total_cpus);
    return (double)profile_earliest(&outlook->running, 0, walltime_s, cores);
}

double outlook_start_last(const struct outlook *outlook, int64_t cores, int64_t walltime_s)
{
    cores = min64(cores, outlook->total_cpus);
    return (double)profile_earliest(&outlook->booked, 0, walltime_s, cores) + outlook->overflow_s;
}
