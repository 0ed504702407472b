#include "aggregate/aggregate.h"

#include <stdlib.h>
#include <string.h>

#include "aggregate/nodes.h"
#include "aggregate/slots.h"
#include "base/clock.h"
#include "base/number.h"

const struct limit_figure limit_figures[] = {
    {FIGURE_MAX_WALL_TIME, LIMIT_PER_JOB, RESOURCE_WALLTIME},
    {FIGURE_MAX_RUNNING_JOBS, LIMIT_RUNNING, RESOURCE_JOBS},
    {FIGURE_MAX_WAITING_JOBS, LIMIT_WAITING, RESOURCE_JOBS},
    {FIGURE_MAX_TOTAL_JOBS, LIMIT_TOTAL, RESOURCE_JOBS},
    {FIGURE_MAX_SLOTS_PER_JOB, LIMIT_PER_JOB, RESOURCE_CORES},
    {FIGURE_MAX_MAIN_MEMORY, LIMIT_PER_JOB, RESOURCE_MEMORY},
};

static void describe_queue(const struct capacity *capacity, uint32_t index, int64_t *of)
{
    const struct queue *queue = &capacity->cluster->queues[index];
    for (const struct limit_figure *row = limit_figures; row < limit_figures + LIMIT_FIGURE_COUNT;
         row++)
        of[row->figure] = capacity_most(capacity, index, row->kind, row->resource);
    of[FIGURE_STATUS] = queue->status;
    of[FIGURE_TOTAL_CPUS] = queue->total_cpus;
    of[FIGURE_FREE_CPUS] = queue->free_cpus;
    of[FIGURE_DEFAULT_WALL_TIME] = queue->default_walltime_s;
    if (of[FIGURE_MAX_WALL_TIME] != queue->max_walltime_s)
        of[FIGURE_DEFAULT_WALL_TIME] = min64(queue->default_walltime_s, of[FIGURE_MAX_WALL_TIME]);
    of[FIGURE_MAX_CPU_TIME] = queue->max_cputime_s;
    of[FIGURE_DEFAULT_CPU_TIME] = queue->default_cputime_s;
    of[FIGURE_PRIORITY] = max64(queue->priority, UNKNOWN); /* no format can say a negative one */
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct queue_view *)a)->name, ((const struct queue_view *)b)->name);
}

static void add_views(const struct capacity *capacity, const struct config *config,
                      struct snapshot *snapshot)
{
    const struct cluster *cluster = capacity->cluster;
    for (uint32_t index = 0; index < cluster->queue_count; index++) {
        const struct queue *queue = &cluster->queues[index];
        const struct queue_config *settings = config_find_queue(config, queue->name);
        if (!queue->listed || (settings && settings->hidden))
            continue;
        struct queue_view *view = snapshot_add_queue(snapshot, queue->name);
        view->queue = index;
        describe_queue(capacity, index, view->figures.of);
        for (uint32_t vo = 0; vo < cluster->vo_count; vo++) {
            if (!config_queue_admits(settings, cluster->vos[vo].name))
                continue;
            struct vo_view *vo_view = snapshot_add_vo(snapshot, view, cluster->vos[vo].name);
            vo_view->vo = vo;
            vo_view->figures.of[FIGURE_STATUS] = queue->status;
        }
    }
    if (snapshot->queue_count > 0)
        qsort(snapshot->queues, snapshot->queue_count, sizeof *snapshot->queues, compare_names);
}

struct job_counts {
    int64_t jobs[JOB_STATE_COUNT], cores[JOB_STATE_COUNT], gpus[JOB_STATE_COUNT];
    int64_t limited, unrunnable;
    int64_t longest_wait_s; /* UNKNOWN if a queued job does not tell its own */
};

/* The jobs of one VO that may run in one set of queues. */
struct bucket {
    struct {
        uint32_t queues, vo;
    } key;
    struct job_counts counts;
};

static int64_t longer(int64_t a, int64_t b)
{
    return a == UNKNOWN || b == UNKNOWN ? UNKNOWN : max64(a, b);
}

static void count_alike(const struct cluster *cluster, const struct alike_jobs *alike,
                        struct job_counts *counts)
{
    const struct job *job = &cluster->jobs[alike->job];
    int64_t gpus = cluster->shapes[job->shape].need.of[RESOURCE_GPUS];
    counts->jobs[job->state] += alike->tasks;
    counts->cores[job->state] += alike->tasks * job->cores;
    counts->gpus[job->state] =
        capped_sum(counts->gpus[job->state], capped_product(alike->tasks, gpus));
    if (job->state != JOB_QUEUED || alike->tasks == 0)
        return;
    counts->limited += alike->blocked_by == BLOCKED_BY_LIMIT ? alike->tasks : 0;
    counts->unrunnable += alike->blocked_by == BLOCKED_BY_REQUEST ? alike->tasks : 0;
    counts->longest_wait_s = longer(
        counts->longest_wait_s,
        alike->eligible_time == UNKNOWN ? UNKNOWN : max64(cluster->now - alike->eligible_time, 0));
}

/* Buckets first, so that the work for each job does not grow with the number of its queues. */
static struct bucket *sort_into_buckets(const struct capacity *capacity, size_t *count)
{
    const struct cluster *cluster = capacity->cluster;
    struct intern_table keys = {0};
    struct bucket *buckets = NULL, next = {0};
    *count = 0;
    for (size_t i = 0; i < capacity->job_count; i++) {
        const struct job *job = &cluster->jobs[capacity->jobs[i].job];
        if (cluster->owners[job->owner].foreign)
            continue;
        next.key.queues = job->queues;
        next.key.vo = cluster->owners[job->owner].vo;
        uint32_t number = intern_add_bytes(&keys, &next.key, sizeof next.key);
        if (number >= *count)
            *APPEND(buckets, *count) = next;
        count_alike(cluster, &capacity->jobs[i], &buckets[number].counts);
    }
    intern_free(&keys);
    return buckets;
}

static void add(struct figures *figures, enum figure figure, int64_t amount)
{
    figures->of[figure] = min64(capped_sum(max64(figures->of[figure], 0), amount), UNLIMITED - 1);
}

static void add_counts(const struct cluster *cluster, struct figures *figures,
                       const struct job_counts *counts)
{
    static const struct {
        enum figure side, jobs, cores;
    } figures_of[] = {
        [JOB_RUNNING] = {FIGURE_RUNNING_JOBS, FIGURE_COUNT, FIGURE_RUNNING_CORES},
        [JOB_EXITING] = {FIGURE_RUNNING_JOBS, FIGURE_EXITING_JOBS, FIGURE_RUNNING_CORES},
        [JOB_QUEUED] = {FIGURE_WAITING_JOBS, FIGURE_QUEUED_JOBS, FIGURE_QUEUED_CORES},
        [JOB_HELD] = {FIGURE_WAITING_JOBS, FIGURE_HELD_JOBS, FIGURE_HELD_CORES},
        [JOB_DEFERRED] = {FIGURE_WAITING_JOBS, FIGURE_DEFERRED_JOBS, FIGURE_DEFERRED_CORES},
        [JOB_SUSPENDED] = {FIGURE_WAITING_JOBS, FIGURE_SUSPENDED_JOBS, FIGURE_SUSPENDED_CORES},
        [JOB_TRANSITIONING] = {FIGURE_WAITING_JOBS, FIGURE_OTHER_JOBS, FIGURE_OTHER_CORES},
        [JOB_OTHER] = {FIGURE_WAITING_JOBS, FIGURE_OTHER_JOBS, FIGURE_OTHER_CORES},
    };
    for (size_t state = 0; state < COUNT_OF(figures_of); state++) {
        if (counts->jobs[state] == 0 && figures->of[FIGURE_OTHER_JOBS] != UNKNOWN)
            continue;
        add(figures, FIGURE_TOTAL_JOBS, counts->jobs[state]);
        add(figures, figures_of[state].side, counts->jobs[state]);
        add(figures, figures_of[state].cores, counts->cores[state]);
        if (figures_of[state].jobs != FIGURE_COUNT)
            add(figures, figures_of[state].jobs, counts->jobs[state]);
    }
    if (cluster->knows & KNOWS_JOB_GPUS) {
        add(figures, FIGURE_RUNNING_GPUS, counts->gpus[JOB_RUNNING]);
        add(figures, FIGURE_RUNNING_GPUS, counts->gpus[JOB_EXITING]);
        add(figures, FIGURE_QUEUED_GPUS, counts->gpus[JOB_QUEUED]);
    }
    if (cluster->knows & KNOWS_BLOCKED_JOBS) {
        add(figures, FIGURE_LIMITED_JOBS, counts->limited);
        add(figures, FIGURE_UNRUNNABLE_JOBS, counts->unrunnable);
    }
    figures->of[FIGURE_LONGEST_WAIT] =
        longer(figures->of[FIGURE_LONGEST_WAIT], counts->longest_wait_s);
}

static int compare_vo(const void *key, const void *view)
{
    uint32_t a = *(const uint32_t *)key, b = ((const struct vo_view *)view)->vo;
    return (a > b) - (a < b);
}

/* NULL if the queue does not list the VO. */
static struct vo_view *find_vo(const struct queue_view *queue, uint32_t vo)
{
    return queue->vo_count
               ? bsearch(&vo, queue->vos, queue->vo_count, sizeof *queue->vos, compare_vo)
               : NULL;
}

static void start_counts(const struct cluster *cluster, struct figures *figures)
{
    figures->of[FIGURE_LONGEST_WAIT] = 0;
    add_counts(cluster, figures, &(struct job_counts){0});
}

static void count_elsewhere(struct counted_elsewhere *elsewhere, const struct job_counts *counts)
{
    for (enum job_state state = JOB_QUEUED; state < JOB_FINISHED; state++) {
        elsewhere->jobs += state == JOB_SUSPENDED ? 0 : counts->jobs[state];
        elsewhere->cores += state == JOB_SUSPENDED ? 0 : counts->cores[state];
    }
}

/* The jobs belong to the first of their queues, and to the first view that admits them. */
static void count_in_queues(const struct cluster *cluster, const struct bucket *bucket,
                            struct queue_view *const *views)
{
    const struct queue_set *set = &cluster->queue_sets[bucket->key.queues];
    struct queue_view *own_queue = NULL;
    struct vo_view *own_view = NULL;
    for (size_t member = 0; member < set->count; member++) {
        struct queue_view *queue = views[set->members[member]];
        if (!queue)
            continue;
        add_counts(cluster, &queue->figures, &bucket->counts);
        if (own_queue)
            count_elsewhere(&queue->elsewhere, &bucket->counts);
        else
            own_queue = queue;
        struct vo_view *vo = find_vo(queue, bucket->key.vo);
        if (!vo)
            continue;
        add_counts(cluster, &vo->figures, &bucket->counts);
        bool takes_over = !own_view || (own_view->refused && !vo->refused);
        if (own_view)
            count_elsewhere(takes_over ? &own_view->elsewhere : &vo->elsewhere, &bucket->counts);
        own_view = takes_over ? vo : own_view;
    }
}

/* A job that may run in several queues counts in each of them, and once in the cluster. */
static void count_jobs(const struct capacity *capacity, struct snapshot *snapshot,
                       struct queue_view *const *views)
{
    const struct cluster *cluster = capacity->cluster;
    add_counts(cluster, &snapshot->cluster, &(struct job_counts){0});
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        start_counts(cluster, &snapshot->queues[i].figures);
        for (size_t vo = 0; vo < snapshot->queues[i].vo_count; vo++)
            start_counts(cluster, &snapshot->queues[i].vos[vo].figures);
    }

    size_t count;
    struct bucket *buckets = sort_into_buckets(capacity, &count);
    int64_t transitioning = 0;
    for (const struct bucket *bucket = buckets; bucket != END_OF(buckets, count); bucket++) {
        add_counts(cluster, &snapshot->cluster, &bucket->counts);
        transitioning += bucket->counts.jobs[JOB_TRANSITIONING];
        count_in_queues(cluster, bucket, views);
    }
    snapshot->cluster.of[FIGURE_TRANSITIONING_JOBS] = transitioning;
    snapshot->cluster.of[FIGURE_FINISHED_JOBS] = cluster->finished_jobs;
    snapshot->cluster.of[FIGURE_ARRAY_PARENTS] = cluster->array_parents;
    free(buckets);
}

/* The jobs of one view that started lately. */
struct recent_starts {
    struct recent_start {
        int64_t wait_s, tasks;
    } * items;
    size_t count;
    int64_t tasks, longest_s;
};

static void add_start(struct recent_starts *starts, int64_t wait_s, int64_t tasks)
{
    *APPEND(starts->items, starts->count) = (struct recent_start){wait_s, tasks};
    starts->tasks += tasks;
    starts->longest_s = max64(starts->longest_s, wait_s);
}

/* The wait of the nth task, from 1, in the order of their waits. Faster than sorting them. */
static int64_t nth_wait(const struct recent_starts *starts, int64_t nth)
{
    int64_t low = 0, high = starts->longest_s;
    while (low < high) {
        int64_t middle = low + (high - low) / 2, within = 0;
        for (size_t i = 0; i < starts->count; i++)
            within += starts->items[i].wait_s <= middle ? starts->items[i].tasks : 0;
        if (within >= nth)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Frees the starts. */
static int64_t median_wait(struct recent_starts *starts)
{
    int64_t median = starts->tasks ? nth_wait(starts, (starts->tasks + 1) / 2) : UNKNOWN;
    if (starts->tasks > 0 && starts->tasks % 2 == 0)
        median = (median + nth_wait(starts, starts->tasks / 2 + 1)) / 2;
    free(starts->items);
    return median;
}

static void find_recent_waits(const struct cluster *cluster, struct queue_view *const *views)
{
    /* For each queue, those of each VO and then those of all. */
    size_t stride = cluster->vo_count + 1;
    struct recent_starts *starts = xcalloc(cluster->queue_count * stride, sizeof *starts);
    for (const struct job *job = cluster->jobs; job != END_OF(cluster->jobs, cluster->job_count);
         job++) {
        bool started =
            job_holds_cpus(job) || job->state == JOB_FINISHED || job->state == JOB_SUSPENDED;
        const struct owner *owner = &cluster->owners[job->owner];
        if (!started || job->start_time == UNKNOWN || job->submit_time == UNKNOWN ||
            job->start_time < cluster->now - DAY_S || job->queues == NO_QUEUES || owner->foreign)
            continue;
        struct recent_starts *own = &starts[cluster->queue_sets[job->queues].members[0] * stride];
        int64_t wait_s = max64(job->start_time - max64(job->submit_time, job->eligible_time), 0);
        add_start(&own[cluster->vo_count], wait_s, job->tasks);
        if (owner->vo != NOT_FOUND)
            add_start(&own[owner->vo], wait_s, job->tasks);
    }
    for (size_t i = 0; i < cluster->queue_count * stride; i++) {
        struct queue_view *queue = starts[i].count ? views[i / stride] : NULL;
        struct vo_view *vo = queue ? find_vo(queue, (uint32_t)(i % stride)) : NULL;
        int64_t median = median_wait(&starts[i]);
        if (vo)
            vo->figures.of[FIGURE_RECENT_WAIT] = median;
        else if (queue && i % stride == cluster->vo_count)
            queue->figures.of[FIGURE_RECENT_WAIT] = median;
    }
    free(starts);
}

struct snapshot *aggregate(struct capacity *capacity, const struct config *config)
{
    const struct cluster *cluster = capacity->cluster;
    struct snapshot *snapshot =
        snapshot_new(cluster->now, cluster->scheduler, cluster->product, cluster->version);
    add_views(capacity, config, snapshot);
    aggregate_slots(capacity, snapshot);
    struct queue_view **views = xcalloc(cluster->queue_count, sizeof(struct queue_view *));
    for (size_t i = 0; i < snapshot->queue_count; i++)
        views[snapshot->queues[i].queue] = &snapshot->queues[i];
    count_jobs(capacity, snapshot, views);
    find_recent_waits(cluster, views);
    free(views);
    aggregate_nodes(capacity, snapshot);
    return snapshot;
}
