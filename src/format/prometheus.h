/* Prometheus's text format, for node_exporter's textfile collector. */
#ifndef GLUEQ_FORMAT_PROMETHEUS_H
#define GLUEQ_FORMAT_PROMETHEUS_H

#include "base/buffer.h"
#include "model/snapshot.h"

/* The latest query of the scheduler, whether it answered or not. */
struct query_attempt {
    int64_t time;
    int64_t duration_ms; /* UNKNOWN unless this run asked */
};

/* Without a snapshot: the attempt and glueq_up 0, and nothing else. */
void format_prometheus(const struct snapshot *snapshot, struct query_attempt attempt,
                       struct buffer *out);

#endif
