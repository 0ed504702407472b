/* The figures of one moment: all that a format needs, and nothing about single jobs.
 * Its names are printable UTF-8, and it owns them. */
#ifndef GLUEQ_MODEL_SNAPSHOT_H
#define GLUEQ_MODEL_SNAPSHOT_H

#include <stddef.h>

#include "base/arena.h"
#include "model/figure.h"

struct gpu_count {
    const char *type;    /* "" for those of which the scheduler names none */
    int64_t total, free; /* as TotalGPUs and FreeGPUs */
};

/* Empty where there are none, or TotalGPUs is unknown. */
struct gpu_counts {
    struct gpu_count *types;
    size_t count;
};

/* Nodes of one platform with the same GPUs, and about the same CPUs and memory. */
struct node_kind {
    int64_t nodes, capacity_cpus; /* of them all, whatever their state */
    int64_t cpus, memory_mb;      /* the least that one has. These and the next may be UNKNOWN */
    int64_t gpus;
    struct gpu_counts gpu_types; /* of one node; `free` is UNKNOWN */
    const char *platform;        /* or "" */
    bool *serves;                /* by index in the snapshot's queues */
};

#define SHORTER_JOBS_MAX 4

/* Where jobs that are shorter than the default job get more slots. The longest come first. */
struct shorter_jobs {
    struct slots_for {
        int64_t walltime_s, slots;
    } * steps;
    size_t count;
};

/* Those of a view's waiting jobs that also wait in another queue, and belong to that one where each
 * job must count once. */
struct counted_elsewhere {
    int64_t jobs, cores;
};

struct vo_view {
    const char *name;
    uint32_t vo; /* index in the cluster's vos; NOT_FOUND in a stored snapshot */
    struct figures figures;
    bool refused;             /* the scheduler takes no job of it in this queue */
    const char *why_no_slots; /* as for the queue */
    struct shorter_jobs shorter_jobs;
    struct counted_elsewhere elsewhere;
};

struct queue_view {
    const char *name;
    uint32_t queue; /* index in the cluster's queues; NOT_FOUND in a stored snapshot */
    struct figures figures;
    struct vo_view *vos; /* those that may use the queue, in the configuration's order */
    size_t vo_count;
    /* Where CPUs are idle and no job would start: "runs out of memory". Else "". */
    const char *why_no_slots;
    struct shorter_jobs shorter_jobs;
    struct counted_elsewhere elsewhere;
    struct gpu_counts gpus;
};

struct snapshot {
    int64_t time;
    const char *scheduler, *product;
    const char *version; /* the scheduler's; NULL if unknown */
    /* The scheduler has not answered for long: Status is Closed and the counts are UNKNOWN. */
    bool no_data;
    struct figures cluster;
    struct queue_view *queues; /* the published ones, sorted by name */
    size_t queue_count;
    struct gpu_counts gpus;
    struct node_kind *kinds; /* the most common first; those without known CPUs last */
    size_t kind_count;
    const uint32_t *kind_of_node; /* by index in the cluster's nodes; NULL in a stored snapshot */
    struct arena arena;
};

/* Every figure of a new snapshot, queue or VO is UNKNOWN. */
struct snapshot *snapshot_new(int64_t time, const char *scheduler, const char *product,
                              const char *version) NEVER_NULL;
/* The address holds until the next one is added. */
struct queue_view *snapshot_add_queue(struct snapshot *snapshot, const char *name) NEVER_NULL;
struct vo_view *snapshot_add_vo(struct snapshot *snapshot, struct queue_view *queue,
                                const char *name) NEVER_NULL;
/* A printable copy that the snapshot owns. */
const char *snapshot_keep(struct snapshot *snapshot, const char *text) NEVER_NULL;
void snapshot_free(struct snapshot *snapshot);

/* Makes it a `no_data` snapshot of time `now`. Names, limits and hardware stay. */
void snapshot_forget_state(struct snapshot *snapshot, int64_t now);

#endif
