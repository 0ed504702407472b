#include "aggregate/nodes.h"

#include <stdlib.h>

static void describe_common_node(const struct cluster *cluster, int64_t *of)
{
    struct intern_table kinds = {0};
    int64_t *nodes_of_kind = xcalloc(cluster->node_group_count, sizeof *nodes_of_kind), most = 0;
    for (size_t i = 0; i < cluster->node_group_count; i++) {
        const struct node_group *group = &cluster->node_groups[i];
        if (group->nodes == 0 || group->capacity_cpus <= 0)
            continue;
        int64_t kind[] = {group->capacity_cpus / group->nodes, group->memory_mb};
        int64_t nodes = nodes_of_kind[intern_add_bytes(&kinds, kind, sizeof kind)] += group->nodes;
        if (nodes > most) {
            most = nodes;
            of[FIGURE_NODE_CPUS] = kind[0];
            of[FIGURE_NODE_MEMORY] = kind[1];
        }
    }
    free(nodes_of_kind);
    intern_free(&kinds);
}

void count_nodes(const struct cluster *cluster, struct figures *figures)
{
    static const enum figure figure_of[NODE_STATE_COUNT] = {
        [NODE_BUSY] = FIGURE_BUSY_NODES,       [NODE_FREE] = FIGURE_FREE_NODES,
        [NODE_IDLE] = FIGURE_IDLE_NODES,       [NODE_DOWN] = FIGURE_DOWN_NODES,
        [NODE_OFFLINE] = FIGURE_OFFLINE_NODES, [NODE_OTHER] = FIGURE_OTHER_NODES,
    };
    int64_t *of = figures->of;
    for (size_t state = 0; state < NODE_STATE_COUNT; state++)
        of[figure_of[state]] = 0;
    of[FIGURE_CAPACITY_CPUS] = of[FIGURE_TOTAL_CPUS] = of[FIGURE_FREE_CPUS] = 0;

    for (size_t i = 0; i < cluster->node_group_count; i++) {
        const struct node_group *group = &cluster->node_groups[i];
        of[figure_of[group->state]] += group->nodes;
        of[FIGURE_CAPACITY_CPUS] = sum_if_known(of[FIGURE_CAPACITY_CPUS], group->capacity_cpus);
        of[FIGURE_TOTAL_CPUS] = sum_if_known(of[FIGURE_TOTAL_CPUS], group->total_cpus);
        of[FIGURE_FREE_CPUS] = sum_if_known(of[FIGURE_FREE_CPUS], group->free_cpus);
    }
    describe_common_node(cluster, of);
}
