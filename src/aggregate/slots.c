#include "aggregate/slots.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"

/* Running jobs, counted as the limits count them. */
struct usage {
    int64_t *by_vo;
    struct intern_table keys; /* queue, kind of limit, name */
    int64_t *by_key;
    size_t key_count;
};

/* What a limit allows, and what is left of that. */
struct allowance {
    int64_t limit, left;
};

static char *usage_key(uint32_t queue, int kind, const char *name)
{
    return xasprintf("%u %d %s", queue, kind, name);
}

static void add_usage(struct usage *usage, uint32_t queue, int kind, const char *name, int64_t jobs)
{
    char *key = usage_key(queue, kind, name);
    uint32_t number = intern_add(&usage->keys, key);
    if (number >= usage->key_count)
        *APPEND(usage->by_key, usage->key_count) = 0;
    usage->by_key[number] += jobs;
    free(key);
}

/* May be NULL. */
static const struct queue *limits_of(const struct cluster *cluster, uint32_t queue)
{
    return queue == ALL_QUEUES ? cluster->shared_limits : &cluster->queues[queue];
}

static bool limits_owners(const struct cluster *cluster, uint32_t queue)
{
    const struct queue *limits = limits_of(cluster, queue);
    return limits && limits->run_limit_count > 0;
}

static struct usage measure_usage(const struct cluster *cluster)
{
    struct usage usage = {.by_vo = xcalloc(cluster->vo_count, sizeof *usage.by_vo)};
    for (size_t i = 0; i < cluster->job_count && cluster->vo_count > 0; i++) {
        const struct job *job = &cluster->jobs[i];
        const struct owner *owner = &cluster->owners[job->owner];
        if (!job_holds_cpus(job))
            continue;
        if (owner->vo != NOT_FOUND)
            usage.by_vo[owner->vo] += job->tasks;
        const struct queue_set *set = &cluster->queue_sets[job->queues];
        for (size_t member = 0; member <= set->count; member++) {
            uint32_t queue = member < set->count ? set->members[member] : ALL_QUEUES;
            if (!limits_owners(cluster, queue))
                continue;
            add_usage(&usage, queue, LIMIT_GROUP, owner->group, job->tasks);
            add_usage(&usage, queue, LIMIT_USER, owner->user, job->tasks);
        }
    }
    return usage;
}

static int64_t left_of(int64_t limit, int64_t used)
{
    return is_finite(limit) ? max64(limit - used, 0) : UNLIMITED;
}

/* The sum over a VO's groups or users. A pattern stands for any number of them. */
static struct allowance allowance_of_names(const struct cluster *cluster, const struct usage *usage,
                                           uint32_t queue, int kind, const char *const *names)
{
    struct allowance sum = {0, 0};
    for (; *names; names++) {
        int64_t limit = queue_run_limit(limits_of(cluster, queue), kind, *names);
        if (!is_finite(limit) || strpbrk(*names, "*?["))
            return (struct allowance){UNLIMITED, UNLIMITED};
        limit = min64(limit, TASKS_LIMIT);
        char *key = usage_key(queue, kind, *names);
        uint32_t number = intern_find(&usage->keys, key);
        free(key);
        sum.limit += limit;
        sum.left += left_of(limit, number < usage->key_count ? usage->by_key[number] : 0);
    }
    return sum;
}

/* A limit for each group binds a VO only if groups alone define it; likewise for users. */
static struct allowance allowance_in_queue(const struct cluster *cluster, const struct usage *usage,
                                           uint32_t queue, const struct vo_config *vo)
{
    if (!limits_owners(cluster, queue) || (vo->users && vo->groups))
        return (struct allowance){UNLIMITED, UNLIMITED};
    if (vo->users)
        return allowance_of_names(cluster, usage, queue, LIMIT_USER, vo->users);
    return allowance_of_names(cluster, usage, queue, LIMIT_GROUP,
                              vo->groups ? vo->groups : (const char *const[]){vo->name, NULL});
}

static int64_t tighter(int64_t limit, int64_t other)
{
    if (!is_finite(other))
        return limit;
    return limit == UNKNOWN ? other : min64(limit, other);
}

static int64_t slots_within(int64_t slots, int64_t left)
{
    return left == 0 ? 0 : min64(slots, left); /* UNKNOWN stays, being below any count */
}

static int64_t jobs_left(const struct queue *limits, const int64_t *of)
{
    if (!limits)
        return UNLIMITED;
    int64_t left = min64(left_of(limits->max_running_jobs, of[FIGURE_RUNNING_JOBS]),
                         left_of(limits->max_running_cores, of[FIGURE_RUNNING_CORES]));
    return min64(left, left_of(limits->max_total_jobs, of[FIGURE_TOTAL_JOBS]));
}

static int64_t queue_slots(const struct queue *queue, const int64_t *of, int64_t shared_left)
{
    if (queue->status != STATUS_PRODUCTION)
        return 0;
    return slots_within(queue->free_cpus, min64(jobs_left(queue, of), shared_left));
}

/* Free CPUs that some queue with free slots reaches, and no more than those queues' slots. */
static int64_t cluster_slots(const struct cluster *cluster, const struct snapshot *snapshot)
{
    bool *has_slots = xcalloc(cluster->queue_count, sizeof *has_slots);
    bool *set_has_slots = xcalloc(cluster->queue_set_count, sizeof *set_has_slots);
    int64_t in_queues = 0, on_nodes = 0;
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        int64_t slots = snapshot->queues[i].figures.of[FIGURE_FREE_JOB_SLOTS];
        has_slots[snapshot->queues[i].queue] = slots != 0;
        in_queues = sum_if_known(in_queues, slots);
    }
    for (size_t set = 0; set < cluster->queue_set_count; set++)
        for (size_t i = 0; i < cluster->queue_sets[set].count; i++)
            set_has_slots[set] |= has_slots[cluster->queue_sets[set].members[i]];
    for (size_t i = 0; i < cluster->node_group_count; i++)
        if (set_has_slots[cluster->node_groups[i].queues])
            on_nodes = sum_if_known(on_nodes, cluster->node_groups[i].free_cpus);
    free(has_slots);
    free(set_has_slots);
    return min64(on_nodes, in_queues);
}

void count_free_slots(const struct cluster *cluster, const struct config *config,
                      struct snapshot *snapshot)
{
    struct usage usage = measure_usage(cluster);
    int64_t shared_left = jobs_left(cluster->shared_limits, snapshot->cluster.of);
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        struct queue_view *view = &snapshot->queues[i];
        const struct queue *queue = &cluster->queues[view->queue];
        int64_t slots = queue_slots(queue, view->figures.of, shared_left);
        view->figures.of[FIGURE_FREE_JOB_SLOTS] = slots;

        for (size_t at = 0; at < view->vo_count; at++) {
            uint32_t index = view->vos[at].vo;
            const struct vo_config *vo = &config->vos[index];
            struct allowance here = allowance_in_queue(cluster, &usage, view->queue, vo);
            int64_t left = min64(here.left, left_of(vo->max_running_jobs, usage.by_vo[index]));
            left = min64(left, allowance_in_queue(cluster, &usage, ALL_QUEUES, vo).left);
            int64_t *of = view->vos[at].figures.of;
            of[FIGURE_FREE_JOB_SLOTS] = slots_within(slots, left);
            of[FIGURE_MAX_RUNNING_JOBS] =
                tighter(tighter(queue->max_running_jobs, here.limit), vo->max_running_jobs);
        }
    }
    snapshot->cluster.of[FIGURE_FREE_JOB_SLOTS] =
        slots_within(cluster_slots(cluster, snapshot), shared_left);
    free(usage.by_vo);
    free(usage.by_key);
    intern_free(&usage.keys);
}
