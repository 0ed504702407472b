#include "plan/supply.h"

#include <stdlib.h>

#include "base/number.h"

/* Cores that a running job gives back. */
struct release {
    struct part *part;
    int64_t time, cores;
};

/* A running job's turn to be found a place. */
struct claim {
    const struct allocation *job;
    size_t choices;
};

static struct part *open_part(struct supply *supply, const struct queue_set *queues, bool leaving)
{
    struct part *part = &supply->parts[supply->part_count++];
    part->leaving = leaving;
    timeline_open(&part->cores, supply->now, 0, supply->step_budget);
    for (size_t i = 0; i < queues->count; i++) {
        struct reach *reach = &supply->reaches[queues->members[i]];
        *APPEND(reach->parts, reach->part_count) = part;
    }
    return part;
}

static void add_cpus(struct part *part, int64_t free_cpus, int64_t busy_cpus)
{
    part->cpus += free_cpus;
    part->busy_cpus += max64(busy_cpus, 0);
    profile_release(&part->cores.profile, part->cores.profile.steps[0].time, free_cpus);
}

static void add_node_groups(struct supply *supply, const struct cluster *cluster)
{
    /* Two for each queue set: the nodes that stay, and those that are leaving. */
    uint32_t *numbers = xcalloc(2 * cluster->queue_set_count, sizeof *numbers);
    for (size_t i = 0; i < cluster->node_group_count; i++) {
        const struct node_group *group = &cluster->node_groups[i];
        const struct queue_set *queues = &cluster->queue_sets[group->queues];
        bool unknown = group->total_cpus == UNKNOWN || group->free_cpus == UNKNOWN;
        for (size_t member = 0; member < queues->count; member++) {
            supply->reaches[queues->members[member]].capacity_cpus +=
                max64(group->capacity_cpus, 0);
            supply->reaches[queues->members[member]].unknown |= unknown;
        }
        if (unknown || group->total_cpus == 0)
            continue;
        bool leaving = group->state == NODE_OFFLINE && group->free_cpus == 0;
        uint32_t *number = &numbers[2 * group->queues + leaving];
        if (*number == 0)
            *number = (uint32_t)(open_part(supply, queues, leaving) - supply->parts) + 1;
        /* What an idle node does not offer is reserved, and no job's end will free it. */
        add_cpus(&supply->parts[*number - 1], group->free_cpus,
                 group->state == NODE_IDLE ? 0 : group->total_cpus - group->free_cpus);
    }
    free(numbers);
}

/* A queue whose nodes are not shown may still have CPUs, from the configuration. */
static void add_queues_without_nodes(struct supply *supply, const struct cluster *cluster)
{
    for (uint32_t i = 0; i < cluster->queue_count; i++) {
        const struct queue *queue = &cluster->queues[i];
        struct reach *reach = &supply->reaches[i];
        if (reach->capacity_cpus > 0 || queue->total_cpus == 0)
            continue;
        reach->unknown = !is_finite(queue->total_cpus) || !is_finite(queue->free_cpus);
        if (reach->unknown)
            continue;
        reach->capacity_cpus = queue->total_cpus;
        add_cpus(open_part(supply, &(struct queue_set){&i, 1}, false), queue->free_cpus,
                 queue->total_cpus - queue->free_cpus);
    }
}

static int compare_demand(const void *left, const void *right)
{
    const struct part *a = *(struct part *const *)left, *b = *(struct part *const *)right;
    if (a->demand != b->demand)
        return a->demand < b->demand ? -1 : 1;
    return (a > b) - (a < b);
}

static void order_parts(struct supply *supply, const struct cluster *cluster, enum job_state state)
{
    int64_t *of_set = xcalloc(cluster->queue_set_count, sizeof *of_set);
    int64_t *of_queue = xcalloc(cluster->queue_count, sizeof *of_queue);
    for (const struct job *job = cluster->jobs; job != END_OF(cluster->jobs, cluster->job_count);
         job++)
        if (job->state == state)
            of_set[job->queues] += min64((int64_t)job->cores * job->tasks, CORES_LIMIT);
    for (size_t set = 0; set < cluster->queue_set_count; set++)
        for (size_t i = 0; i < cluster->queue_sets[set].count; i++)
            of_queue[cluster->queue_sets[set].members[i]] += of_set[set];

    for (size_t i = 0; i < supply->part_count; i++)
        supply->parts[i].demand = 0;
    for (size_t queue = 0; queue < supply->reach_count; queue++)
        for (size_t i = 0; i < supply->reaches[queue].part_count; i++)
            supply->reaches[queue].parts[i]->demand += of_queue[queue];
    for (struct reach *reach = supply->reaches;
         reach != END_OF(supply->reaches, supply->reach_count); reach++)
        if (reach->part_count > 1)
            qsort(reach->parts, reach->part_count, sizeof(struct part *), compare_demand);
    free(of_set);
    free(of_queue);
}

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    if (a->choices != b->choices)
        return a->choices < b->choices ? -1 : 1;
    return (a->job->job > b->job->job) - (a->job->job < b->job->job);
}

static int compare_releases(const void *left, const void *right)
{
    const struct release *a = left, *b = right;
    return (a->time > b->time) - (a->time < b->time);
}

/* The model does not say where a job runs. So the jobs with the fewest choices go first, and each
 * claims busy CPUs where other queues' jobs are least likely to be. */
static struct claim *line_up(const struct supply *supply, const struct allocation *running,
                             size_t count)
{
    struct claim *claims = xcalloc(count, sizeof *claims);
    for (size_t i = 0; i < count; i++) {
        uint32_t queue = running[i].queue;
        claims[i] =
            (struct claim){&running[i], queue == NOT_FOUND ? 0 : supply->reaches[queue].part_count};
    }
    qsort(claims, count, sizeof *claims, compare_claims);
    return claims;
}

static void release_running(struct supply *supply, const struct allocation *running, size_t count)
{
    struct claim *claims = line_up(supply, running, count);
    struct release *releases = NULL;
    size_t release_count = 0;
    for (const struct claim *claim = claims; claim != END_OF(claims, count); claim++) {
        int64_t left = claim->job->cores;
        for (size_t i = 0; i < claim->choices; i++) {
            struct part *part = supply->reaches[claim->job->queue].parts[i];
            int64_t cores = min64(left, part->busy_cpus);
            part->last_end = max64(part->last_end, claim->job->end);
            part->busy_cpus -= cores;
            left -= cores;
            if (cores > 0)
                *APPEND(releases, release_count) = (struct release){part, claim->job->end, cores};
        }
    }
    /* The rest is held by jobs beyond their cores, for memory or as whole nodes. */
    for (struct part *part = supply->parts; part != END_OF(supply->parts, supply->part_count);
         part++)
        if (part->busy_cpus > 0)
            *APPEND(releases, release_count) = (struct release){
                part, part->last_end ? part->last_end : UNLIMITED, part->busy_cpus};

    if (release_count > 1)
        qsort(releases, release_count, sizeof *releases, compare_releases);
    for (size_t i = 0; i < release_count; i++) {
        if (releases[i].part->leaving)
            continue;
        releases[i].part->cpus += releases[i].cores;
        profile_release(&releases[i].part->cores.profile, releases[i].time, releases[i].cores);
    }
    free(releases);
    free(claims);
}

static void keep_usable_parts(struct reach *reach)
{
    size_t kept = 0;
    for (size_t i = 0; i < reach->part_count; i++) {
        reach->cpus += reach->parts[i]->cpus;
        if (reach->parts[i]->cpus > 0)
            reach->parts[kept++] = reach->parts[i];
    }
    reach->part_count = kept;
}

void supply_open(struct supply *supply, const struct cluster *cluster,
                 const struct allocation *running, size_t running_count, int64_t *step_budget)
{
    *supply = (struct supply){
        .parts = xcalloc(2 * cluster->queue_set_count + cluster->queue_count, sizeof(struct part)),
        .reaches = xcalloc(cluster->queue_count, sizeof(struct reach)),
        .reach_count = cluster->queue_count,
        .now = cluster->now,
        .margin_s = cluster->backfill_resolution_s > 0,
        .step_budget = step_budget,
    };
    add_node_groups(supply, cluster);
    add_queues_without_nodes(supply, cluster);
    order_parts(supply, cluster, JOB_RUNNING);
    release_running(supply, running, running_count);
    for (size_t i = 0; i < supply->reach_count; i++)
        keep_usable_parts(&supply->reaches[i]);
    order_parts(supply, cluster, JOB_QUEUED);
}

void supply_close(struct supply *supply)
{
    for (size_t i = 0; i < supply->part_count; i++)
        timeline_close(&supply->parts[i].cores);
    for (size_t i = 0; i < supply->reach_count; i++) {
        free(supply->reaches[i].parts);
        search_cache_free(&supply->reaches[i].cache);
    }
    free(supply->parts);
    free(supply->reaches);
}
