/* The nodes, sorted so that alike ones are judged once. */
#ifndef GLUEQ_CAPACITY_POOLS_H
#define GLUEQ_CAPACITY_POOLS_H

#include "model/cluster.h"

/* Nodes that differ in their names alone. */
struct node_class {
    const struct node *node;
    int64_t count;
    int64_t claimed_cpus; /* of all of them, by queued jobs that fit and are about to start */
    uint32_t number;      /* among all classes */
};

/* Nodes that serve the same queues, and have the same GPUs and reservations. */
struct pool {
    struct queue_set queues;
    struct node_class *classes;
    size_t class_count;
    int64_t total_cpus;
    struct node largest; /* has the most of each resource that any of them has, and no rules */
};

struct queue_pools {
    uint32_t *pools; /* ascending */
    size_t count;
    int64_t capacity_cpus;      /* with the nodes that are down */
    struct resources node_most; /* what its largest nodes could give a job; UNKNOWN if not known */
    bool unknown;               /* the scheduler does not tell which of its CPUs are free */
    bool stands_in;             /* for nodes that the scheduler shows, but not in enough detail */
};

struct pools {
    struct pool *items;
    size_t count, class_count;
    struct queue_pools *of_queue;
    size_t queue_count;
    struct arena arena;
};

void pools_open(struct pools *pools, const struct cluster *cluster);
void pools_close(struct pools *pools);

/* For each queue, the CPUs that it shares with the given one. */
void pools_shared_cpus(const struct pools *pools, uint32_t queue, int64_t *cpus);
bool pools_are_the_same(const struct pools *pools, uint32_t queue, uint32_t other);

/* What jobs may have of a node when it is empty. May be UNKNOWN. */
int64_t node_usable(const struct node *node, enum resource resource);

#endif
