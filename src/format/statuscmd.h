/* Text for MonALISA's stock module monStatusCmd. */
#ifndef GLUEQ_FORMAT_STATUSCMD_H
#define GLUEQ_FORMAT_STATUSCMD_H

#include "base/buffer.h"
#include "model/snapshot.h"

/* The module feeds one cluster: `cluster` is one of those in monalisa.h. */
void format_statuscmd(const struct snapshot *snapshot, const char *cluster, struct buffer *out);

#endif
