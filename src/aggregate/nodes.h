#ifndef GLUEQ_AGGREGATE_NODES_H
#define GLUEQ_AGGREGATE_NODES_H

#include "model/cluster.h"
#include "model/figure.h"

/* Sets the cluster's figures about nodes and CPUs. Queues share nodes, so these are no sums
 * over queues. */
void count_nodes(const struct cluster *cluster, struct figures *figures);

#endif
