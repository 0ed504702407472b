/* Starts the meter's helper processes. */
#ifndef GLUEQ_METER_HELPER_H
#define GLUEQ_METER_HELPER_H

#include <signal.h>
#include <unistd.h>

#define HELPER_NOT_INSTALLED 127 /* an exit status */

/* Like fork(), but the child does not outlive its parent. */
pid_t fork_dependent(void);
/* Runs a program in a process group of its own, as it may be a script with children. Reading its
 * stdout and stderr from `output` never blocks. Returns its id, or -1. */
pid_t helper_start(const char *const *argv, int *output);

#endif
