/* The dashboard's cards of the present: cores, nodes, jobs, why jobs wait, memory and GPUs. */
#ifndef GLUEQ_REPORT_CARDS_H
#define GLUEQ_REPORT_CARDS_H

#include "model/cluster.h"
#include "model/snapshot.h"

void cards_add_section(struct buffer *out, const struct cluster *cluster,
                       const struct snapshot *snapshot);

#endif
