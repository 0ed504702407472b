/* The job's parent. It passes on signals, reaps, and ends as the job did. All that can fail or
 * block happens in the sampler, a process of its own: this one allocates nothing and opens no
 * file but the terminal. */
#ifndef GLUEQ_METER_SUPERVISOR_H
#define GLUEQ_METER_SUPERVISOR_H

#include "meter/options.h"

/* Returns the command's exit status, or dies of the signal that killed it. */
int supervise(const struct meter_options *options);

#endif
