/* A log of past jobs in the Standard Workload Format of the Parallel Workloads Archive. */
#ifndef GLUEQ_ESTIMATE_BACKTEST_TRACE_H
#define GLUEQ_ESTIMATE_BACKTEST_TRACE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct trace_job {
    int64_t id, queue;
    int64_t submit_time, wait_s, run_s;
    int64_t walltime_s; /* or UNKNOWN */
    uint32_t cores;
    bool started; /* or else it was cancelled after wait_s */
};

/* Starts zeroed, and must be freed after a failure too. */
struct trace {
    int64_t capacity_cpus;
    struct trace_job *jobs; /* by submit time, then id; at least one */
    size_t job_count;
};

/* The file may be compressed with gzip; "-" is the standard input. */
int trace_read(struct trace *trace, const char *path, struct error *err);
/* The same from plain bytes, which it changes. */
int trace_parse(struct trace *trace, char *bytes, size_t length, struct error *err);
void trace_free(struct trace *trace);

#endif
