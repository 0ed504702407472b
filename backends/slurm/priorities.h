/* The parts of a priority from sprio, fair shares from sshare, and how Slurm backfills. */
#ifndef GLUEQ_BACKENDS_SLURM_PRIORITIES_H
#define GLUEQ_BACKENDS_SLURM_PRIORITIES_H

#include "backends/backend.h"

/* Adds them to a cluster that has its jobs. What the commands do not tell stays unknown. */
int slurm_add_priorities(const struct query *query, struct cluster *cluster, struct error *err);

#endif
