/* Holds the list of jobs against the schedds' own totals. condor_q prints nothing around its rows,
 * so only those show that a list is whole. */
#ifndef GLUEQ_BACKENDS_CONDOR_CENSUS_H
#define GLUEQ_BACKENDS_CONDOR_CENSUS_H

#include "backends/condor/jobs.h"
#include "backends/condor/schedds.h"

/* The list has more rows than there are jobs. */
#define CENSUS_SURPLUS 1

/* `ad` stands for the schedds that were asked. It may be old, so a difference is checked with the
 * schedds themselves. Returns 0, -1, COLLECT_JOBS_HIDDEN or CENSUS_SURPLUS. */
int condor_census(const struct condor_jobs *jobs, const struct condor_schedd *ad,
                  struct error *err);

#endif
