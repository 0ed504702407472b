/* The cluster and its queues at a glance. */
#ifndef GLUEQ_FORMAT_STATUS_H
#define GLUEQ_FORMAT_STATUS_H

#include "base/buffer.h"
#include "model/snapshot.h"

struct status_style {
    bool colour;
    bool all_vos; /* not only those that have jobs in the queue */
};

void format_status(const struct snapshot *snapshot, struct status_style style, struct buffer *out);

#endif
