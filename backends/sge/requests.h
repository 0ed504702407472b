/* Where waiting jobs may run. Such a job belongs to no queue: it competes in each one that has an
 * instance which matches one of its requests, QUEUE, QUEUE@HOST or QUEUE@@GROUP. */
#ifndef GLUEQ_BACKENDS_SGE_REQUESTS_H
#define GLUEQ_BACKENDS_SGE_REQUESTS_H

#include "backends/sge/groups.h"

/* Starts zeroed. Jobs mostly ask alike, so each distinct request and list is matched once. */
struct sge_requests {
    struct intern_table texts;
    struct intern_table lists; /* of numbers in `texts` */
    struct buffer current;     /* the list of the job that is being read */
};

struct sge_reach {
    uint32_t queues; /* index in the cluster's queue_sets */
    bool open;       /* whether one of the matching instances is */
};

void sge_add_request(struct sge_requests *requests, const char *text);
/* Ends a job's list, which may be empty, and gives its number. */
uint32_t sge_end_requests(struct sge_requests *requests);
/* Adds the expression for host groups of each request that has one. */
void sge_requested_groups(const struct sge_requests *requests, struct intern_table *expressions);
/* The reach of each list, by its number, for the caller to free. */
struct sge_reach *sge_match_requests(const struct sge_requests *requests,
                                     const struct sge_hosts *hosts,
                                     const struct sge_groups *groups) NEVER_NULL;
void sge_requests_free(struct sge_requests *requests);

#endif
