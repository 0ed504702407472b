/* Which job this is and what it booked on this node, from what its scheduler tells it. */
#ifndef GLUEQ_METER_BOOKING_H
#define GLUEQ_METER_BOOKING_H

#include <limits.h>
#include <stdbool.h>

#include "base/arena.h"

/* What is not known is NULL or ABSENT. */
struct booking {
    const struct batch_system *system;
    const char *scheduler, *job_id, *queue, *node_list;
    char host[HOST_NAME_MAX + 1];
    double nodes, cores, memory_bytes, gpus, walltime_s;
    double start_time; /* the job's, in seconds since the epoch */

    /* What the scheduler builds the name of the job's cgroup from. */
    const char *number, *task, *alias;
    struct arena arena;
};

void booking_read(struct booking *booking);
/* Whether a cgroup of this name, in one named `parent`, is the job's. */
bool booking_owns_cgroup(const struct booking *booking, const char *parent, const char *name);
void booking_free(struct booking *booking);

#endif
