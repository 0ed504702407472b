/* Reads bqueues: status and totals from -w, limits and hosts from -l. */
#ifndef GLUEQ_BACKENDS_LSF_QUEUES_H
#define GLUEQ_BACKENDS_LSF_QUEUES_H

#include "backends/backend.h"
#include "backends/lsf/limits.h"
#include "backends/lsf/table.h"

/* Where LSF keeps the jobs of a queue or host that was removed. */
#define LSF_LOST_AND_FOUND "lost_and_found"

/* What bqueues tells beyond the model. */
struct lsf_queue {
    uint32_t index; /* in the cluster's queues */
    bool in_table;
    int64_t slots;        /* of its pending, running and suspended jobs */
    int64_t pending_jobs; /* 0 where there is no such column */
    const char *hosts;    /* the words after HOSTS: */
};

/* Set the first two members and zero the rest. */
struct lsf_queues {
    struct cluster *cluster;
    struct warnings *warnings;
    struct intern_table names;
    struct lsf_queue *items; /* of each name */

    struct lsf_table table;
    /* The record of bqueues -l that is being read: */
    bool in_record, in_defaults;
    uint32_t current;
    struct lsf_headings headings;
    int64_t defaults[LSF_LIMIT_COUNT], maxima[LSF_LIMIT_COUNT];
};

struct command lsf_queue_table_command(struct lsf_queues *queues);
struct command lsf_queue_details_command(struct lsf_queues *queues);
/* Asks for the table again, and keeps the lower of each queue's totals. */
struct command lsf_queue_recount_command(struct lsf_queues *queues);
/* Fails unless both commands told of the same queues. */
int lsf_queues_check(const struct lsf_queues *queues, struct error *err);
void lsf_queues_free(struct lsf_queues *queues);

#endif
