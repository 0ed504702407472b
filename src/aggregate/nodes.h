/* The nodes in a snapshot: their counts and sums, GPUs by type, and kinds of node. */
#ifndef GLUEQ_AGGREGATE_NODES_H
#define GLUEQ_AGGREGATE_NODES_H

#include "capacity/capacity.h"
#include "model/snapshot.h"

/* The snapshot has its queues. */
void aggregate_nodes(const struct capacity *capacity, struct snapshot *snapshot);

#endif
