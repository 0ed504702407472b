/* Whose jobs are whose, and who may submit for each VO. */
#ifndef GLUEQ_AGGREGATE_VOS_H
#define GLUEQ_AGGREGATE_VOS_H

#include "config/config.h"
#include "model/cluster.h"

/* Lists the configured VOs in the cluster and gives each owner its VO: by the job's own label, else
 * by account, else by user, else by group. Among equals the first in the configuration wins.
 * Then lists each VO's members, and the outsiders. */
void vos_assign(struct cluster *cluster, const struct config *config);

#endif
