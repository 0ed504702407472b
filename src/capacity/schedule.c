#include "capacity/schedule.h"

#include <stdlib.h>

#include "base/number.h"

/* What a running job gives back. */
struct release {
    struct pool_schedule *pool;
    enum resource resource;
    int64_t time, amount;
};

/* A running job's turn to be found a place. */
struct claim {
    const struct allocation *job;
    bool has_gpus;
    size_t choices;
};

struct releases {
    struct release *items;
    size_t count;
};

static void add_nodes(const struct cluster *cluster, struct pool_schedule *pool,
                      const struct node_class *alike)
{
    const struct node *node = alike->node;
    if (node->total_cpus <= 0 || node->availability == NODE_ABSENT ||
        node->free.of[RESOURCE_CORES] == UNKNOWN)
        return;
    for (enum resource resource = RESOURCE_CORES; resource < cluster->resource_count; resource++) {
        int64_t usable = node_usable(node, resource), left = node->free.of[resource];
        if (usable == UNKNOWN || left == UNKNOWN)
            pool->shown &= ~(1U << resource);
        if (resource == RESOURCE_CORES)
            usable = usable > 0 ? min64(usable, node->total_cpus) : node->total_cpus;
        if (node->availability != NODE_OPEN && resource == RESOURCE_CORES)
            left = 0;
        pool->most.of[resource] += max64(left, 0) * alike->count;
        /* What an idle node does not offer is kept from jobs, and no job's end will free it. */
        if (node->state != NODE_IDLE)
            pool->busy.of[resource] += max64(usable - left, 0) * alike->count;
    }
}

static void open_pool(struct schedule *schedule, struct pool_schedule *pool)
{
    const struct cluster *cluster = schedule->capacity->cluster;
    pool->shown = ~(1U << RESOURCE_JOBS | 1U << RESOURCE_NODES | 1U << RESOURCE_WALLTIME);
    for (size_t i = 0; i < pool->pool->class_count; i++)
        add_nodes(cluster, pool, &pool->pool->classes[i]);
    pool->reserved_from = UNLIMITED;
    for (const struct node_rule *rule = node_rule_at(cluster, pool->pool->classes->node->rules);
         rule; rule = node_rule_at(cluster, rule->next))
        if (rule->kind == NODE_RESERVES && rule->amount == UNLIMITED && rule->from > cluster->now)
            pool->reserved_from = min64(pool->reserved_from, rule->from);
    pool->of = xcalloc(cluster->resource_count, sizeof *pool->of);
    for (enum resource resource = 0; resource < cluster->resource_count; resource++)
        timeline_open(&pool->of[resource], schedule->now, pool->most.of[resource],
                      schedule->step_budget);
}

static void reserve(struct profile *profile, int64_t now, int64_t from, int64_t until,
                    int64_t units)
{
    from = max64(from, now);
    if (!is_finite(until) || until > from)
        profile_reserve(profile, from, is_finite(until) ? until - from : UNLIMITED, units);
}

/* A reservation is kept from all jobs, also from those that may use it. */
static void book_reservations(struct schedule *schedule, struct pool_schedule *pool)
{
    const struct cluster *cluster = schedule->capacity->cluster;
    for (size_t i = 0; i < pool->pool->class_count; i++) {
        const struct node_class *alike = &pool->pool->classes[i];
        for (const struct node_rule *rule = node_rule_at(cluster, alike->node->rules); rule;
             rule = node_rule_at(cluster, rule->next)) {
            enum resource resource = rule->amount == UNLIMITED ? RESOURCE_CORES : rule->resource;
            int64_t amount = min64(rule->amount, node_total(alike->node, resource));
            if (rule->kind == NODE_RESERVES && amount > 0 && resource != RESOURCE_JOBS)
                reserve(&pool->of[resource].profile, schedule->now, rule->from, rule->until,
                        amount * alike->count);
        }
    }
}

static int compare_demand(const void *left, const void *right)
{
    const struct pool_schedule *a = *(struct pool_schedule *const *)left,
                               *b = *(struct pool_schedule *const *)right;
    if (a->demand != b->demand)
        return a->demand < b->demand ? -1 : 1;
    /* Jobs that need no GPU leave the CPUs beside them for last. */
    bool a_has_gpus = a->pool->largest.size.of[RESOURCE_GPUS] > 0,
         b_has_gpus = b->pool->largest.size.of[RESOURCE_GPUS] > 0;
    return a_has_gpus != b_has_gpus ? a_has_gpus - b_has_gpus : (a > b) - (a < b);
}

static void order_pools(struct schedule *schedule, enum job_state state)
{
    const struct capacity *capacity = schedule->capacity;
    const struct cluster *cluster = capacity->cluster;
    int64_t *of_set = xcalloc(cluster->queue_set_count, sizeof *of_set);
    int64_t *of_queue = xcalloc(cluster->queue_count, sizeof *of_queue);
    for (const struct job *job = cluster->jobs; job != END_OF(cluster->jobs, cluster->job_count);
         job++)
        if (job->state == state)
            of_set[job->queues] += min64((int64_t)job->cores * job->tasks, CORES_LIMIT);
    for (size_t set = 0; set < cluster->queue_set_count; set++)
        for (size_t i = 0; i < cluster->queue_sets[set].count; i++)
            of_queue[cluster->queue_sets[set].members[i]] += of_set[set];

    for (size_t i = 0; i < capacity->pools.count; i++)
        schedule->pools[i].demand = 0;
    for (size_t queue = 0; queue < cluster->queue_count; queue++)
        for (size_t i = 0; i < schedule->queues[queue].pool_count; i++)
            schedule->queues[queue].pools[i]->demand += of_queue[queue];
    for (size_t queue = 0; queue < cluster->queue_count; queue++)
        qsort(schedule->queues[queue].pools, schedule->queues[queue].pool_count,
              sizeof(struct pool_schedule *), compare_demand);
    free(of_set);
    free(of_queue);
}

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    if (a->has_gpus != b->has_gpus)
        return a->has_gpus ? -1 : 1;
    if (a->choices != b->choices)
        return a->choices < b->choices ? -1 : 1;
    if (a->job->end != b->job->end)
        return a->job->end > b->job->end ? -1 : 1;
    return (a->job->job > b->job->job) - (a->job->job < b->job->job);
}

static int compare_releases(const void *left, const void *right)
{
    const struct release *a = left, *b = right;
    return (a->time > b->time) - (a->time < b->time);
}

static void give_back(struct releases *releases, struct pool_schedule *pool, enum resource resource,
                      int64_t time, int64_t amount)
{
    amount = min64(amount, pool->busy.of[resource]);
    pool->busy.of[resource] -= amount;
    if (amount > 0)
        *APPEND(releases->items, releases->count) = (struct release){pool, resource, time, amount};
}

static void place_running(const struct schedule *schedule, const struct claim *claim,
                          struct releases *releases)
{
    const struct cluster *cluster = schedule->capacity->cluster;
    const struct allocation *job = claim->job;
    const struct shape shape = cluster_job_shape(cluster, &cluster->jobs[job->job]);
    int64_t left = job->cores;
    /* Twice through the pools: those whose reservation it would run into come last. */
    for (size_t i = 0; i < 2 * claim->choices; i++) {
        bool second = i >= claim->choices;
        struct pool_schedule *pool =
            schedule->queues[job->queue].pools[second ? i - claim->choices : i];
        if ((job->end > pool->reserved_from) != second || (second && left == 0))
            continue;
        if (claim->has_gpus && pool->shown >> RESOURCE_GPUS & 1 &&
            pool->busy.of[RESOURCE_GPUS] == 0)
            continue;
        int64_t cores = min64(left, pool->busy.of[RESOURCE_CORES]);
        pool->last_end = max64(pool->last_end, job->end);
        left -= cores;
        for (enum resource resource = RESOURCE_CORES;
             cores > 0 && resource < cluster->resource_count; resource++)
            give_back(releases, pool, resource, job->end,
                      divide_up(capped_product(shape_amount(&shape, resource), cores),
                                max64(shape.need.of[RESOURCE_CORES], 1)));
    }
}

/* The model does not say where a job runs. So the jobs with the fewest choices go first, and each
 * claims busy CPUs where other queues' jobs are least likely to be. */
static void release_running(struct schedule *schedule, const struct allocation *running,
                            size_t count)
{
    const struct cluster *cluster = schedule->capacity->cluster;
    struct claim *claims = xcalloc(count, sizeof *claims);
    for (size_t i = 0; i < count; i++)
        claims[i] = (struct claim){
            &running[i],
            cluster->shapes[cluster->jobs[running[i].job].shape].need.of[RESOURCE_GPUS] > 0,
            running[i].queue == NOT_FOUND ? 0 : schedule->queues[running[i].queue].pool_count};
    qsort(claims, count, sizeof *claims, compare_claims);
    struct releases releases = {0};
    for (size_t i = 0; i < count; i++)
        place_running(schedule, &claims[i], &releases);

    /* The rest is held by jobs beyond what they asked for, as threads or whole nodes. */
    for (size_t i = 0; i < schedule->capacity->pools.count; i++) {
        struct pool_schedule *pool = &schedule->pools[i];
        for (enum resource resource = 0; resource < cluster->resource_count; resource++)
            give_back(&releases, pool, resource, pool->last_end ? pool->last_end : UNLIMITED,
                      UNLIMITED);
    }
    if (releases.count > 1)
        qsort(releases.items, releases.count, sizeof *releases.items, compare_releases);
    for (const struct release *one = releases.items; one != END_OF(releases.items, releases.count);
         one++) {
        if (one->pool->pool->largest.availability == NODE_DRAINING)
            continue;
        one->pool->most.of[one->resource] += one->amount;
        profile_release(&one->pool->of[one->resource].profile, one->time, one->amount);
    }
    free(releases.items);
    free(claims);
}

static struct timeline *new_timeline(const struct schedule *schedule, int64_t units)
{
    struct timeline *timeline = xcalloc(1, sizeof *timeline);
    timeline_open(timeline, schedule->now, units, schedule->step_budget);
    return timeline;
}

static void free_timeline(struct timeline *timeline)
{
    if (timeline)
        timeline_close(timeline);
    free(timeline);
}

static void keep_usable_pools(struct schedule *schedule, uint32_t index)
{
    struct queue_schedule *queue = &schedule->queues[index];
    size_t kept = 0;
    for (size_t i = 0; i < queue->pool_count; i++) {
        queue->cpus += queue->pools[i]->most.of[RESOURCE_CORES];
        if (queue->pools[i]->most.of[RESOURCE_CORES] > 0)
            queue->pools[kept++] = queue->pools[i];
    }
    queue->pool_count = kept;
    int64_t total_cpus = schedule->capacity->cluster->queues[index].total_cpus;
    if (is_finite(total_cpus) && total_cpus < queue->cpus)
        queue->own_cpus = new_timeline(schedule, total_cpus);
}

struct timeline *schedule_limit(struct schedule *schedule, uint32_t usage)
{
    while (schedule->limit_count <= usage)
        APPEND(schedule->limits, schedule->limit_count)->places = NULL;
    struct limit_schedule *own = &schedule->limits[usage];
    const struct usage *use = &schedule->capacity->limits.usages[usage];
    const struct limit *limit = use->limit;
    if (own->places)
        return own->places;
    if (limit->kind == LIMIT_CLOSED) {
        own->places = new_timeline(schedule, AMOUNT_LIMIT);
        reserve(&own->places->profile, schedule->now, limit->from, limit->until, AMOUNT_LIMIT);
    } else {
        own->places = new_timeline(schedule, limit->most - use->used);
        own->held = use->used;
    }
    return own->places;
}

static void release_limits(struct schedule *schedule, const struct allocation *running)
{
    const struct cluster *cluster = schedule->capacity->cluster;
    struct limits *limits = &schedule->capacity->limits;
    const struct job *job = &cluster->jobs[running->job];
    const struct shape shape = cluster_job_shape(cluster, job);
    limits_bind(limits, &cluster->owners[job->owner], cluster->queue_sets[job->queues], job);
    for (size_t i = 0; i < limits->bound_count; i++) {
        const struct limit *limit = limits_bound(limits, i)->limit;
        if (limit->kind != LIMIT_RUNNING || !is_finite(limit->most))
            continue;
        struct timeline *places = schedule_limit(schedule, limits->bound[i]);
        int64_t *held = &schedule->limits[limits->bound[i]].held;
        int64_t amount =
            min64(*held, capped_product(shape_amount(&shape, limit->resource), job->tasks));
        *held -= amount;
        profile_release(&places->profile, running->end, amount);
    }
}

void schedule_open(struct schedule *schedule, struct capacity *capacity,
                   const struct allocation *running, size_t running_count, int64_t *step_budget)
{
    const struct cluster *cluster = capacity->cluster;
    *schedule = (struct schedule){
        .capacity = capacity,
        .pools = xcalloc(capacity->pools.count, sizeof *schedule->pools),
        .queues = xcalloc(cluster->queue_count, sizeof *schedule->queues),
        .now = cluster->now,
        .margin_s = cluster->backfill_resolution_s > 0,
        .step_budget = step_budget,
    };
    for (size_t i = 0; i < capacity->pools.count; i++) {
        schedule->pools[i].pool = &capacity->pools.items[i];
        open_pool(schedule, &schedule->pools[i]);
    }
    for (size_t i = 0; i < cluster->queue_count; i++) {
        const struct queue_pools *own = &capacity->pools.of_queue[i];
        struct queue_schedule *queue = &schedule->queues[i];
        queue->pools = xcalloc(own->count, sizeof(struct pool_schedule *));
        for (size_t place = 0; place < own->count; place++)
            if (capacity->pools.items[own->pools[place]].total_cpus > 0)
                queue->pools[queue->pool_count++] = &schedule->pools[own->pools[place]];
    }
    order_pools(schedule, JOB_RUNNING);
    release_running(schedule, running, running_count);
    for (size_t i = 0; i < capacity->pools.count; i++)
        book_reservations(schedule, &schedule->pools[i]);
    for (uint32_t i = 0; i < cluster->queue_count; i++)
        keep_usable_pools(schedule, i);
    order_pools(schedule, JOB_QUEUED);

    for (const struct allocation *job = running; job != END_OF(running, running_count); job++) {
        if (cluster->limit_count > 0)
            release_limits(schedule, job);
        if (job->queue != NOT_FOUND && schedule->queues[job->queue].own_cpus)
            reserve(&schedule->queues[job->queue].own_cpus->profile, schedule->now, schedule->now,
                    job->end, job->cores);
    }
}

void schedule_close(struct schedule *schedule)
{
    const struct cluster *cluster = schedule->capacity->cluster;
    for (size_t i = 0; i < schedule->capacity->pools.count; i++) {
        for (enum resource resource = 0; resource < cluster->resource_count; resource++)
            timeline_close(&schedule->pools[i].of[resource]);
        free(schedule->pools[i].of);
    }
    for (size_t i = 0; i < cluster->queue_count; i++) {
        free(schedule->queues[i].pools);
        free_timeline(schedule->queues[i].own_cpus);
    }
    for (size_t i = 0; i < schedule->limit_count; i++)
        free_timeline(schedule->limits[i].places);
    free(schedule->pools);
    free(schedule->queues);
    free(schedule->limits);
}
