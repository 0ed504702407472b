/* The cluster's nodes, and what each adds to the figures. */
#include "base/number.h"
#include "model/cluster.h"

struct node node_of_cpus(const char *name, int64_t cpus, int64_t free_cpus)
{
    return (struct node){
        .name = name,
        .reason = "",
        .platform = "",
        .state = cpus == UNKNOWN || free_cpus == UNKNOWN
                     ? NODE_OTHER
                     : node_state_by_use(cpus - free_cpus, cpus),
        .cpus_per_core = 1,
        .total_cpus = cpus,
        .size = {{UNLIMITED, cpus, UNKNOWN, UNKNOWN}},
        .free = {{UNLIMITED, free_cpus, UNKNOWN, UNKNOWN}},
    };
}

static int64_t plausible(int64_t amount)
{
    return amount == UNKNOWN ? amount : min64(max64(amount, 0), AMOUNT_LIMIT);
}

static void make_plausible(const struct cluster *cluster, struct node *node)
{
    node->total_cpus = plausible(node->total_cpus);
    for (enum resource resource = RESOURCE_CORES; resource < cluster->resource_count; resource++) {
        node->size.of[resource] = plausible(node->size.of[resource]);
        node->free.of[resource] = plausible(node->free.of[resource]);
    }
}

uint32_t cluster_add_node(struct cluster *cluster, const struct node *node)
{
    struct node *kept = APPEND(cluster->nodes, cluster->node_count);
    *kept = *node;
    kept->name = arena_strdup(&cluster->arena, node->name);
    kept->reason = *node->reason ? arena_strdup(&cluster->arena, node->reason) : "";
    kept->platform = *node->platform ? arena_strdup(&cluster->arena, node->platform) : "";
    make_plausible(cluster, kept);
    return (uint32_t)cluster->node_count - 1;
}

void cluster_divide_node(struct cluster *cluster, uint32_t node, const struct node *parts,
                         size_t count)
{
    struct node *kept = arena_alloc(&cluster->arena, count * sizeof *kept);
    struct node *whole = &cluster->nodes[node];
    for (size_t i = 0; i < count; i++) {
        kept[i] = parts[i];
        kept[i].name = whole->name;
        kept[i].reason = whole->reason;
        kept[i].platform = whole->platform;
        make_plausible(cluster, &kept[i]);
    }
    whole->parts = kept;
    whole->part_count = count;
}

int64_t node_total(const struct node *node, enum resource resource)
{
    int64_t size = node->size.of[resource], left = node->free.of[resource];
    if (resource == RESOURCE_CORES)
        return node->total_cpus;
    if (node->availability == NODE_ABSENT || node->total_cpus == 0)
        return 0;
    if (node->availability != NODE_DRAINING || resource == RESOURCE_MEMORY || size <= 0)
        return size;
    return left == UNKNOWN ? UNKNOWN : max64(size - left, 0);
}

int64_t node_free(const struct cluster *cluster, const struct node *node, enum resource resource)
{
    int64_t left = node->free.of[resource];
    bool lacks_memory = node->free.of[RESOURCE_MEMORY] == 0;
    if (node->availability != NODE_OPEN || node->total_cpus == 0 ||
        (resource == RESOURCE_CORES && lacks_memory))
        return 0;
    for (const struct node_rule *rule = node_rule_at(cluster, node->rules); rule;
         rule = node_rule_at(cluster, rule->next)) {
        if (rule->kind != NODE_RESERVES || rule->from > cluster->now ||
            (rule->until != UNKNOWN && rule->until <= cluster->now))
            continue;
        if (rule->amount == UNLIMITED)
            return 0;
        if (rule->resource == resource && left != UNKNOWN)
            left = max64(left - rule->amount, 0);
    }
    return left;
}

void cluster_sum_queue_cpus(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->queue_count; i++)
        cluster->queues[i].total_cpus = cluster->queues[i].free_cpus = 0;
    for (size_t i = 0; i < cluster->node_count; i++) {
        const struct node *node = &cluster->nodes[i];
        const struct queue_set *set = &cluster->queue_sets[node->queues];
        int64_t free_cpus = node_free(cluster, node, RESOURCE_CORES);
        for (size_t member = 0; member < set->count; member++) {
            struct queue *queue = &cluster->queues[set->members[member]];
            queue->total_cpus = sum_if_known(queue->total_cpus, node->total_cpus);
            queue->free_cpus = sum_if_known(queue->free_cpus, free_cpus);
        }
    }
}
