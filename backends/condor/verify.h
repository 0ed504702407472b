/* Holds the list of jobs against the schedds' own totals. condor_q prints nothing around its rows,
 * so only those show that a list is whole. */
#ifndef GLUEQ_BACKENDS_CONDOR_VERIFY_H
#define GLUEQ_BACKENDS_CONDOR_VERIFY_H

#include "backends/condor/jobs.h"
#include "backends/condor/schedds.h"

/* The list has more rows, or fewer, than there were jobs just after it. */
#define LIST_SURPLUS 1
#define LIST_SHORT 2

/* `ad` stands for the schedds that were asked. It may be old, so a difference is checked with the
 * schedds themselves. Returns 0, -1, COLLECT_JOBS_HIDDEN, or one of the above with the schedds'
 * count in *total. */
int condor_verify(const struct condor_jobs *jobs, const struct condor_schedd *ad, int64_t *total,
                  struct error *err);
/* Returns COLLECT_JOBS_HIDDEN if the list is short of that count, else 0. */
int condor_check_whole(const struct condor_jobs *jobs, int64_t total, struct error *err);

#endif
