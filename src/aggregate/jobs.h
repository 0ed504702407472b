#ifndef GLUEQ_AGGREGATE_JOBS_H
#define GLUEQ_AGGREGATE_JOBS_H

#include "model/cluster.h"
#include "model/snapshot.h"

/* Sets the figures about jobs and their cores. A job that may run in several queues counts in
 * each of them, and once in the cluster. */
void count_jobs(const struct cluster *cluster, struct snapshot *snapshot);

#endif
