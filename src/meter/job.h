/* The job as the meter finds it: its allocation, and the cgroups that are its own. */
#ifndef GLUEQ_METER_JOB_H
#define GLUEQ_METER_JOB_H

#include "meter/cgroup.h"
#include "meter/options.h"

struct job {
    struct allocation allocation;
    struct controllers controllers;
};

/* Options come before the scheduler's word, and that before the limits of the job's cgroup. */
void job_find(struct job *job, const struct meter_options *options);
/* Warns in one line of the controllers that the processes' counters stand in for. */
void job_warn_of_gaps(const struct job *job);
void job_free(struct job *job);

#endif
