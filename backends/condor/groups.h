/* HTCondor has no queues. We publish one, or one for each accounting group. */
#ifndef GLUEQ_BACKENDS_CONDOR_GROUPS_H
#define GLUEQ_BACKENDS_CONDOR_GROUPS_H

#include "backends/backend.h"

/* Starts zeroed. */
struct condor_groups {
    struct intern_table names; /* in lower case */
    uint32_t *queue_sets;      /* of each name */
    uint32_t ungrouped;        /* the queue set of all other jobs */
};

/* Adds the cluster's queues. */
int condor_add_queues(struct condor_groups *groups, const struct query *query,
                      struct cluster *cluster, struct error *err);
/* The queue set of a job whose AcctGroup, in lower case, is `group`. */
uint32_t condor_queue_set(const struct condor_groups *groups, const char *group);
void condor_groups_free(struct condor_groups *groups);

#endif
