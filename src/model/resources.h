/* What nodes have, jobs ask for and limits count. */
#ifndef GLUEQ_MODEL_RESOURCES_H
#define GLUEQ_MODEL_RESOURCES_H

#include <stddef.h>

#include "model/value.h"

enum resource {
    RESOURCE_JOBS,     /* a job needs 1; a node has UNLIMITED, unless it caps its jobs */
    RESOURCE_CORES,    /* CPUs, as the scheduler books them */
    RESOURCE_MEMORY,   /* MB */
    RESOURCE_GPUS,     /* of all types together */
    RESOURCE_NODES,    /* for limits alone, like the next */
    RESOURCE_WALLTIME, /* seconds */
    RESOURCE_NAMED,    /* the first of the site's own: see cluster_resource() */
    RESOURCE_COUNT = 24,
    RESOURCE_NONE = RESOURCE_COUNT,
};

/* The most of any resource that a node has or a job needs, so that sums stay inside int64_t. */
#define AMOUNT_LIMIT (INT64_C(1) << 36)

struct resources {
    int64_t of[RESOURCE_COUNT];
};

struct named_resource {
    const char *name;
    enum named_kind {
        NAMED_GPU_TYPE, /* part of RESOURCE_GPUS: nodes and jobs give both */
        NAMED_ON_NODES, /* disk, a consumable of hosts; a node that shows none has none */
        NAMED_SHARED,   /* a licence: only limits count it */
    } kind;
};

/* All that one job needs. */
struct shape {
    struct resources need;
    /* Equal parts of `need`, each of which lies on one node. 0: its cores may lie anywhere. */
    uint32_t pieces;
    enum memory_unit {
        MEMORY_PER_JOB,
        MEMORY_PER_CPU,    /* for each CPU that it is given, threads included */
        MEMORY_WHOLE_NODE, /* all that its nodes have */
        /* Each node that gets some of its pieces must have all of it, and so of its other needs. */
        MEMORY_ON_EACH_NODE,
    } memory_unit;
    bool apart;       /* no two pieces share a node */
    bool whole_nodes; /* no other job shares its nodes */
    bool uneven;      /* its parts differ, so only its cores are placed, and anywhere */
    bool constrained; /* it asks for more that glueq does not judge: named nodes, features */
};

/* A job as people state it. What is UNKNOWN is left to the default. */
struct job_size {
    int64_t cores, memory_mb, gpus, walltime_s; /* the last may be UNLIMITED */
    const char *gpu_type;                       /* NULL for any */
};

#define DEFAULT_JOB_FIELDS UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, NULL
#define DEFAULT_JOB ((struct job_size){DEFAULT_JOB_FIELDS})

static inline bool job_size_is_default(struct job_size size)
{
    return size.cores == UNKNOWN && size.memory_mb == UNKNOWN && size.gpus == UNKNOWN &&
           size.walltime_s == UNKNOWN;
}

/* Fills what `size` leaves open from `defaults`. */
static inline struct job_size job_size_or(struct job_size size, struct job_size defaults)
{
    return (struct job_size){
        size.cores == UNKNOWN ? defaults.cores : size.cores,
        size.memory_mb == UNKNOWN ? defaults.memory_mb : size.memory_mb,
        size.gpus == UNKNOWN ? defaults.gpus : size.gpus,
        size.walltime_s == UNKNOWN ? defaults.walltime_s : size.walltime_s,
        size.gpus == UNKNOWN ? defaults.gpu_type : size.gpu_type,
    };
}

#endif
