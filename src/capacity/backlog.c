/* Counts the jobs against their limits, and finds out which of the queued ones are held back. */
#include "capacity/backlog.h"

#include <stdlib.h>

#include "base/number.h"

/* Nodes to try for queued jobs. Past this, all that is free counts as claimed. */
#define CLAIM_STEPS 2000000

struct job_key {
    uint32_t owner, queues, shape, cores, state;
};

/* For each queue set, the most wall time that any of its queues allows. */
static int64_t *find_longest(const struct capacity *capacity)
{
    const struct cluster *cluster = capacity->cluster;
    int64_t *of_queue = xcalloc(cluster->queue_count, sizeof *of_queue);
    int64_t *of_set = xcalloc(cluster->queue_set_count, sizeof *of_set);
    for (uint32_t i = 0; i < cluster->queue_count; i++)
        of_queue[i] = capacity_most(capacity, i, LIMIT_PER_JOB, RESOURCE_WALLTIME);
    of_set[NO_QUEUES] = UNLIMITED;
    for (size_t set = 0; set < cluster->queue_set_count; set++)
        for (size_t i = 0; i < cluster->queue_sets[set].count; i++) {
            int64_t longest_s = of_queue[cluster->queue_sets[set].members[i]];
            of_set[set] = max64(of_set[set], longest_s == UNKNOWN ? UNLIMITED : longest_s);
        }
    free(of_queue);
    return of_set;
}

static struct job_key key_of(const struct job *job)
{
    return (struct job_key){job->owner, job->queues, job->shape, job->cores,
                            job->state | (uint32_t)job->blocked_by << 8};
}

static void group_jobs(struct capacity *capacity, struct cluster *cluster,
                       struct intern_table *keys)
{
    int64_t *longest_s = find_longest(capacity);
    struct job_key last = {.state = UINT32_MAX};
    struct alike_jobs *group = NULL;
    for (uint32_t i = 0; i < cluster->job_count; i++) {
        struct job *job = &cluster->jobs[i];
        if (job->state == JOB_FINISHED)
            continue;
        if (job->state == JOB_QUEUED && exceeds(job->walltime_s, longest_s[job->queues]))
            job->blocked_by = BLOCKED_BY_REQUEST;
        struct job_key key = key_of(job);
        if (!group || memcmp(&key, &last, sizeof key) != 0) {
            uint32_t number = intern_add_bytes(keys, &key, sizeof key);
            if (number == capacity->job_count)
                *APPEND(capacity->jobs, capacity->job_count) =
                    (struct alike_jobs){i, job->blocked_by, 0, UNKNOWN};
            group = &capacity->jobs[number];
            last = key;
        }
        group->tasks += job->tasks;
        /* UNKNOWN, as an unsigned number, is the largest. */
        if ((uint64_t)job->walltime_s < (uint64_t)cluster->jobs[group->job].walltime_s)
            group->job = i;
        int64_t eligible_time = max64(job->submit_time, job->eligible_time);
        if ((uint64_t)eligible_time < (uint64_t)group->eligible_time)
            group->eligible_time = eligible_time;
    }
    free(longest_s);
}

static bool counts_against(const struct job *job, const struct limit *limit)
{
    switch (limit->kind) {
    case LIMIT_RUNNING:
        return job_holds_cpus(job) || (limit->counts_suspended && job->state == JOB_SUSPENDED);
    case LIMIT_WAITING:
        return !job_holds_cpus(job);
    default:
        return limit->kind == LIMIT_TOTAL;
    }
}

static int64_t amount_of(const struct cluster *cluster, const struct job *job, int64_t tasks,
                         const struct usage *usage)
{
    struct shape shape = cluster_job_shape(cluster, job);
    return capped_product(shape_amount(&shape, usage->limit->resource), tasks);
}

static void bind_job(struct limits *limits, const struct job *job)
{
    const struct cluster *cluster = limits->cluster;
    limits_bind(limits, &cluster->owners[job->owner], cluster->queue_sets[job->queues], job);
}

/* Jobs of different arrays may be alike, so those are counted one by one. */
static void count_use(struct limits *limits, const struct job *job, int64_t tasks, bool arrays)
{
    bind_job(limits, job);
    for (size_t i = 0; i < limits->bound_count; i++) {
        struct usage *usage = limits_bound(limits, i);
        if (!usage->limit->use_is_given && counts_against(job, usage->limit) &&
            (usage->limit->holder == HOLDER_ARRAY) == arrays)
            usage->used = capped_sum(usage->used, amount_of(limits->cluster, job, tasks, usage));
    }
}

static bool is_reached(const struct usage *usage, const struct shape *shape)
{
    return usage->limit->kind == LIMIT_RUNNING && usage->limit->holder != HOLDER_ARRAY &&
           usage_left(usage) < shape_amount(shape, usage->limit->resource);
}

/* With `own`, only limits that do not bind everyone count. */
static bool is_at_limit(const struct limits *limits, const struct shape *shape, bool own)
{
    for (size_t i = 0; i < limits->bound_count; i++)
        if (is_reached(limits_bound(limits, i), shape) &&
            !(own && limit_binds_everyone(limits_bound(limits, i)->limit)))
            return true;
    return false;
}

/* With more room than a few jobs that have just ended would leave, it is not what jobs wait at. */
static bool is_nearly_reached(const struct usage *usage, int64_t takes)
{
    return usage_left(usage) - takes <= max64(takes, usage->limit->most / 10);
}

/* Gives such jobs the room of the bound limit on that resource which has the least. */
static void claim_room(const struct limits *limits, enum resource resource, int64_t takes,
                       int64_t tasks)
{
    struct usage *least = NULL;
    for (size_t i = 0; i < limits->bound_count; i++) {
        struct usage *usage = limits_bound(limits, i);
        if (limit_has_shared_room(usage->limit) && usage->limit->resource == resource &&
            is_nearly_reached(usage, takes) && (!least || usage_left(usage) < usage_left(least)))
            least = usage;
    }
    if (least)
        least->claimed += takes * min64(tasks, usage_left(least) / takes);
}

/* Between two cycles of the scheduler, a limit has room that the jobs at it are about to take. */
static void claim_freed_room(struct limits *limits, const struct alike_jobs *group)
{
    const struct job *job = &limits->cluster->jobs[group->job];
    const struct shape shape = cluster_job_shape(limits->cluster, job);
    bind_job(limits, job);
    if (is_at_limit(limits, &shape, false))
        return;
    for (size_t i = 0; i < limits->bound_count; i++) {
        const struct limit *limit = limits_bound(limits, i)->limit;
        if (limit_is_met_by(limit, &shape)) {
            claim_room(limits, limit->resource, shape_amount(&shape, limit->resource),
                       group->tasks);
            return;
        }
    }
}

/* Jobs that a limit holds back stand in line for that one alone, and for their owner's first. */
static void count_queued(struct limits *limits, const struct alike_jobs *group)
{
    const struct job *job = &limits->cluster->jobs[group->job];
    const struct shape shape = cluster_job_shape(limits->cluster, job);
    bind_job(limits, job);
    bool at_own = is_at_limit(limits, &shape, true);
    for (size_t i = 0; i < limits->bound_count; i++) {
        struct usage *usage = limits_bound(limits, i);
        if (group->blocked_by == BLOCKED_BY_NOTHING ||
            (is_reached(usage, &shape) && limit_binds_everyone(usage->limit) != at_own))
            usage->queued =
                capped_sum(usage->queued, amount_of(limits->cluster, job, group->tasks, usage));
    }
}

/* A job is held back only if it is in each of its queues. */
static enum blocked_by judge_queued(struct capacity *capacity, const struct job *job)
{
    const struct cluster *cluster = capacity->cluster;
    const struct queue_set *set = &cluster->queue_sets[job->queues];
    enum blocked_by blocked_by = set->count ? BLOCKED_BY_REQUEST : BLOCKED_BY_NOTHING;
    for (size_t i = 0; i < set->count && blocked_by != BLOCKED_BY_NOTHING; i++) {
        struct verdict verdict = capacity_admit(
            capacity, (struct request){&cluster->owners[job->owner], set->members[i], .job = job});
        if (verdict.refusal != REFUSAL_NONE && verdict.refusal != REFUSAL_ROUTE)
            continue;
        const struct queue_pools *pools = &capacity->pools.of_queue[verdict.job.queue];
        if (pools->unknown || cluster->queues[verdict.job.queue].routes ||
            verdict.limited_by == LIMITED_BY_STATUS ||
            fits_at_all(cluster, &capacity->pools, &verdict.job, WHEN_EMPTY, UNKNOWN))
            blocked_by = is_at_limit(&capacity->limits, &verdict.job.shape, false)
                             ? BLOCKED_BY_LIMIT
                             : BLOCKED_BY_NOTHING;
    }
    return blocked_by;
}

static void mark_blocked(struct capacity *capacity, struct cluster *cluster,
                         const struct intern_table *keys)
{
    bool any_new = false;
    for (size_t i = 0; i < capacity->job_count; i++) {
        struct alike_jobs *group = &capacity->jobs[i];
        const struct job *job = &cluster->jobs[group->job];
        if (job->state != JOB_QUEUED || group->blocked_by != BLOCKED_BY_NOTHING)
            continue;
        group->blocked_by = (uint8_t)judge_queued(capacity, job);
        any_new |= group->blocked_by != BLOCKED_BY_NOTHING;
    }
    for (size_t i = 0; any_new && i < cluster->job_count; i++) {
        struct job *job = &cluster->jobs[i];
        struct job_key key = key_of(job);
        if (job->state == JOB_QUEUED && job->blocked_by == BLOCKED_BY_NOTHING)
            job->blocked_by = capacity->jobs[intern_find_bytes(keys, &key, sizeof key)].blocked_by;
    }
}

/* Gives the tasks that have found room. */
static int64_t claim_nodes(struct capacity *capacity, const struct placement *job, int64_t tasks,
                           int64_t *steps)
{
    const struct cluster *cluster = capacity->cluster;
    const struct queue_pools *own = &capacity->pools.of_queue[job->queue];
    int64_t pieces = capped_product(tasks, job->pieces);
    if (job->pieces > 1 && !fits_at_all(cluster, &capacity->pools, job, AS_IT_IS, cluster->now))
        return 0;
    for (size_t i = 0; i < own->count && pieces > 0; i++) {
        struct pool *pool = &capacity->pools.items[own->pools[i]];
        *steps -= (int64_t)pool->class_count;
        for (struct node_class *alike = pool->classes; alike != pool->classes + pool->class_count;
             alike++) {
            int64_t idle =
                alike->node->free.of[RESOURCE_CORES] * alike->count - alike->claimed_cpus;
            struct node_fit fit = {.pieces = 0};
            if (idle >= job->piece.of[RESOURCE_CORES])
                fit_on_node(cluster, job, alike->node, AS_IT_IS, cluster->now, &fit);
            if (fit.pieces <= 0)
                continue;
            int64_t taken = min64(min64(pieces, fit.pieces * alike->count), idle / fit.cores);
            alike->claimed_cpus += taken * fit.cores;
            pieces -= taken;
        }
    }
    return tasks - pieces / job->pieces;
}

static bool runs_into_closing(const struct capacity *capacity, const struct placement *job)
{
    for (size_t i = 0; i < capacity->limits.bound_count; i++) {
        const struct limit *limit = limits_bound(&capacity->limits, i)->limit;
        if (limit->kind == LIMIT_CLOSED &&
            runs_into(capacity->cluster->now, job->length_s, limit->from, limit->until))
            return true;
    }
    return false;
}

/* Between two cycles of the scheduler, CPUs are free that queued jobs are about to take. */
static void claim_free_cpus(struct capacity *capacity)
{
    const struct cluster *cluster = capacity->cluster;
    int64_t steps = CLAIM_STEPS;
    for (size_t i = 0; i < capacity->job_count && steps > 0; i++) {
        const struct job *job = &cluster->jobs[capacity->jobs[i].job];
        const struct queue_set *set = &cluster->queue_sets[job->queues];
        if (job->state != JOB_QUEUED || job->blocked_by || cluster->shapes[job->shape].constrained)
            continue;
        int64_t tasks = capacity->jobs[i].tasks;
        for (size_t member = 0; member < set->count && tasks > 0; member++) {
            if (cluster->queues[set->members[member]].free_cpus < job->cores)
                continue;
            struct verdict verdict =
                capacity_admit(capacity, (struct request){&cluster->owners[job->owner],
                                                          set->members[member], .job = job});
            verdict.job.is_queued = false; /* it must keep clear of the plans */
            if (verdict.refusal != REFUSAL_NONE || verdict.limited_by == LIMITED_BY_STATUS ||
                runs_into_closing(capacity, &verdict.job))
                continue;
            int64_t allowed = min64(tasks, limits_room(&capacity->limits, &verdict.job.shape));
            int64_t starting = claim_nodes(capacity, &verdict.job, allowed, &steps);
            limits_add_starting(&capacity->limits, &verdict.job.shape, starting);
            tasks -= starting;
        }
    }
    for (size_t i = 0; steps <= 0 && i < capacity->pools.count; i++)
        for (size_t place = 0; place < capacity->pools.items[i].class_count; place++)
            capacity->pools.items[i].classes[place].claimed_cpus = UNLIMITED;
}

void backlog_examine(struct capacity *capacity, struct cluster *cluster)
{
    struct limits *limits = &capacity->limits;
    struct intern_table keys = {0};
    group_jobs(capacity, cluster, &keys);
    for (size_t i = 0; cluster->limit_count > 0 && i < capacity->job_count; i++)
        count_use(limits, &cluster->jobs[capacity->jobs[i].job], capacity->jobs[i].tasks, false);
    for (size_t i = 0; cluster->holders >> HOLDER_ARRAY & 1 && i < cluster->job_count; i++)
        if (job_holds_cpus(&cluster->jobs[i]))
            count_use(limits, &cluster->jobs[i], cluster->jobs[i].tasks, true);

    mark_blocked(capacity, cluster, &keys);
    intern_free(&keys);
    for (size_t i = 0; cluster->limit_count > 0 && i < capacity->job_count; i++)
        if (capacity->jobs[i].blocked_by == BLOCKED_BY_LIMIT)
            claim_freed_room(limits, &capacity->jobs[i]);
    for (size_t i = 0; cluster->limit_count > 0 && i < capacity->job_count; i++)
        if (cluster->jobs[capacity->jobs[i].job].state == JOB_QUEUED &&
            capacity->jobs[i].blocked_by != BLOCKED_BY_REQUEST)
            count_queued(limits, &capacity->jobs[i]);
    if (cluster->knows & KNOWS_PLANS)
        claim_free_cpus(capacity);
}
