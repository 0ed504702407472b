/* Holds the list of jobs against the totals of bqueues. */
#ifndef GLUEQ_BACKENDS_LSF_VERIFY_H
#define GLUEQ_BACKENDS_LSF_VERIFY_H

#include "backends/lsf/jobs.h"
#include "backends/lsf/queues.h"

/* `slots_add_up` says that this dialect's jobs show the slots that bqueues counts for them.
 * Returns 0 or COLLECT_JOBS_HIDDEN. */
int lsf_verify(const struct lsf_jobs *jobs, const struct lsf_queues *queues, bool slots_add_up,
               struct error *err);

#endif
