/* The nodes as people read them: grouped by state, kind and reason, with their names in ranges. */
#ifndef GLUEQ_AGGREGATE_NODE_GROUPS_H
#define GLUEQ_AGGREGATE_NODE_GROUPS_H

#include "model/cluster.h"
#include "model/snapshot.h"

/* Its strings are printable UTF-8. */
struct node_group {
    enum node_state state; /* as in the figures */
    bool draining;         /* closed, and counted as busy while its jobs fill it */
    uint32_t kind;         /* index in the snapshot's kinds */
    const char *reason;    /* the administrator's, or "" */
    const char *names;     /* such as "gpu1,wn[001-004,007]" */
    int64_t nodes;
    int64_t free_cpus, free_gpus; /* their part of those figures; may be UNKNOWN */
};

struct node_groups {
    struct node_group *items; /* those out of service first */
    size_t count;
    struct arena arena;
};

/* busy, free, idle, down, offline, other: as in the figures' names. Ends in NULL. */
extern const char *const node_state_names[NODE_STATE_COUNT + 1];

/* The state in people's words. */
const char *node_group_label(const struct node_group *group);

static inline bool node_group_is_out_of_service(const struct node_group *group)
{
    return group->state >= NODE_DOWN || group->draining;
}

/* The nodes of one of the cluster's queues, or all with NOT_FOUND. The snapshot is the cluster's,
 * and no stored one. */
struct node_groups node_groups_find(const struct cluster *cluster, const struct snapshot *snapshot,
                                    uint32_t queue);
void node_groups_free(struct node_groups *groups);

#endif
