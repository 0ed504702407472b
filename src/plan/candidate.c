#include "plan/candidate.h"

#include <stdlib.h>

#include "base/number.h"
#include "plan/plan.h"

#define POOL_COST 40 /* in steps, of sizing a job for a pool */

static int64_t takes(const struct candidate *candidate, const struct pool_use *use,
                     enum resource resource)
{
    return use->needs >> resource & 1
               ? piece_takes(&candidate->job, use->cores, use->memory_mb, resource)
               : 0;
}

static void add_pool(struct candidate *candidate, struct pool_schedule *pool)
{
    const struct cluster *cluster = candidate->schedule->capacity->cluster;
    struct node_fit fit;
    fit_on_node(cluster, &candidate->job, &pool->pool->largest, AS_HARDWARE, UNKNOWN, &fit);
    if (fit.pieces == 0)
        return;
    struct pool_use *use = &candidate->pools[candidate->pool_count++];
    *use = (struct pool_use){
        pool, candidate->job.needs & pool->shown, fit.cores, fit.memory_mb, UNLIMITED, 0};
    if (fit.memory_mb == 0 || cluster->queues[candidate->job.queue].ignores_memory)
        use->needs &= ~(1U << RESOURCE_MEMORY);
    for (enum resource resource = RESOURCE_CORES; use->needs >> resource; resource++) {
        int64_t each = takes(candidate, use, resource);
        if (each > 0)
            use->most = min64(use->most, pool->most.of[resource] / each);
    }
}

static void add_limit(struct candidate *candidate, struct timeline *places, int64_t units,
                      int64_t most)
{
    if (units > 0)
        candidate->limits[candidate->limit_count++] = (struct limit_use){places, units, most};
}

bool candidate_set(struct candidate *candidate, struct schedule *schedule,
                   const struct placement *job, int64_t duration_s, struct search_cache *cache)
{
    const struct queue_schedule *queue = &schedule->queues[job->queue];
    const struct limits *limits = &schedule->capacity->limits;
    *candidate = (struct candidate){
        .schedule = schedule,
        .job = *job,
        .duration_s = duration_s,
        .cache = cache,
        .pools = xreallocarray(candidate->pools, queue->pool_count + 1, sizeof *candidate->pools),
        .limits =
            xreallocarray(candidate->limits, limits->bound_count + 1, sizeof *candidate->limits),
    };
    int64_t pieces = 0;
    for (size_t i = 0; i < queue->pool_count; i++)
        add_pool(candidate, queue->pools[i]);
    for (size_t i = 0; i < candidate->pool_count; i++)
        pieces += candidate->pools[i].most;
    *schedule->step_budget -= POOL_COST * (int64_t)queue->pool_count;

    int64_t total_cpus = schedule->capacity->cluster->queues[job->queue].total_cpus;
    int64_t cores = job->shape.need.of[RESOURCE_CORES];
    if (queue->own_cpus)
        add_limit(candidate, queue->own_cpus, cores, total_cpus);
    for (size_t i = 0; i < limits->bound_count; i++) {
        const struct limit *limit = limits_bound(limits, i)->limit;
        if (limit->kind == LIMIT_CLOSED)
            add_limit(candidate, schedule_limit(schedule, limits->bound[i]), 1, AMOUNT_LIMIT);
        else if (limit->kind == LIMIT_RUNNING && is_finite(limit->most))
            add_limit(candidate, schedule_limit(schedule, limits->bound[i]),
                      shape_amount(&job->shape, limit->resource), limit->most);
    }
    return pieces >= job->pieces && !exceeds(cores, total_cpus);
}

void candidate_free(struct candidate *candidate)
{
    free(candidate->pools);
    free(candidate->limits);
}

static bool is_hopeless(const struct candidate *candidate, int64_t start)
{
    return start > candidate->schedule->now + PLAN_HORIZON_S ||
           *candidate->schedule->step_budget <= 0;
}

static int64_t hole_for(const struct candidate *candidate, int64_t duration_s)
{
    return end_after(candidate->schedule->margin_s, duration_s);
}

/* The pieces that a pool has room for during that whole while. */
static int64_t pool_offer(const struct candidate *candidate, const struct pool_use *use,
                          int64_t start, int64_t duration_s)
{
    int64_t pieces = UNLIMITED;
    for (enum resource resource = RESOURCE_CORES; use->needs >> resource && pieces > 0;
         resource++) {
        int64_t each = takes(candidate, use, resource);
        if (each > 0)
            pieces =
                min64(pieces, timeline_offer(&use->pool->of[resource], start, duration_s) / each);
    }
    return pieces;
}

/* Each resource moves the start on, until all agree. */
static int64_t pool_earliest(const struct candidate *candidate, const struct pool_use *use,
                             int64_t start, struct need pieces)
{
    for (enum resource resource = RESOURCE_CORES, moved_by = RESOURCE_NONE;
         resource != moved_by && !is_hopeless(candidate, start);
         resource = use->needs >> (resource + 1) ? resource + 1 : RESOURCE_CORES) {
        int64_t each = takes(candidate, use, resource), later = start;
        if (each > 0)
            later = timeline_earliest(&use->pool->of[resource], start,
                                      (struct need){pieces.units * each, pieces.duration_s});
        if (later > start || moved_by == RESOURCE_NONE)
            moved_by = resource;
        start = later;
    }
    return start;
}

/* A job keeps what it has, so each pool gives only what it has free for the whole run. Until some
 * pool gains its share of what is missing, the job cannot fit. */
static int64_t search_pools(const struct candidate *candidate, int64_t start)
{
    int64_t duration_s = hole_for(candidate, candidate->duration_s);
    int64_t count = (int64_t)candidate->pool_count;
    if (count == 1)
        return pool_earliest(candidate, candidate->pools, start,
                             (struct need){candidate->job.pieces, duration_s});
    while (!is_hopeless(candidate, start)) {
        int64_t missing = candidate->job.pieces;
        for (int64_t i = 0; i < count && missing > 0; i++) {
            struct pool_use *use = &candidate->pools[i];
            use->offer = pool_offer(candidate, use, start, duration_s);
            missing -= use->offer;
        }
        if (missing <= 0)
            return start;
        int64_t next = UNLIMITED;
        for (int64_t i = 0; i < count; i++) {
            const struct pool_use *use = &candidate->pools[i];
            struct need more = {use->offer + divide_up(missing, count), duration_s};
            if (more.units <= use->most)
                next = min64(next, pool_earliest(candidate, use, start, more));
        }
        start = next;
    }
    return UNLIMITED;
}

int64_t candidate_first_room(struct candidate *candidate)
{
    int64_t *step_budget = candidate->schedule->step_budget;
    const struct need need = {candidate->job.pieces, candidate->duration_s};
    int64_t floor = candidate->cache ? search_cache_find(candidate->cache, need, step_budget) : 0;
    int64_t first = search_pools(candidate, max64(floor, candidate->schedule->now));
    if (candidate->cache && first > floor && *step_budget > 0)
        search_cache_raise(candidate->cache, need, first);
    return first;
}

int64_t candidate_earliest(struct candidate *candidate, int64_t not_before)
{
    int64_t start = candidate_first_room(candidate);
    while (!is_hopeless(candidate, start)) {
        int64_t allowed = max64(start, not_before);
        for (size_t i = 0; i < candidate->limit_count; i++)
            allowed =
                timeline_earliest(candidate->limits[i].places, allowed,
                                  (struct need){candidate->limits[i].units, candidate->duration_s});
        if (allowed == start)
            return start;
        start = search_pools(candidate, allowed);
    }
    return UNLIMITED;
}

int64_t candidate_room(const struct candidate *candidate, int64_t start, int64_t duration_s)
{
    int64_t pieces = 0;
    for (size_t i = 0; i < candidate->pool_count; i++)
        pieces +=
            pool_offer(candidate, &candidate->pools[i], start, hole_for(candidate, duration_s));
    int64_t tasks = pieces / candidate->job.pieces;
    for (size_t i = 0; i < candidate->limit_count; i++)
        tasks = min64(tasks, timeline_offer(candidate->limits[i].places, start, duration_s) /
                                 candidate->limits[i].units);
    return tasks;
}

int64_t candidate_longest(const struct candidate *candidate, int64_t start, int64_t tasks,
                          int64_t unit_s, int64_t most)
{
    int64_t fits = 0, fails = most + 1;
    for (int64_t tried = most; fails - fits > 1; tried = fits + (fails - fits) / 2) {
        if (candidate_room(candidate, start, tried * unit_s) >= tasks)
            fits = tried;
        else
            fails = tried;
    }
    return fits;
}

int64_t candidate_width(const struct candidate *candidate)
{
    int64_t pieces = 0;
    for (size_t i = 0; i < candidate->pool_count; i++)
        pieces += candidate->pools[i].most;
    int64_t tasks = pieces / candidate->job.pieces;
    for (size_t i = 0; i < candidate->limit_count; i++)
        tasks = min64(tasks, candidate->limits[i].most / candidate->limits[i].units);
    return tasks;
}

bool candidate_is_capped(const struct candidate *candidate)
{
    for (size_t i = 0; i < candidate->limit_count; i++)
        if (candidate->limits[i].places->profile.steps[0].free_units < candidate->limits[i].units)
            return true;
    return false;
}

int64_t candidate_next_release(const struct candidate *candidate)
{
    int64_t first = UNLIMITED;
    for (size_t i = 0; i < candidate->pool_count; i++) {
        const struct profile *cores = &candidate->pools[i].pool->of[RESOURCE_CORES].profile;
        if (cores->count > 1)
            first = min64(first, cores->steps[1].time);
    }
    return first;
}

bool candidate_take(struct candidate *candidate, int64_t start, int64_t duration_s, int64_t tasks)
{
    bool overtakes = false;
    int64_t missing = tasks * candidate->job.pieces;
    for (size_t i = 0; i < candidate->pool_count && missing > 0; i++) {
        const struct pool_use *use = &candidate->pools[i];
        int64_t pieces = i + 1 == candidate->pool_count
                             ? missing
                             : min64(missing, pool_offer(candidate, use, start,
                                                         hole_for(candidate, duration_s)));
        if (pieces == 0)
            continue;
        for (enum resource resource = RESOURCE_CORES; use->needs >> resource; resource++)
            if (takes(candidate, use, resource) > 0)
                timeline_take(&use->pool->of[resource], start,
                              (struct need){pieces * takes(candidate, use, resource), duration_s});
        overtakes |= use->pool->awaited_until > start;
        missing -= pieces;
    }
    for (size_t i = 0; i < candidate->limit_count; i++)
        timeline_take(candidate->limits[i].places, start,
                      (struct need){tasks * candidate->limits[i].units, duration_s});
    return overtakes;
}

void candidate_await(struct candidate *candidate, int64_t until)
{
    for (size_t i = 0; i < candidate->pool_count; i++) {
        struct pool_schedule *pool = candidate->pools[i].pool;
        pool->awaited_until = max64(pool->awaited_until, until);
    }
}
