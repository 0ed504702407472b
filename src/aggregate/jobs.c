#include "aggregate/jobs.h"

#include <stdlib.h>

struct tally {
    int64_t jobs[JOB_STATE_COUNT], cores[JOB_STATE_COUNT];
};

/* The jobs of one VO that may run in one set of queues. */
struct bucket {
    struct {
        uint32_t queues, vo;
    } key;
    struct tally tally;
};

/* Buckets first, so that the work for each job does not grow with the number of its queues. */
static struct bucket *sort_into_buckets(const struct cluster *cluster, size_t *count)
{
    struct intern_table keys = {0};
    struct bucket *buckets = NULL, next = {0};
    *count = 0;
    for (size_t i = 0; i < cluster->job_count; i++) {
        const struct job *job = &cluster->jobs[i];
        next.key.queues = job->queues;
        next.key.vo = cluster->owners[job->owner].vo;
        uint32_t number = intern_add_bytes(&keys, &next.key, sizeof next.key);
        if (number >= *count)
            *APPEND(buckets, *count) = next;
        buckets[number].tally.jobs[job->state] += job->tasks;
        buckets[number].tally.cores[job->state] += (int64_t)job->tasks * job->cores;
    }
    intern_free(&keys);
    return buckets;
}

static void add(struct figures *figures, enum figure figure, int64_t amount)
{
    figures->of[figure] = (figures->of[figure] == UNKNOWN ? 0 : figures->of[figure]) + amount;
}

static void add_tally(struct figures *figures, const struct tally *tally)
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
        add(figures, FIGURE_TOTAL_JOBS, tally->jobs[state]);
        add(figures, figures_of[state].side, tally->jobs[state]);
        add(figures, figures_of[state].cores, tally->cores[state]);
        if (figures_of[state].jobs != FIGURE_COUNT)
            add(figures, figures_of[state].jobs, tally->jobs[state]);
    }
}

static int compare_vo(const void *key, const void *view)
{
    uint32_t a = *(const uint32_t *)key, b = ((const struct vo_view *)view)->vo;
    return (a > b) - (a < b);
}

static void add_to_queue(struct queue_view *queue, const struct bucket *bucket)
{
    add_tally(&queue->figures, &bucket->tally);
    struct vo_view *vo = queue->vo_count == 0 ? NULL
                                              : bsearch(&bucket->key.vo, queue->vos,
                                                        queue->vo_count, sizeof *vo, compare_vo);
    if (vo)
        add_tally(&vo->figures, &bucket->tally);
}

void count_jobs(const struct cluster *cluster, struct snapshot *snapshot)
{
    static const struct tally none;
    struct queue_view **views = xcalloc(cluster->queue_count, sizeof(struct queue_view *));
    add_tally(&snapshot->cluster, &none);
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        struct queue_view *queue = views[snapshot->queues[i].queue] = &snapshot->queues[i];
        add_tally(&queue->figures, &none);
        for (size_t vo = 0; vo < queue->vo_count; vo++)
            add_tally(&queue->vos[vo].figures, &none);
    }

    size_t count;
    struct bucket *buckets = sort_into_buckets(cluster, &count);
    int64_t transitioning = 0;
    for (size_t i = 0; i < count; i++) {
        add_tally(&snapshot->cluster, &buckets[i].tally);
        transitioning += buckets[i].tally.jobs[JOB_TRANSITIONING];
        const struct queue_set *set = &cluster->queue_sets[buckets[i].key.queues];
        for (size_t member = 0; member < set->count; member++)
            if (views[set->members[member]])
                add_to_queue(views[set->members[member]], &buckets[i]);
    }
    snapshot->cluster.of[FIGURE_TRANSITIONING_JOBS] = transitioning;
    snapshot->cluster.of[FIGURE_FINISHED_JOBS] = cluster->finished_jobs;
    snapshot->cluster.of[FIGURE_ARRAY_PARENTS] = cluster->array_parents;
    free(buckets);
    free(views);
}
