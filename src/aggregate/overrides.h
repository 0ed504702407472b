#ifndef GLUEQ_AGGREGATE_OVERRIDES_H
#define GLUEQ_AGGREGATE_OVERRIDES_H

#include "config/config.h"
#include "model/cluster.h"
#include "model/snapshot.h"

/* Values that [queue] sections set. They go into the model first, so that free slots and
 * response times follow a status or a limit, and last into the figures. */
void overrides_apply_to_model(struct cluster *cluster, const struct config *config);
void overrides_apply_to_figures(struct snapshot *snapshot, const struct config *config);

#endif
