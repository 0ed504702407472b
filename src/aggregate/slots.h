#ifndef GLUEQ_AGGREGATE_SLOTS_H
#define GLUEQ_AGGREGATE_SLOTS_H

#include "config/config.h"
#include "model/cluster.h"
#include "model/snapshot.h"

/* Sets FreeJobSlots, and each VO's MaxRunningJobs. Needs the counts of jobs and CPUs. */
void count_free_slots(const struct cluster *cluster, const struct config *config,
                      struct snapshot *snapshot);

#endif
