/* The capacity engine's verdicts in a snapshot: free slots, what stops a job, who is refused. */
#ifndef GLUEQ_AGGREGATE_SLOTS_H
#define GLUEQ_AGGREGATE_SLOTS_H

#include "capacity/capacity.h"
#include "model/snapshot.h"

/* The snapshot has its queues and their VOs. */
void aggregate_slots(struct capacity *capacity, struct snapshot *snapshot);

#endif
