/* The job as the meter finds it: its booking, and the cgroups that are its own. */
#ifndef GLUEQ_METER_SCOPE_H
#define GLUEQ_METER_SCOPE_H

#include "meter/controllers.h"
#include "meter/options.h"

struct scope {
    struct booking booking;
    struct controllers controllers;
};

/* Options come before the scheduler's word, and that before the limits of the job's cgroup. */
void scope_find(struct scope *scope, const struct meter_options *options);
/* Warns in one line of the controllers that the processes' counters stand in for. */
void scope_warn_of_gaps(const struct scope *scope);
void scope_free(struct scope *scope);

#endif
