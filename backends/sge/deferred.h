/* Jobs that were submitted with a start time. The listing shows them as plainly queued, and
 * `qstat -s ha` names them even when that time has passed. */
#ifndef GLUEQ_BACKENDS_SGE_DEFERRED_H
#define GLUEQ_BACKENDS_SGE_DEFERRED_H

#include "backends/sge/jobs.h"

struct sge_deferred {
    struct xml_stream *xml;
    int64_t *numbers; /* of the jobs, in the order listed */
    size_t count;
};

/* Sets `deferred` up, for the command to fill with job numbers. */
struct command sge_deferred_command(struct sge_deferred *deferred);
/* Asks for those jobs' start times, and defers the queued ones whose time has not come. */
int sge_defer_jobs(const struct sge_deferred *deferred, const struct sge_jobs *jobs,
                   struct error *err);
void sge_deferred_free(struct sge_deferred *deferred);

#endif
