/* The configured queues. One without hosts is missing from the listing, and is read from qconf. */
#ifndef GLUEQ_BACKENDS_SGE_QUEUES_H
#define GLUEQ_BACKENDS_SGE_QUEUES_H

#include "backends/sge/listing.h"

/* Starts zeroed but for the first two members. */
struct sge_queues {
    const struct sge_listing *listing;
    const struct command *names_command;
    struct intern_table names;

    /* From the definitions of the queues that have no instance: */
    struct queue *queue; /* the one being defined */
    unsigned limits_seen;
    struct buffer line;         /* lines that end in a backslash go on */
    struct intern_table groups; /* in their host lists */
    const char *with_host;
};

struct command sge_queue_names_command(struct sge_queues *queues);
/* Starts only if the names show that the listing lacks a queue, so it goes last. */
struct command sge_queue_definitions_command(struct sge_queues *queues);
/* Once the commands have run. Gives COLLECT_JOBS_HIDDEN where they disagree. */
int sge_check_queues(const struct sge_queues *queues, struct runner *runner, struct error *err);
void sge_queues_free(struct sge_queues *queues);

#endif
