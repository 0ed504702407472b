/* Which hosts serve which queues. */
#ifndef GLUEQ_BACKENDS_LSF_PLACEMENT_H
#define GLUEQ_BACKENDS_LSF_PLACEMENT_H

#include "backends/lsf/hosts.h"
#include "backends/lsf/queues.h"

/* Adds each host to the cluster once, and gives the queues their CPUs. Those of a queue that names
 * an unknown group stay unknown; an unknown host is a failure. */
int lsf_place_hosts(const struct lsf_hosts *hosts, const struct lsf_queues *queues,
                    struct error *err);

#endif
