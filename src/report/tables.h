/* The dashboard's tables: queues with their VOs, and nodes that are out of service. */
#ifndef GLUEQ_REPORT_TABLES_H
#define GLUEQ_REPORT_TABLES_H

#include "model/cluster.h"
#include "model/snapshot.h"

void tables_add_queues(struct buffer *out, const struct snapshot *snapshot);
/* Adds nothing while all are in service. The snapshot is the cluster's. */
void tables_add_nodes(struct buffer *out, const struct cluster *cluster,
                      const struct snapshot *snapshot);

#endif
