/* What the configuration adds to the scheduler's word. */
#ifndef GLUEQ_AGGREGATE_SETTINGS_H
#define GLUEQ_AGGREGATE_SETTINGS_H

#include "config/config.h"
#include "model/cluster.h"
#include "model/snapshot.h"

/* The VOs, their limits and default jobs, and the values that [queue] sections set. Those go into
 * the model first, so that free slots and response times follow them, and last into the figures. */
void settings_apply_to_model(struct cluster *cluster, const struct config *config,
                             struct warnings *warnings);
void settings_apply_to_figures(struct snapshot *snapshot, const struct config *config);

/* Fails for a type that no node has, and names those that there are. NULL is any type. */
int settings_check_gpu_type(const struct cluster *cluster, const char *type, struct error *err);

#endif
