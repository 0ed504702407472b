/* How many jobs of one shape fit on a queue's nodes. */
#ifndef GLUEQ_CAPACITY_FIT_H
#define GLUEQ_CAPACITY_FIT_H

#include "capacity/pools.h"

/* What stops the next job. Where nodes differ, the later entry counts. */
enum limited_by {
    LIMITED_BY_CPUS,
    LIMITED_BY_NODES, /* those that have room are closed to it, or none that could hold it is up */
    LIMITED_BY_MEMORY,
    LIMITED_BY_RESOURCE, /* a named one, or a node's count of jobs */
    LIMITED_BY_GPUS,
    LIMITED_BY_PLAN,
    LIMITED_BY_RESERVATION,
    LIMITED_BY_LIMIT,
    LIMITED_BY_STATUS,
    LIMITED_BY_UNKNOWN,
    LIMITED_BY_COUNT,
};

/* A job in a queue. */
struct placement {
    const struct owner *owner;
    uint32_t queue;
    struct shape shape;
    int64_t length_s; /* for which reservations must leave it room; may be UNLIMITED */
    int64_t asked_s;  /* its wall time; 0 if it names none, and takes what its node allows */
    bool is_queued;   /* so it counts among the queue's jobs, and a plan may be its own */
    /* Set by placement_divide(): */
    int64_t pieces;
    struct resources piece;
    uint32_t needs; /* a bit for each resource that a node must give it */
};

void placement_divide(struct placement *job, const struct cluster *cluster);

enum node_view {
    AS_IT_IS,
    WHEN_EMPTY,  /* if it is up, and with its standing rules */
    AS_HARDWARE, /* whatever its state and rules */
};

/* On one node. */
struct node_fit {
    int64_t pieces;           /* or UNKNOWN */
    bool whole;               /* they take all of the node, and belong to one job */
    int64_t cores, memory_mb; /* that each takes there */
    enum limited_by limited_by;
    enum resource resource;
    struct resources room; /* of what it needs, for all queues together */
};

/* `at` is the job's start, for reservations; UNKNOWN ignores them. */
void fit_on_node(const struct cluster *cluster, const struct placement *job,
                 const struct node *node, enum node_view view, int64_t at, struct node_fit *fit);

static inline int64_t piece_takes(const struct placement *job, int64_t cores, int64_t memory_mb,
                                  enum resource resource)
{
    return resource == RESOURCE_CORES    ? cores
           : resource == RESOURCE_MEMORY ? memory_mb
                                         : job->piece.of[resource];
}

/* Jobs that take the same. */
struct batch {
    int64_t jobs, cores, memory_mb;
};

/* On all nodes of the queue, now. */
struct queue_fit {
    struct batch *batches; /* for the caller to free */
    size_t batch_count;
    int64_t jobs;   /* their sum, or UNKNOWN */
    bool unclaimed; /* one fits beside the queued jobs that are about to start */
    enum limited_by limited_by;
    enum resource resource;
    int64_t not_before; /* when reservations first leave it room; UNKNOWN if they may never */
};

struct queue_fit fit_now(const struct cluster *cluster, const struct pools *pools,
                         const struct placement *job);
/* Whether the queue's nodes could hold one. */
bool fits_at_all(const struct cluster *cluster, const struct pools *pools,
                 const struct placement *job, enum node_view view, int64_t at);

/* Whether a job would run into a stretch of time, whose end may be UNKNOWN. */
static inline bool runs_into(int64_t start, int64_t length_s, int64_t from, int64_t until)
{
    return (until == UNKNOWN || start < until) && length_s > from - start;
}

#endif
