/* Prometheus's text format, for node_exporter's textfile collector. */
#ifndef GLUEQ_FORMAT_PROMETHEUS_H
#define GLUEQ_FORMAT_PROMETHEUS_H

#include "base/buffer.h"
#include "model/snapshot.h"

/* Without a snapshot: glueq_up 0, and nothing else. */
void format_prometheus(const struct snapshot *snapshot, struct buffer *out);

#endif
