/* What the learned model is told. Each input is scaled to about -1 to 1. */
#ifndef GLUEQ_ESTIMATE_INPUTS_H
#define GLUEQ_ESTIMATE_INPUTS_H

#include "estimate/habits.h"
#include "estimate/rule.h"

#define QUEUE_INPUTS 32
#define JOB_INPUTS 48 /* those of its queue, then its own */

void inputs_of_queue(float *inputs, const struct situation *situation,
                     const struct outlook *outlook, const struct habits *habits,
                     struct starts usual);
/* Fills the inputs from QUEUE_INPUTS on. */
void inputs_of_job(float *inputs, const struct situation *situation, const struct outlook *outlook,
                   const struct habits *habits, int64_t cores, int64_t walltime_s);

#endif
