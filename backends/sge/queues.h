/* The configured queues. One without hosts is missing from the listing, and is read from qconf. */
#ifndef GLUEQ_BACKENDS_SGE_QUEUES_H
#define GLUEQ_BACKENDS_SGE_QUEUES_H

#include "backends/backend.h"
#include "backends/sge/hosts.h"

/* The command that fills `names`. */
struct command sge_queue_names_command(struct names *names);
/* Takes that command once it has run, and adds the queues that the listing lacks.
 * Gives COLLECT_JOBS_HIDDEN where the two disagree. */
int sge_complete_queues(const struct command *names_command, const struct sge_hosts *hosts,
                        struct runner *runner, struct error *err);

#endif
