/* The main command: all queue instances with their jobs, then all waiting jobs, in one document. */
#ifndef GLUEQ_BACKENDS_SGE_LISTING_H
#define GLUEQ_BACKENDS_SGE_LISTING_H

#include "backends/sge/jobs.h"

struct sge_listing {
    struct sge_hosts hosts;
    struct sge_jobs jobs;
    struct xml_stream *xml;
    enum {
        SGE_BEFORE_INSTANCES,
        SGE_IN_INSTANCES,
        SGE_AFTER_INSTANCES,
        SGE_IN_WAITING,
        SGE_AFTER_WAITING,
    } part;
    bool in_instance;
    unsigned job_depth; /* of the open <job_list>, or 0 */
    struct sge_instance_report instance;
};

/* Sets `listing` up, for the command to fill. */
struct command sge_listing_command(struct sge_listing *listing, const struct query *query,
                                   struct cluster *cluster);
void sge_listing_free(struct sge_listing *listing);

#endif
