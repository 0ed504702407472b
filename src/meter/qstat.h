/* Asks PBS what the job booked: its environment has no memory or wall time, and may not tell its
 * cores. */
#ifndef GLUEQ_METER_QSTAT_H
#define GLUEQ_METER_QSTAT_H

#include "base/error.h"
#include "meter/allocation.h"

/* Waits a few seconds at most. On failure the allocation stays as it was. */
int qstat_ask(struct allocation *allocation, struct error *err);
/* Takes in the output of `qstat -f`, which it changes. False if that is of no running job. */
bool qstat_parse(struct allocation *allocation, char *text);

#endif
