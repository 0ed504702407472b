/* A pool is the nodes of one or more queues that have exactly the same nodes. Pools may overlap. */
#ifndef GLUEQ_ESTIMATE_POOLS_H
#define GLUEQ_ESTIMATE_POOLS_H

#include "model/cluster.h"

struct pool {
    uint32_t queue;  /* the first of its queues, which stands for them all */
    uint32_t *parts; /* the queue sets of its node groups */
    size_t part_count;
};

struct pools {
    struct pool *items;
    size_t count;
    uint32_t *of_queue; /* index in items; NOT_FOUND for a queue with no CPU up */
    int64_t *part_cpus; /* for each queue set, the CPUs that serve just those queues */
};

void pools_find(struct pools *pools, const struct cluster *cluster);
void pools_free(struct pools *pools);

/* For each queue, the share of its CPUs that lie in the pool: 0 to 1. */
void pools_overlap(const struct pools *pools, const struct cluster *cluster, size_t pool,
                   double *shares);

#endif
