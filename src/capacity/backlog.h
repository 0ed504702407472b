/* The one pass over the jobs. */
#ifndef GLUEQ_CAPACITY_BACKLOG_H
#define GLUEQ_CAPACITY_BACKLOG_H

#include "capacity/capacity.h"

/* Fills the capacity's jobs, its limits' use and its nodes' claims, and marks blocked jobs. */
void backlog_examine(struct capacity *capacity, struct cluster *cluster);

#endif
