#ifndef GLUEQ_AGGREGATE_FACTS_H
#define GLUEQ_AGGREGATE_FACTS_H

#include "model/cluster.h"
#include "model/figure.h"

/* The member of a queue that a figure shows as it is, or NULL for a figure that is computed. */
int64_t *queue_fact(struct queue *queue, enum figure figure);

#endif
