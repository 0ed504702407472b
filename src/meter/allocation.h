/* Which job this is and what it booked on this node, from what its scheduler tells it. */
#ifndef GLUEQ_METER_ALLOCATION_H
#define GLUEQ_METER_ALLOCATION_H

#include <limits.h>
#include <stdbool.h>

#include "base/arena.h"

/* What is not known is NULL or ABSENT. */
struct allocation {
    const struct batch_system *system;
    const char *scheduler, *job_id, *queue, *node_list;
    char host[HOST_NAME_MAX + 1];
    double nodes, cores, memory_bytes, gpus, walltime_s;
    double start_time; /* the job's, in seconds since the epoch */

    /* What the scheduler builds the name of the job's cgroup from. */
    const char *number, *task, *alias;
    struct arena arena;
};

void allocation_read(struct allocation *allocation);
/* Whether a cgroup of this name, in one named `parent`, is the job's. */
bool allocation_owns_cgroup(const struct allocation *allocation, const char *parent,
                            const char *name);
void allocation_free(struct allocation *allocation);

#endif
