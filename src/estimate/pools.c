#include "estimate/pools.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"

static bool same_nodes(const struct cluster *cluster, const struct pool *a, const struct pool *b)
{
    const struct queue *first = &cluster->queues[a->queue], *second = &cluster->queues[b->queue];
    return first->total_cpus == second->total_cpus && first->free_cpus == second->free_cpus &&
           a->part_count == b->part_count && a->part_count > 0 &&
           memcmp(a->parts, b->parts, a->part_count * sizeof *a->parts) == 0;
}

/* Gives each queue a pool of its own. */
static void list_parts(struct pools *pools, const struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->node_group_count; i++) {
        const struct node_group *group = &cluster->node_groups[i];
        pools->part_cpus[group->queues] += max64(0, group->total_cpus);
    }
    for (uint32_t part = 0; part < cluster->queue_set_count; part++) {
        const struct queue_set *set = &cluster->queue_sets[part];
        for (size_t i = 0; pools->part_cpus[part] > 0 && i < set->count; i++) {
            struct pool *pool = &pools->items[set->members[i]];
            *APPEND(pool->parts, pool->part_count) = part;
        }
    }
}

void pools_find(struct pools *pools, const struct cluster *cluster)
{
    *pools = (struct pools){
        .items = xcalloc(cluster->queue_count, sizeof *pools->items),
        .of_queue = xcalloc(cluster->queue_count, sizeof *pools->of_queue),
        .part_cpus = xcalloc(cluster->queue_set_count, sizeof *pools->part_cpus),
    };
    list_parts(pools, cluster);
    for (uint32_t queue = 0; queue < cluster->queue_count; queue++) {
        struct pool own = pools->items[queue];
        own.queue = queue;
        uint32_t pool = 0;
        while (pool < pools->count && !same_nodes(cluster, &pools->items[pool], &own))
            pool++;
        if (cluster->queues[queue].total_cpus <= 0 || cluster->queues[queue].routes)
            pool = NOT_FOUND;
        pools->of_queue[queue] = pool;
        if (pool == pools->count)
            pools->items[pools->count++] = own;
        else
            free(own.parts);
    }
}

void pools_free(struct pools *pools)
{
    for (size_t i = 0; i < pools->count; i++)
        free(pools->items[i].parts);
    free(pools->items);
    free(pools->of_queue);
    free(pools->part_cpus);
}

void pools_overlap(const struct pools *pools, const struct cluster *cluster, size_t pool,
                   double *shares)
{
    memset(shares, 0, cluster->queue_count * sizeof *shares);
    for (size_t i = 0; i < pools->items[pool].part_count; i++) {
        uint32_t part = pools->items[pool].parts[i];
        const struct queue_set *set = &cluster->queue_sets[part];
        for (size_t member = 0; member < set->count; member++)
            shares[set->members[member]] += (double)pools->part_cpus[part];
    }
    for (size_t queue = 0; queue < cluster->queue_count; queue++) {
        double cpus = (double)max64(1, cluster->queues[queue].total_cpus);
        shares[queue] = pools->of_queue[queue] == pool ? 1 : fmin(1, shares[queue] / cpus);
    }
}
