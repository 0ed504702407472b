#ifndef GLUEQ_AGGREGATE_VOS_H
#define GLUEQ_AGGREGATE_VOS_H

#include "config/config.h"
#include "model/cluster.h"

/* Lists the configured VOs in the cluster and gives each owner its VO: by the job's own label,
 * else by user, else by group. Among equals the first in the configuration wins. */
void vos_assign(struct cluster *cluster, const struct config *config);

#endif
