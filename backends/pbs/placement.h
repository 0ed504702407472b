/* Which queues may use which nodes. */
#ifndef GLUEQ_BACKENDS_PBS_PLACEMENT_H
#define GLUEQ_BACKENDS_PBS_PLACEMENT_H

#include "backends/backend.h"
#include "backends/pbs/nodes.h"

/* Adds the nodes to the queues' cluster, and sets each queue's CPUs.
 * `needs_hidden`: the account may not see which nodes the queues ask for. */
void pbs_place_nodes(const struct query *query, const struct pbs_queues *queues,
                     const struct pbs_nodes *nodes, bool needs_hidden);

#endif
