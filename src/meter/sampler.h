/* The process that measures and writes. It may crash, hang or run out of memory, and the job goes
 * on. Signals meant for the job do not end it. */
#ifndef GLUEQ_METER_SAMPLER_H
#define GLUEQ_METER_SAMPLER_H

#include "meter/options.h"
#include "meter/progress.h"

/* Call in a child of the supervisor, with all signals blocked. Returns when the job has ended,
 * or the supervisor has. */
void run_sampler(const struct meter_options *options, struct progress *progress);

#endif
