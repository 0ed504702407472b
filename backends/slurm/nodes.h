/* sinfo repeats a node in each of its partitions. This finds the groups in which no node repeats.
 */
#ifndef GLUEQ_BACKENDS_SLURM_NODES_H
#define GLUEQ_BACKENDS_SLURM_NODES_H

#include "backends/slurm/partitions.h"

/* Adds the cluster's node groups. Asks scontrol only where rows overlap in part and their sums
 * do not tell each node's share. `allocated_cpus` gets at least how many CPUs are in use. */
int slurm_add_nodes(const struct slurm_partitions *partitions, struct runner *runner,
                    int64_t *allocated_cpus, struct error *err);

#endif
