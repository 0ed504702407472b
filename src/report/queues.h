/* The table of queues and their VOs. */
#ifndef GLUEQ_REPORT_QUEUES_H
#define GLUEQ_REPORT_QUEUES_H

#include "base/buffer.h"
#include "model/snapshot.h"

void queues_add_section(struct buffer *out, const struct snapshot *snapshot);

#endif
