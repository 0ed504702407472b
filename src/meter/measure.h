/* Makes samples: each figure from the job's cgroup if it has one, and else from its processes. */
#ifndef GLUEQ_METER_MEASURE_H
#define GLUEQ_METER_MEASURE_H

#include "meter/cgroup.h"
#include "meter/job.h"
#include "meter/meter_sample.h"
#include "meter/network.h"
#include "meter/nvidia.h"
#include "meter/process_totals.h"

struct measurement {
    const struct job *job;
    double interval_s;
    struct buffer scratch;
    struct process_counter counter;
    struct network network;
    struct nvidia nvidia;
    struct cgroup_usage cgroup_before; /* when the job started */
    double memory_limit_bytes;
    struct per_core core_seconds, core_seconds_before;

    struct meter_sample sample; /* the latest */
    struct per_core core_load;  /* that sample's; empty if it has no rates */
    double highest_memory_bytes;
};

/* Reads the counters that the job starts from, and makes a sample with no figures. */
void measurement_open(struct measurement *self, const struct job *job,
                      const struct meter_options *options, const struct progress *progress);
void measurement_take(struct measurement *self, double elapsed_s);
void measurement_close(struct measurement *self);

#endif
