#ifndef GLUEQ_LDIF_GLUE1_H
#define GLUEQ_LDIF_GLUE1_H

#include "ldif/identity.h"
#include "ldif/writer.h"

/* GLUE 1.3: a GlueCE for each queue with a view for each VO, the cluster and its subcluster. */
void format_glue1(const struct snapshot *snapshot, struct identity *identity, struct buffer *out,
                  FILE *overflow);

#endif
