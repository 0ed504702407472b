#include "capacity/pools.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"

struct sorter {
    struct pools *pools;
    const struct cluster *cluster;
    struct intern_table pool_keys, class_keys;
    struct class_place {
        uint32_t pool, place;
    } * places; /* by number in class_keys */
    struct buffer key;
};

int64_t node_usable(const struct node *node, enum resource resource)
{
    int64_t size = node->size.of[resource];
    int64_t system = resource == RESOURCE_CORES    ? node->system_cpus
                     : resource == RESOURCE_MEMORY ? node->system_memory_mb
                                                   : 0;
    return size == UNKNOWN ? UNKNOWN : max64(size - system, 0);
}

/* UNKNOWN may be anything, so it wins. */
static int64_t larger(int64_t a, int64_t b)
{
    return a == UNKNOWN || b == UNKNOWN ? UNKNOWN : max64(a, b);
}

static struct pool *add_pool(struct pools *pools, struct queue_set queues, const struct node *node)
{
    struct pool *pool = APPEND(pools->items, pools->count);
    pool->queues = queues;
    pool->largest = (struct node){.availability = node->availability,
                                  .exclusive = node->exclusive,
                                  .cpus_per_core = node->cpus_per_core};
    return pool;
}

static void add_class(struct pools *pools, struct pool *pool, const struct node *node)
{
    *APPEND(pool->classes, pool->class_count) =
        (struct node_class){.node = node, .count = 1, .number = (uint32_t)pools->class_count++};
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        pool->largest.size.of[resource] =
            larger(pool->largest.size.of[resource], node_usable(node, resource));
}

static uint32_t pool_of(struct sorter *sorter, const struct node *node)
{
    const struct cluster *cluster = sorter->cluster;
    struct buffer *key = &sorter->key;
    const int64_t kind[] = {node->queues, node->availability == NODE_DRAINING, node->exclusive,
                            node->cpus_per_core, node->size.of[RESOURCE_GPUS]};
    buffer_truncate(key, 0);
    buffer_add(key, kind, sizeof kind);
    for (enum resource resource = RESOURCE_NAMED; resource < cluster->resource_count; resource++)
        if (cluster->resources[resource].kind == NAMED_GPU_TYPE)
            buffer_add_char(key, (char)(node->size.of[resource] > 0));
    for (const struct node_rule *rule = node_rule_at(cluster, node->rules); rule;
         rule = node_rule_at(cluster, rule->next))
        if (rule->kind == NODE_RESERVES)
            buffer_add(key, (int64_t[]){rule->from, rule->until}, sizeof(int64_t[2]));
    uint32_t number = intern_add_bytes(&sorter->pool_keys, key->bytes, key->length);
    if (number == sorter->pools->count)
        add_pool(sorter->pools, cluster->queue_sets[node->queues], node);
    return number;
}

static void sort_node(struct sorter *sorter, const struct node *node)
{
    struct buffer *key = &sorter->key;
    size_t vector = sorter->cluster->resource_count * sizeof(int64_t);
    const int64_t kind[] = {(int64_t)node->queues << 31 ^ node->rules,
                            node->state | node->availability << 4 | (unsigned)node->exclusive << 8 |
                                (int64_t)node->cpus_per_core << 9,
                            node->total_cpus, node->system_cpus, node->system_memory_mb};
    buffer_truncate(key, 0);
    buffer_add(key, kind, sizeof kind);
    buffer_add(key, node->size.of, vector);
    buffer_add(key, node->free.of, vector);
    size_t known = sorter->class_keys.count;
    uint32_t number = intern_add_bytes(&sorter->class_keys, key->bytes, key->length);
    struct pools *pools = sorter->pools;
    if (number == known) {
        uint32_t pool = pool_of(sorter, node);
        *APPEND(sorter->places, known) =
            (struct class_place){pool, (uint32_t)pools->items[pool].class_count};
        add_class(pools, &pools->items[pool], node);
    } else {
        pools->items[sorter->places[number].pool].classes[sorter->places[number].place].count++;
    }
    pools->items[sorter->places[number].pool].total_cpus += max64(node->total_cpus, 0);
}

/* Enters the pool in its queues, and adds to their free CPUs. */
static void offer_pool(struct pools *pools, const struct cluster *cluster, uint32_t index,
                       int64_t *free_cpus)
{
    const struct pool *pool = &pools->items[index];
    int64_t capacity = 0, idle = 0;
    for (size_t i = 0; i < pool->class_count; i++) {
        const struct node *node = pool->classes[i].node;
        int64_t each =
            node->total_cpus == UNKNOWN ? UNKNOWN : node_free(cluster, node, RESOURCE_CORES);
        capacity += max64(node_usable(node, RESOURCE_CORES), 0) * pool->classes[i].count;
        idle = each == UNKNOWN ? UNKNOWN : sum_if_known(idle, each * pool->classes[i].count);
    }
    for (size_t i = 0; i < pool->queues.count; i++) {
        uint32_t queue = pool->queues.members[i];
        struct queue_pools *own = &pools->of_queue[queue];
        *APPEND(own->pools, own->count) = index;
        own->capacity_cpus += capacity;
        free_cpus[queue] = sum_if_known(free_cpus[queue], idle);
        for (enum resource resource = 0; resource < cluster->resource_count; resource++)
            own->node_most.of[resource] =
                larger(own->node_most.of[resource], pool->largest.size.of[resource]);
    }
}

/* A queue may have CPUs that no node shows: by the configuration, as a reservation's queue, or
 * where the scheduler gives only its sums. One node then stands in for all of its own. */
static void add_stand_in(struct pools *pools, const struct cluster *cluster, uint32_t index,
                         int64_t *free_cpus)
{
    const struct queue *queue = &cluster->queues[index];
    struct queue_pools *own = &pools->of_queue[index];
    struct node *node = arena_alloc(&pools->arena, sizeof *node);
    uint32_t *member = arena_alloc(&pools->arena, sizeof *member);
    *node = node_of_cpus("", min64(max64(queue->total_cpus, queue->free_cpus), AMOUNT_LIMIT),
                         min64(queue->free_cpus, AMOUNT_LIMIT));
    *member = index;
    struct pool *pool = add_pool(pools, (struct queue_set){member, 1}, node);
    add_class(pools, pool, node);
    pool->total_cpus = node->total_cpus;
    free(own->pools);
    *own = (struct queue_pools){.stands_in = free_cpus[index] == UNKNOWN};
    offer_pool(pools, cluster, (uint32_t)pools->count - 1, free_cpus);
    own->node_most.of[RESOURCE_CORES] = UNKNOWN;
}

void pools_open(struct pools *pools, const struct cluster *cluster)
{
    *pools = (struct pools){.of_queue = xcalloc(cluster->queue_count, sizeof *pools->of_queue),
                            .queue_count = cluster->queue_count};
    struct sorter sorter = {.pools = pools, .cluster = cluster};
    for (size_t i = 0; i < cluster->node_count; i++) {
        const struct node *node = &cluster->nodes[i];
        if (node->part_count == 0)
            sort_node(&sorter, node);
        for (size_t part = 0; part < node->part_count; part++)
            sort_node(&sorter, &node->parts[part]);
    }
    intern_free(&sorter.pool_keys);
    intern_free(&sorter.class_keys);
    free(sorter.places);
    buffer_free(&sorter.key);

    int64_t *free_cpus = xcalloc(cluster->queue_count, sizeof *free_cpus);
    for (uint32_t i = 0; i < pools->count; i++)
        offer_pool(pools, cluster, i, free_cpus);
    for (uint32_t i = 0; i < cluster->queue_count; i++) {
        const struct queue *queue = &cluster->queues[i];
        struct queue_pools *own = &pools->of_queue[i];
        own->unknown = queue->free_cpus == UNKNOWN;
        if (!own->unknown && !queue->routes &&
            (queue->free_cpus > free_cpus[i] || (own->capacity_cpus == 0 && queue->total_cpus > 0)))
            add_stand_in(pools, cluster, i, free_cpus);
    }
    free(free_cpus);
}

void pools_close(struct pools *pools)
{
    for (size_t i = 0; i < pools->count; i++)
        free(pools->items[i].classes);
    for (size_t i = 0; i < pools->queue_count; i++)
        free(pools->of_queue[i].pools);
    free(pools->items);
    free(pools->of_queue);
    arena_free(&pools->arena);
}

void pools_shared_cpus(const struct pools *pools, uint32_t queue, int64_t *cpus)
{
    memset(cpus, 0, pools->queue_count * sizeof *cpus);
    for (size_t i = 0; i < pools->of_queue[queue].count; i++) {
        const struct pool *pool = &pools->items[pools->of_queue[queue].pools[i]];
        for (size_t member = 0; member < pool->queues.count; member++)
            cpus[pool->queues.members[member]] += pool->total_cpus;
    }
}

bool pools_are_the_same(const struct pools *pools, uint32_t queue, uint32_t other)
{
    const struct queue_pools *a = &pools->of_queue[queue], *b = &pools->of_queue[other];
    return a->count == b->count && a->count > 0 &&
           memcmp(a->pools, b->pools, a->count * sizeof *a->pools) == 0;
}
