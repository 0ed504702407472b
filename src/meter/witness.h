/* Terminals and schedulers signal a whole process group or cgroup. The job has such a signal
 * already, and a second copy would make many programs give up their clean exit. The witness is
 * an idle process beside the job: what reaches it too was not meant for the meter alone. */
#ifndef GLUEQ_METER_WITNESS_H
#define GLUEQ_METER_WITNESS_H

#include "meter/progress.h"

/* Call with all signals blocked. Returns the witness's id, or -1. */
pid_t witness_start(struct progress *progress, char **argv);
/* Whether it has just had this signal as well. Waits a moment, as senders go one by one. */
bool witness_saw(struct progress *progress, int signal_number);

#endif
