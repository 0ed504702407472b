/* The job as the meter finds it: its allocation, and the cgroups that are its own. */
#ifndef GLUEQ_METER_JOB_H
#define GLUEQ_METER_JOB_H

#include "meter/cgroup.h"
#include "meter/options.h"

struct job {
    struct allocation allocation;
    struct controllers controllers;
    /* The ids of this meter, and of one among its ancestors, which counts its use too, or 0. */
    pid_t meter, outer_meter;
};

void job_find(struct job *job, pid_t meter, const struct meter_options *options);
/* Asks the scheduler what the environment does not tell, which may take some seconds. */
void job_ask_scheduler(struct job *job);
/* Options come before the scheduler's word, and that before the limits of the job's cgroup. */
void job_settle(struct job *job, const struct meter_options *options);
/* Warns in one line of the controllers that the processes' counters stand in for. */
void job_warn_of_gaps(const struct job *job);
void job_free(struct job *job);

#endif
