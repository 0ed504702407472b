/* Which job this is and what it booked on this node, from what its scheduler tells it. */
#ifndef GLUEQ_METER_ALLOCATION_H
#define GLUEQ_METER_ALLOCATION_H

#include <limits.h>
#include <stdbool.h>

#include "base/arena.h"

/* One of the processes that srun or mpirun starts. Without a `rank` the meter is none. */
struct task {
    double rank, count;           /* in the whole job or step */
    double rank_here, count_here; /* on this node */
    const char *step;             /* only if srun started it */
    double cores, memory_bytes;   /* if they were booked by the task */
};

struct booked {
    double cores, memory_bytes, gpus;
};

/* What is not known is NULL or ABSENT. */
struct allocation {
    const struct batch_system *system;
    const char *scheduler, *job_id, *queue, *node_list;
    bool is_torque;
    const char *parallel_environment; /* Grid Engine's */
    const char *walltime_attribute;   /* HTCondor's */
    char host[HOST_NAME_MAX + 1];
    const char *node_name; /* Slurm's for this node */
    struct task task;

    double nodes, tasks; /* of the whole job */
    struct booked node;  /* the job's on this node */
    struct booked own;   /* the same, or a task's part of it; job_settle() sets it */
    bool gpus_are_shared;
    double walltime_s;
    double start_time; /* the job's, in seconds since the epoch */

    /* What the scheduler builds the name of the job's cgroup from. */
    const char *number, *array_index, *alias, *slot_name, *nested_directory;
    struct arena arena;
};

/* From the environment and the files that it names. */
void allocation_read(struct allocation *allocation);
/* Whether the name is this host's, with any domain. */
bool allocation_is_host(const struct allocation *allocation, const char *name);
/* Whether a cgroup of this name, in one named `parent`, is the job's. */
bool allocation_owns_cgroup(const struct allocation *allocation, const char *parent,
                            const char *name);
/* Whether one of this name, within the job's and around the meter, holds no other task. */
bool task_owns_cgroup(const struct task *task, const char *name);
void allocation_free(struct allocation *allocation);

#endif
