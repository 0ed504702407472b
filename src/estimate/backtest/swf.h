/* Reads a log of past jobs in the Standard Workload Format of the Parallel Workloads Archive. */
#ifndef GLUEQ_ESTIMATE_BACKTEST_SWF_H
#define GLUEQ_ESTIMATE_BACKTEST_SWF_H

#include "model/trace.h"

enum swf_options {
    SWF_GROUPS_ARE_VOS = 1,
    /* The header's UnixStartTime and names of queues count. Else queues are named by numbers. */
    SWF_REAL_NAMES = 2,
};

/* Both fill a zeroed trace, which must be freed after a failure too, with at least one job. All
 * queues share all CPUs. The file may be compressed with gzip; "-" is the standard input. */
int swf_read(struct trace *trace, const char *path, unsigned options, struct error *err);
/* The same from plain bytes, which it changes. */
int swf_parse(struct trace *trace, char *bytes, size_t length, unsigned options, struct error *err);

#endif
