/* sinfo's rows: one for each partition and group of like nodes. */
#ifndef GLUEQ_BACKENDS_SLURM_PARTITIONS_H
#define GLUEQ_BACKENDS_SLURM_PARTITIONS_H

#include "backends/backend.h"

/* What a node's state and flags mean for its CPUs. */
enum availability {
    NODES_OPEN,
    NODES_BLOCKED,  /* up, but no ordinary job starts: reserved, completing, out of memory */
    NODES_DRAINING, /* only the busy CPUs count */
    NODES_DOWN,
    NODES_UNKNOWN, /* no CPU counts */
};

struct slurm_row {
    uint32_t queue;
    enum availability availability;
    bool completing;
    bool full; /* no CPU is left, though specialised cores are not allocated */
    int64_t allocated_cpus, idle_cpus, cpus; /* sums over its nodes */
    int64_t memory_mb;                       /* of each */
    const char *nodes;                       /* a hostlist */
};

struct slurm_partitions {
    struct cluster *cluster;
    struct warnings *warnings;
    struct slurm_row *rows;
    size_t row_count;
    bool lacks_state; /* Slurm 20.11 and older leave the column StateComplete empty */
    bool long_state;  /* StateLong was asked for in its place */
};

/* The command that fills `partitions`, and lists the cluster's queues with their CPUs. */
struct command slurm_partitions_command(struct slurm_partitions *partitions, bool long_state);
void slurm_partitions_free(struct slurm_partitions *partitions);

/* The CPUs that count as up, and as free, among `cpus` of this availability. */
int64_t slurm_total_cpus(enum availability availability, int64_t cpus, int64_t allocated);
int64_t slurm_free_cpus(enum availability availability, int64_t idle);

#endif
