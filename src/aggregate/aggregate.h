/* From the model to the figures. */
#ifndef GLUEQ_AGGREGATE_AGGREGATE_H
#define GLUEQ_AGGREGATE_AGGREGATE_H

#include "config/config.h"
#include "model/cluster.h"
#include "model/snapshot.h"

/* Every figure but the response times, for the cluster, each published queue and its VOs.
 * The cluster's VOs are the configuration's: see vos_assign(). */
struct snapshot *aggregate(const struct cluster *cluster, const struct config *config) NEVER_NULL;

#endif
