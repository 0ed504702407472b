/* Makes samples: each figure from the job's cgroup if it has one, and else from its processes. */
#ifndef GLUEQ_METER_MEASURE_H
#define GLUEQ_METER_MEASURE_H

#include "meter/census.h"
#include "meter/cgroup.h"
#include "meter/network.h"
#include "meter/nvidia.h"
#include "meter/sample.h"
#include "meter/scope.h"

struct instruments {
    const struct scope *scope;
    double interval_s;
    struct buffer scratch;
    struct census census;
    struct network network;
    struct nvidia nvidia;
    struct cgroup_usage cgroup_before; /* when the job started */
    double memory_limit_bytes;
    struct per_core core_seconds, core_seconds_before;

    struct sample sample;      /* the latest */
    struct per_core core_load; /* that sample's; empty if it has no rates */
    double highest_memory_bytes;
};

/* Reads the counters that the job starts from, and makes a sample with no figures. */
void instruments_open(struct instruments *self, const struct scope *scope,
                      const struct meter_options *options, const struct progress *progress);
void instruments_measure(struct instruments *self, double elapsed_s);
void instruments_close(struct instruments *self);

#endif
