#include "estimate/outlook.h"

#include <stdlib.h>

#include "base/number.h"
#include "estimate/scale.h"

/* A booking costs time in proportion to those before it, so they are rationed. */
#define BOOKINGS_PER_POOL 256
#define BOOKINGS_IN_ALL 4096
#define BOOKINGS_AT_LEAST 16

/* Queued jobs, taken together. */
struct batch {
    double jobs, cores, work;
};

/* What waits for one queue. A job that may run in several is split by their CPUs. */
struct load {
    double cpus; /* 0 if its waiting jobs would not take a CPU that came free */
    struct batch queued;
    double unpassed_cores;
};

/* What is needed of a job to book it. */
struct front_job {
    uint32_t set, tasks, cores, walltime_s;
};

struct set_share {
    const struct outlook *of;
    double share;
};

struct scene {
    const struct cluster *cluster;
    const struct census *census;
    const double *runtimes_s;
    struct load *loads;      /* for each queue */
    struct front_job *front; /* the oldest queued jobs of each queue set, oldest first */
    size_t front_count;
    size_t bookings;              /* for each pool */
    double *queue_shares;         /* of the pool at hand */
    struct set_share *set_shares; /* as last worked out */
};

static bool competes(const struct queue *queue, const struct tally *tally)
{
    if (queue->status != STATUS_PRODUCTION && queue->status != STATUS_DRAINING)
        return false;
    return !(is_finite(queue->max_running_jobs) &&
             tally->running_jobs >= (double)queue->max_running_jobs) &&
           !(is_finite(queue->max_running_cores) &&
             tally->running_cores >= (double)queue->max_running_cores);
}

static void spread_load(struct load *loads, const struct queue_set *set, const struct tally *tally)
{
    double cpus = 0;
    for (size_t i = 0; i < set->count; i++)
        cpus += loads[set->members[i]].cpus;
    for (size_t i = 0; i < set->count && cpus > 0; i++) {
        struct load *load = &loads[set->members[i]];
        double share = load->cpus / cpus;
        load->queued.jobs += share * tally->queued_jobs;
        load->queued.cores += share * tally->queued_cores;
        load->queued.work += share * tally->queued_work;
        load->unpassed_cores += share * tally->unpassed_cores;
    }
}

static void find_loads(struct scene *scene)
{
    const struct cluster *cluster = scene->cluster;
    for (size_t i = 0; i < cluster->queue_count; i++)
        if (competes(&cluster->queues[i], &scene->census->queues[i].all))
            scene->loads[i].cpus = (double)max64(0, cluster->queues[i].total_cpus);
    for (size_t i = 0; i < cluster->queue_set_count; i++)
        if (scene->census->groups[i].tally.queued_jobs > 0)
            spread_load(scene->loads, &cluster->queue_sets[i], &scene->census->groups[i].tally);
}

static void find_front(struct scene *scene, const struct lineup *lineup)
{
    const struct cluster *cluster = scene->cluster;
    double wanted = 0;
    for (size_t i = 0; i < cluster->queue_set_count; i++)
        wanted += fmin(scene->census->groups[i].tally.queued_jobs, (double)scene->bookings);
    size_t limit = (size_t)fmin(wanted, BOOKINGS_IN_ALL);
    uint32_t *taken = xcalloc(cluster->queue_set_count, sizeof *taken);
    for (size_t i = lineup->count; i-- > 0 && scene->front_count < limit;) {
        const struct job *job = &cluster->jobs[lineup->entries[i].job];
        if (job->state == JOB_QUEUED && job->obstacle != OBSTACLE_LIMIT &&
            taken[job->queues]++ < scene->bookings)
            *APPEND(scene->front, scene->front_count) = (struct front_job){
                job->queues, job->tasks, job->cores, (uint32_t)census_walltime(cluster, job)};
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

static struct batch sum_queued_jobs(struct outlook *outlook, const struct scene *scene)
{
    struct batch all = {0};
    for (size_t i = 0; i < scene->cluster->queue_count; i++) {
        const struct load *load = &scene->loads[i];
        double share = scene->queue_shares[i];
        all.jobs += share * load->queued.jobs;
        all.cores += share * load->queued.cores;
        all.work += share * load->queued.work;
        double core_s = share * scene->runtimes_s[i] / (double)outlook->total_cpus;
        outlook->drain_s += (float)(core_s * load->queued.cores);
        outlook->unpassed_drain_s += (float)(core_s * load->unpassed_cores);
    }
    outlook->queued_jobs = (float)all.jobs;
    return all;
}

/* The share of a queue set's waiting jobs that falls to the pool. */
static double share_of_set(const struct outlook *outlook, const struct scene *scene, uint32_t index)
{
    struct set_share *known = &scene->set_shares[index];
    if (known->of == outlook)
        return known->share;
    const struct queue_set *set = &scene->cluster->queue_sets[index];
    double cpus = 0, cpus_here = 0;
    for (size_t i = 0; i < set->count; i++) {
        cpus += scene->loads[set->members[i]].cpus;
        cpus_here += scene->loads[set->members[i]].cpus * scene->queue_shares[set->members[i]];
    }
    *known = (struct set_share){outlook, cpus > 0 ? cpus_here / cpus : 0};
    return known->share;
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
        const struct front_job *job = &scene->front[i];
        due += share_of_set(outlook, scene, job->set) * job->tasks;
        if (due < 1)
            continue;
        book(outlook, (int64_t)due, job->cores, job->walltime_s, &bookings, &left);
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
        .set_shares = xcalloc(cluster->queue_set_count, sizeof(struct set_share)),
        .loads = xcalloc(cluster->queue_count, sizeof(struct load)),
    };
    find_loads(&scene);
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
    free(scene.loads);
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
