/* Terminals and schedulers signal a whole process group or cgroup. The job has such a signal
 * already, and a second copy would make many programs give up their clean exit. The signal
 * filter is an idle process beside the job: what reaches it too is not passed on. */
#ifndef GLUEQ_METER_SIGNAL_FILTER_H
#define GLUEQ_METER_SIGNAL_FILTER_H

#include "meter/progress.h"

/* Call with all signals blocked. Returns the filter's id, or -1. */
pid_t signal_filter_start(struct progress *progress, char **argv);
/* Whether it has just had this signal as well. Waits a moment, as senders go one by one. */
bool signal_filter_saw(struct progress *progress, int signal_number);

#endif
